package settings_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/encoding/protojson"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// shared holds reference material that is not ours to commit.
const shared = "../../../shared"

func sharedFiles(t *testing.T, pattern string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(cmp.Or(os.Getenv("SLIPWAY_SHARED"), shared), pattern))
	must(t, err)
	if len(files) == 0 {
		t.Skipf("there is no %s in %s", pattern, shared)
	}
	return files
}

// fromFile creates the cluster that a file describes, and checks that applying it again does nothing.
func fromFile(t *testing.T, file string) *world {
	t.Helper()
	text, err := os.ReadFile(file)
	must(t, err)
	c := &slipwayv1.Cluster{}
	_, err = document.Read(file, bytes.NewReader(text), c)
	must(t, err)
	w := newWorld(t, cmp.Or(c.GetName(), regional), gkesim.Options{})
	want := spec.WithDefaultPool(c.GetSpec())
	previewed := keys(w.plan(want))
	same(t, w.apply(want), strings.Join(previewed, " "))
	w.settled()
	return w
}

// Every switch at once, since settings that work apart may not work together.
func TestEverythingAtOnce(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		clashing := []string{
			"mode", "networking.networkPolicy", "networking.ipMode", "networking.podCidr", "networking.serviceCidr", "networking.dns.provider",
			"observability.notifications.enabled", "nodePools", "controlPlane.authorizedNetworks.googleCloudAccess",
			"pool.preemptible", "pool.gvisor", "pool.nodeCount", "pool.workloadMetadata", "pool.upgradeSettings.maxSurge",
		}
		compatible := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return slices.Contains(clashing, r.field) })
		var texts, literals []string
		for i, r := range compatible {
			if slices.ContainsFunc(compatible[i+1:], func(later row) bool { return field.Path(r.field).Covers(field.Path(later.field)) }) {
				continue // the later row would overwrite it
			}
			texts = append(texts, r.fragment(r.b, "work"))
			if !strings.HasPrefix(r.shows, "!") && r.field != "pool.taints" && r.field != "pool.resourceLabels" { // GKE adds to these
				literals = append(literals, r.shows)
			}
		}
		w := newWorld(t, regional, gkesim.Options{})
		same(t, w.apply(parse(t, append(texts, "observability: {usageExport: {dataset: usage}}, networking: {ipMode: VPC_NATIVE}")...)), "topic create spec.networking.extraPodRanges:add")
		w.shows(literals...)
		w.settled()
	})
}

func TestTheExamples(t *testing.T) {
	files, err := filepath.Glob("../../examples/clusters/*.yaml")
	must(t, err)
	for _, file := range append(files, "../../examples/quickstart.yaml") {
		t.Run(filepath.Base(file), func(t *testing.T) {
			inBubble(t, func(t *testing.T) { fromFile(t, file) })
		})
	}
}

func TestTheReferenceSpecs(t *testing.T) {
	t.Run("full", func(t *testing.T) {
		file := sharedFiles(t, "specs/full.yaml")[0]
		inBubble(t, func(t *testing.T) {
			w := fromFile(t, file)
			same(t, w.writes(), "CreateTopic CreateCluster UpdateCluster")
			w.shows("description:Cardpayments", "cost-center:4711", "locations:[europe-west1-b,europe-west1-c]", "channel:REGULAR", "currentMasterVersion:1.34.",
				"network:projects/acme-host/global/networks/shared", "subnetwork:projects/acme-host/regions/europe-west1/subnetworks/gke",
				"clusterSecondaryRangeName:pods", "servicesSecondaryRangeName:services", "defaultMaxPodsConstraint:{maxPodsPerNode:64}", "ADVANCED_DATAPATH",
				"defaultEnablePrivateNodes:true", "enableIntraNodeVisibility:true", "enableL4ilbSubsetting:true", "CLOUD_DNS,clusterDnsScope:VPC_SCOPE,clusterDnsDomain:payments.internal",
				"enablePublicEndpoint:false", "masterIpv4CidrBlock:172.16.0.16/28", "globalAccess:true", "{displayName:office,cidrBlock:10.10.0.0/16}",
				"dnsCacheConfig:{enabled:true}", "gcePersistentDiskCsiDriverConfig:{}", "workloadPool:acme-prod.svc.id.goog", "shieldedNodes:{enabled:true}",
				"PROJECT_SINGLETON_POLICY_ENFORCE", "securityGroup:gke-security-groups@example.com", "cryptoKeys/secrets", "verticalPodAutoscaling:{enabled:true}",
				"{resourceType:cpu,minimum:4,maximum:256}", "{resourceType:nvidia-l4,maximum:4}", "recurrence:FREQ=WEEKLY;BYDAY=SA,SU", "sales:{", "APISERVER",
				"datasetId:gke_usage},enableNetworkEgressMetering:true", "topics/gke-pubsub-notifications", "machineType:n2-standard-8", "minNodeCount:1,maxNodeCount:6",
				"labels:{tier:general}", "spot:true", "{key:batch,value:true,effect:NO_SCHEDULE}")
		})
	})
	t.Run("autopilot", func(t *testing.T) {
		file := sharedFiles(t, "specs/autopilot.yaml")[0]
		inBubble(t, func(t *testing.T) {
			w := fromFile(t, file)
			w.shows("autopilot:{enabled:true}", "defaultEnablePrivateNodes:true", "allowExternalTraffic:true", "ipEndpointsConfig:{enabled:false}", "startTime:03:00")
		})
	})
	t.Run("empty", func(t *testing.T) {
		file := sharedFiles(t, "specs/every-field-empty.json")[0]
		inBubble(t, func(t *testing.T) {
			w := fromFile(t, file)
			same(t, w.writes(), "CreateCluster")
			w.shows("enablePublicEndpoint:true", "useIpAliases:true", "name:default,")
		})
	})
}

