package inspect_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"go.yaml.in/yaml/v3"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/inspect"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

var shop = spec.Name{Project: "acme-dev", Location: "europe-west1", Cluster: "shop"}

// plain enforces nothing and has no Workload Identity. The other specs are laid over it.
const (
	plain = `minVersion: "1.35", nodeLocations: [europe-west1-b, europe-west1-c], addons: {dnsCache: false}, security: {workloadIdentity: false},
		networking: {dataplane: LEGACY, networkPolicy: false, podCidr: 10.64.0.0/16, serviceCidr: 10.0.0.0/24, dns: {provider: KUBE_DNS}},
		nodePools: [{name: main, machineType: e2-standard-4, nodeCount: 2}]`
	calico   = `networking: {networkPolicy: true}`
	v2       = `networking: {dataplane: V2, networkPolicy: true}`
	cloudDNS = `networking: {dns: {provider: CLOUD_DNS}}`
	cache    = `addons: {dnsCache: true}`
	identity = `security: {workloadIdentity: true}`
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// specOf merges specs in YAML's flow style, which come without their braces and are joined by " + ".
func specOf(t testing.TB, texts string) *slipwayv1.ClusterSpec {
	t.Helper()
	all := &slipwayv1.ClusterSpec{}
	for text := range strings.SplitSeq(texts, " + ") {
		all = field.Merge(all, readSpec(t, "{"+strings.ReplaceAll(text, "\t", " ")+"}"))
	}
	return all
}

func readSpec(t testing.TB, text string) *slipwayv1.ClusterSpec {
	t.Helper()
	s := &slipwayv1.ClusterSpec{}
	_, err := document.Read("spec", strings.NewReader(text), s)
	must(t, err)
	return s
}

// running returns a cluster as GKE would show it.
func running(s *slipwayv1.ClusterSpec) plan.Live {
	projected := settings.All.Projected(shop, s)
	c := projected.Cluster
	c.CurrentMasterVersion = s.GetMinVersion() + ".9-gke.2000000"
	for _, g := range c.GetNodePools() {
		g.Version = c.GetCurrentMasterVersion()
	}
	c.ControlPlaneEndpointsConfig = endpoints("172.16.0.2")
	return plan.Live{Cluster: c, GroupSizes: projected.GroupSizes}
}

func request(before, after *slipwayv1.ClusterSpec, live plan.Live) plan.Input {
	return plan.Input{
		Name: shop, Want: after, Owned: before, Applied: before, Scope: field.Diff(before, after), Live: live,
		AllowPreview: true, AllowPolicyGap: true, Now: time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC),
	}
}

func endpoints(private string) *containerpb.ControlPlaneEndpointsConfig {
	return &containerpb.ControlPlaneEndpointsConfig{
		IpEndpointsConfig: &containerpb.ControlPlaneEndpointsConfig_IPEndpointsConfig{Enabled: new(true), PrivateEndpoint: private},
	}
}

func planned(t testing.TB, in plan.Input) plan.Plan {
	t.Helper()
	p := settings.All.Plan(in)
	if len(p.Refusals) > 0 || len(p.Steps) == 0 {
		t.Fatalf("the plan has %d steps, and the refusals %v", len(p.Steps), p.Refusals)
	}
	return p
}

func between(t testing.TB, before, after *slipwayv1.ClusterSpec) inspect.Change {
	t.Helper()
	in := request(before, after, running(before))
	return inspect.Of(in, planned(t, in), in.Live.Cluster)
}

// changeOf plans a patch of plain with from laid over it. A patch that ends in " - POOL" removes that pool.
func changeOf(t testing.TB, from, patch string) inspect.Change {
	t.Helper()
	before := specOf(t, plain+" + "+from)
	patch, removed, _ := strings.Cut(patch, " - ")
	after := field.Merge(before, specOf(t, patch))
	if removed != "" {
		after = field.Overlay(after, nil, field.Set{field.Pool(removed)})
	}
	return between(t, before, after)
}

// judge gives the change only the kinds that it asks for, and each object in a page of its own.
func judge(t testing.TB, c inspect.Change, objects ...string) []*slipwayv1.Finding {
	t.Helper()
	var o inspect.Objects
	for _, text := range objects {
		var object map[string]any
		must(t, yaml.Unmarshal([]byte(strings.ReplaceAll(text, "\t", " ")), &object))
		for _, k := range c.Kinds() {
			if page := k.NewList(); reflect.TypeOf(page).Elem().Name() == fmt.Sprint(object["kind"], "List") {
				encoded, err := json.Marshal(map[string]any{"items": []any{object}})
				must(t, err)
				decoder := json.NewDecoder(bytes.NewReader(encoded))
				decoder.DisallowUnknownFields()
				must(t, decoder.Decode(page))
				o.Add(page)
			}
		}
	}
	return c.Judge(&o)
}

// object takes a name as NAMESPACE/NAME or NAME, which more of its metadata may follow after a comma.
func object(kind, name, rest string) string {
	if first, _, _ := strings.Cut(name, ","); strings.Contains(first, "/") {
		name = strings.Replace(name, "/", ", name: ", 1)
		return fmt.Sprintf("{kind: %s, metadata: {namespace: %s}, %s}", kind, name, rest)
	}
	return fmt.Sprintf("{kind: %s, metadata: {name: %s}, %s}", kind, name, rest)
}

func pod(name, address, spec string) string {
	return object("Pod", name, "spec: {nodeName: node-b, "+spec+"}, status: {phase: Running, podIP: "+address+"}")
}

func web(spec string) string { return pod("shop/web, labels: {app: web}", "10.64.1.5", spec) }

func policy(name, spec string) string {
	return object("NetworkPolicy", "shop/"+name, "spec: {"+spec+"}")
}

func egress(rules ...string) string {
	return policy("out", "podSelector: {matchLabels: {app: web}}, policyTypes: [Egress], egress: ["+strings.Join(rules, ", ")+"]")
}

func ingress(rules ...string) string {
	return policy("in", "podSelector: {matchLabels: {app: web}}, ingress: ["+strings.Join(rules, ", ")+"]")
}

func node(name, pool, zone string) string {
	return object("Node", name+", labels: {cloud.google.com/gke-nodepool: "+pool+", topology.kubernetes.io/zone: europe-west1-"+zone+"}",
		"status: {addresses: [{type: InternalIP, address: 10.132.0.2}]}")
}

func ownedBy(kind, name string) string {
	return ", ownerReferences: [{kind: " + kind + ", name: " + name + ", controller: true}]"
}

func ofRule(findings []*slipwayv1.Finding, rule string) (its []*slipwayv1.Finding) {
	for _, f := range findings {
		if f.GetRule() == rule {
			its = append(its, f)
		}
	}
	return its
}
