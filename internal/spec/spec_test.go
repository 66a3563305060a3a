package spec_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

var (
	regional = spec.Name{Project: "acme-dev", Location: "europe-west1", Cluster: "shop"}
	zonal    = spec.Name{Project: "acme-dev", Location: "europe-west1-b", Cluster: "shop"}
	now      = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
)

func parse(t testing.TB, text string) *slipwayv1.ClusterSpec {
	t.Helper()
	s := &slipwayv1.ClusterSpec{}
	if _, err := document.Read("spec", strings.NewReader("{"+text+"}"), s); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestParseName(t *testing.T) {
	for text, region := range map[string]string{
		"projects/acme-dev/locations/europe-west1/clusters/a":                      "europe-west1",
		"projects/example.com:shop/locations/northamerica-south1-a/clusters/web-2": "northamerica-south1",
		"projects/acme-dev/locations/europe-west12-c/clusters/a":                   "europe-west12",
	} {
		name, err := spec.ParseName(text)
		if err != nil || name.String() != text || name.Region() != region || name.Zonal() != (name.Location != region) {
			t.Errorf("%s gives %+v in %s, %v", text, name, name.Region(), err)
		}
	}
	for text, words := range map[string]string{
		"shop": "write projects/PROJECT",
		"projects/acme-dev/locations/europe-west1/clusters/a/nodePools/b":              "write projects/PROJECT",
		"projects/123456/locations/europe-west1/clusters/a":                            "not its number",
		"projects/acme-dev/locations/-/clusters/a":                                     "not a location",
		"projects/acme-dev/locations/europe-west1/clusters/Shop":                       "lowercase",
		"projects/acme-dev/locations/europe-west1/clusters/a\n":                        `"a\n" is not`,
		"projects/acme-dev/locations/europe-west1/clusters/" + strings.Repeat("a", 41): "up to 40",
	} {
		if _, err := spec.ParseName(text); fault.ReasonOf(err) != fault.InvalidSpec || !strings.Contains(err.Error(), words) {
			t.Errorf("%q gives %v, want %q", text, err, words)
		}
	}
}

func TestNormalize(t *testing.T) {
	for before, after := range map[string]string{
		`networking: {dns: {}}, nodeLocations: [b, "", a, b], minVersion: v1.34`:                      `nodeLocations: [a, b], minVersion: "1.34"`,
		`networking: {network: "https://www.googleapis.com/compute/v1/projects/p/global/networks/n"}`: `networking: {network: projects/p/global/networks/n}`,
		`maintenance: {dailyStartTime: "3:00", recurring: {recurrence: "RRULE:freq=daily"}}`:          `maintenance: {dailyStartTime: "03:00", recurring: {recurrence: FREQ=DAILY}}`,
		`controlPlane: {authorizedNetworks: {ranges: [{cidr: b}, {}, {cidr: a}, {cidr: b}]}}`:         `controlPlane: {authorizedNetworks: {ranges: [{cidr: a}, {cidr: b}]}}`,
		`nodePools: [{name: b, imageType: cos_containerd, oauthScopes: [bigquery]}, {name: a}]`:       `nodePools: [{name: b, imageType: COS_CONTAINERD, oauthScopes: ["https://www.googleapis.com/auth/bigquery"]}, {name: a}]`,
		`networking: {privateNodes: false}, nodePools: [{name: a, nodeCount: 0}]`:                     `networking: {privateNodes: false}, nodePools: [{name: a, nodeCount: 0}]`,
	} {
		s := parse(t, before)
		got := settings.All.Normalize(s)
		if !proto.Equal(got, parse(t, after)) || !proto.Equal(settings.All.Normalize(got), got) || !proto.Equal(s, parse(t, before)) {
			t.Errorf("%s gives %v", before, got)
		}
	}
}

func TestDetailsImplyEnabled(t *testing.T) {
	for before, after := range map[string]string{
		`fleet: {project: p}`:                                                `fleet: {enabled: true, project: p}`,
		`fleet: {enabled: false, project: p}`:                                `fleet: {enabled: false}`,
		`observability: {usageExport: {networkEgress: false}}`:               `observability: {usageExport: {networkEgress: false}}`,
		`nodePools: [{name: a, autoscaling: {maxNodes: 0}}]`:                 `nodePools: [{name: a}]`,
		`networking: {dns: {scope: CLUSTER}}`:                                `networking: {dns: {provider: CLOUD_DNS, scope: CLUSTER}}`,
		`networking: {network: projects/h/global/networks/n, subnetwork: s}`: `networking: {network: projects/h/global/networks/n, subnetwork: projects/h/regions/europe-west1/subnetworks/s}`,
	} {
		if got := settings.All.Resolve(zonal, parse(t, before)); !proto.Equal(got, parse(t, after)) {
			t.Errorf("%s gives %v", before, got)
		}
	}
}

func TestAddressReservations(t *testing.T) {
	for text, want := range map[string]string{
		`networking: {podCidr: /16, serviceCidr: 34.118.224.0/22}, controlPlane: {cidr: 172.16.0.0/28}`: `[]`,
		`networking: {podCidr: 10.64.0.0/16}`: `[{spec.networking.podCidr projects/acme-dev/global/networks/default 10.64.0.0/16}]`,
		`networking: {network: n, privateNodes: true, serviceCidr: 10.1.0.0/20}, controlPlane: {cidr: 172.16.0.0/28}`: `[{spec.networking.serviceCidr projects/acme-dev/global/networks/n 10.1.0.0/20} {spec.controlPlane.cidr projects/acme-dev/global/networks/n 172.16.0.0/28}]`,
	} {
		if got := fmt.Sprint(settings.AddressReservations(regional, parse(t, text))); got != want {
			t.Errorf("%s claims %s", text, got)
		}
	}
}

func TestMaxNodes(t *testing.T) {
	for text, want := range map[string][2]int{
		`nodePools: [{name: a}, {name: b, nodeCount: 2}]`:                                                      {9, 3},
		`nodePools: [{name: a, autoscaling: {maxNodes: 5}}, {name: b, autoscaling: {totalMaxNodes: 7}}]`:       {22, 12},
		`nodeLocations: [a, b], nodePools: [{name: a, nodeCount: 9, autoscaling: {maxNodes: 5}}]`:              {18, 18},
		`nodePools: [{name: a, nodeLocations: [a], nodeCount: 2, autoscaling: {enabled: false, maxNodes: 5}}]`: {2, 2},
	} {
		if got := [2]int{sum(spec.MaxNodes(regional, nil, parse(t, text))), sum(spec.MaxNodes(zonal, nil, parse(t, text)))}; got != want {
			t.Errorf("%s reaches %v nodes in a region and a zone, want %v", text, got, want)
		}
	}
}

func TestMaxNodesCombinesASizeWithAnotherSpecsZones(t *testing.T) {
	large, wide := parse(t, "nodeLocations: [a], nodePools: [{name: a, nodeCount: 10}]"), parse(t, "nodeLocations: [a, b, c], nodePools: [{name: a, nodeCount: 1}]")
	if asked, observed := sum(spec.MaxNodes(regional, nil, large, wide)), sum(spec.MaxNodes(regional, large, wide)); asked != 30 || observed != 30 {
		t.Errorf("got %d and %d nodes, want 30", asked, observed)
	}
}

func TestMaxNodesCountsEveryPoolInEveryZoneOfAMove(t *testing.T) {
	from := parse(t, "nodeLocations: [a], nodePools: [{name: leaving, nodeCount: 5}]")
	to := parse(t, "nodeLocations: [b], nodePools: [{name: pinned, nodeLocations: [b], nodeCount: 1}]")
	if moving, there := sum(spec.MaxNodes(regional, from, from, to)), sum(spec.MaxNodes(regional, to, to)); moving != 12 || there != 1 {
		t.Errorf("got %d nodes during the move and %d after, want 12 and 1", moving, there)
	}
}

func sum(nodes map[string]int) (total int) {
	for _, n := range nodes {
		total += n
	}
	return total
}

func TestNextMaintenance(t *testing.T) {
	at := func(hours int) time.Time { return now.Add(time.Duration(hours) * time.Hour) }
	exclusion := func(from, to int) string {
		return fmt.Sprintf("{name: x%d, startTime: %q, endTime: %q}", from, at(from).Format(time.RFC3339), at(to).Format(time.RFC3339))
	}
	const saturdays = `recurring: {startTime: "2020-01-04T22:00:00Z", endTime: "2020-01-05T06:00:00Z", recurrence: FREQ=WEEKLY;BYDAY=SA}`
	for _, c := range []struct {
		policy     string
		from, want int // hours after midnight on a Friday
	}{
		{"", 0, 0},
		{`dailyStartTime: "22:00"`, 1, 1},
		{`dailyStartTime: "22:00"`, 2, 22},
		{saturdays, 45, 46},
		{saturdays, 46, 46},
		{saturdays, 53, 53},
		{saturdays, 54, 46 + 7*24},
		{"exclusions: [" + exclusion(4, 9) + ", " + exclusion(0, 5) + "]", 1, 9},
		{`dailyStartTime: "22:00", exclusions: [` + exclusion(0, 23) + "]", 2, 23},
		{`dailyStartTime: "22:00", exclusions: [` + exclusion(0, 26) + "]", 2, 46},
		{"exclusions: [" + exclusion(0, 9000) + "]", 0, 30 * 24},
	} {
		if got := settings.NextMaintenance(parse(t, "maintenance: {"+c.policy+"}").GetMaintenance(), at(c.from)); !got.Equal(at(c.want)) {
			t.Errorf("%+v: got hour %v", c, got.Sub(now).Hours())
		}
	}
}