// recorded returns the running clusters in a recording of real GKE.
func recorded(t *testing.T, file string) (clusters []*containerpb.Cluster) {
	text, err := os.ReadFile(file)
	must(t, err)
	var recording struct {
		Exchanges []struct{ Response json.RawMessage }
	}
	must(t, json.Unmarshal(text, &recording))
	lenient := protojson.UnmarshalOptions{DiscardUnknown: true}
	for _, e := range recording.Exchanges {
		if bytes.Contains(e.Response, []byte(`"currentMasterVersion"`)) {
			one, list := &containerpb.Cluster{}, &containerpb.ListClustersResponse{}
			must(t, errors.Join(lenient.Unmarshal(e.Response, one), lenient.Unmarshal(e.Response, list)))
			clusters = append(append(clusters, one), list.GetClusters()...)
		}
	}
	return slices.DeleteFunc(clusters, func(c *containerpb.Cluster) bool { return c.GetStatus() != containerpb.Cluster_RUNNING })
}

func TestEveryRecordedClusterAdopts(t *testing.T) {
	total := 0
	for _, file := range sharedFiles(t, "gke/recordings/*.json") {
		for i, c := range recorded(t, file) {
			total++
			t.Run(fmt.Sprint(filepath.Base(file), "/", i), func(t *testing.T) {
				inBubble(t, func(t *testing.T) { adopt(t, c) })
			})
		}
	}
	t.Logf("%d recorded clusters", total)
}

func adopt(t *testing.T, c *containerpb.Cluster) {
	name := "projects/example-project/locations/" + c.GetLocation() + "/clusters/" + c.GetName()
	w := newWorld(t, name, gkesim.Options{})
	must(t, w.sim.PutCluster(name, c))
	w.submit(&changev1.Change{Verb: changev1.Change_ADOPT})

	in := w.input(nil)
	// With nothing applied, no difference is excused as one that was there before.
	in.UID, in.Want, in.Owned, in.Applied = "", settings.All.Derive(w.Name, in.Live), nil, nil
	for _, in.Versions = range []*containerpb.ServerConfig{nil, w.sim.Versions()} {
		if p := compute(t, in); len(p.Steps)+len(p.Refusals)+len(p.Warnings) > 0 {
			t.Fatalf("the derived spec plans to %v %v", p.Proto(), p.Refusals)
		}
	}
	// What matters most must not have been left out to get there.
	if n := in.Want.GetNetworking(); n.GetNetwork() == "" || in.Want.GetControlPlane() == nil || n.GetDataplane() == 0 && !c.GetAutopilot().GetEnabled() {
		t.Errorf("the derived spec is too thin: %v", in.Want)
	}
	must(t, w.finish())
	same(t, w.writes(), "SetLabels")
	w.apply(w.with("labels: {adopted: today}"))
	same(t, w.writes(), "SetLabels SetLabels")
	w.settled()
}
