package settings_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"hash/fnv"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/timestamppb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/tools/devtest"
)

var (
	everyPair = flag.Bool("every-pair", false, "try every setting from every start, and not a fixed sample")
	broken    = flag.Bool("broken", false, "put known faults into the settings, one at a time, to see the property fail on each")
)

// A start brings a world to where an ask begins. It reports false if there is no such place.
type start func(*world, ask) bool

const plainUpdate = "created with another value"

var starts = map[string]start{
	"nothing": func(*world, ask) bool { return true },
	"created": created(""),
	plainUpdate: func(w *world, a ask) bool {
		return w.send(changev1.Change_CREATE, w.withPool(a.given, a.other().fragment(a.other().a, "work")))
	},
	"adopted":                adopted(created("")),
	"adopted with things on": adopted(created(thingsOn)),
	"adopted with things off": adopted(created(legacy + `, observability: {logging: {enabled: false}, monitoring: {enabled: false}, managedPrometheus: false},
		security: {workloadIdentity: false}, nodePools: [{name: work, upgradeSettings: {strategy: BLUE_GREEN}}]`)),
	"adopted by its labels": func(w *world, a ask) bool {
		return created(thingsOn)(w, a) && w.send(changev1.Change_ABANDON, nil) && w.send(changev1.Change_ADOPT, &slipwayv1.Cluster{Spec: parse(w.t, "labels: {a: b}")})
	},
	"peered": func(w *world, a ask) bool {
		if !created(private)(w, a) {
			return false
		}
		_, err := w.sim.MakePeered(regional)
		must(w.t, err)
		return w.refresh()
	},
	"new Autopilot": autopilot,
	"old Autopilot": adopted(oldAutopilot),
	"old Autopilot, adopted with the value": func(w *world, a ask) bool {
		return oldAutopilot(w, a) && w.send(changev1.Change_ABANDON, nil) && w.send(changev1.Change_ADOPT, &slipwayv1.Cluster{Spec: parse(w.t, a.fragment(a.a, "work"))})
	},
	"given by a class": func(w *world, a ask) bool {
		class := &slipwayv1.ClusterClass{Name: "standard", Spec: parse(w.t, thingsOff, a.other().fragment(a.other().a, "work"))}
		w.Config.Classes = []admission.Class{{ClusterClass: class, Digest: "1"}}
		patch := w.withPool(a.given)
		patch.Class = class.GetName()
		return w.send(changev1.Change_CREATE, patch)
	},
	"drifted": func(w *world, a ask) bool {
		if !w.send(changev1.Change_CREATE, w.withPool(a.given, a.other().fragment(a.other().a, "work"))) {
			return false
		}
		before := w.cluster()
		if !w.send(changev1.Change_UPDATE, w.patch(a)) || w.cluster().GetId() != before.GetId() {
			return false
		}
		must(w.t, w.sim.PutCluster(regional, before))
		return w.refresh()
	},
	"without Compute's answer": func(w *world, a ask) bool {
		ok := created("")(w, a)
		must(w.t, w.sim.AddFault(gkesim.Fault{Method: "GetInstanceGroupManager", Effect: gkesim.EffectError, Code: codes.NotFound}))
		return ok
	},
}

const (
	thingsOn = `controlPlane: {authorizedNetworks: {ranges: [{cidr: 10.9.0.0/16}], googleCloudAccess: true}}, maintenance: {dailyStartTime: "05:00"},
		observability: {usageExport: {dataset: old, networkEgress: true}}, networking: {dns: {provider: CLOUD_DNS}},
		nodePools: [{name: work, autoscaling: {minNodes: 1, maxNodes: 2}}]`
	thingsOff = `controlPlane: {authorizedNetworks: {enabled: false}}, fleet: {enabled: false}, networking: {dns: {provider: KUBE_DNS}}, maintenance: {},
		security: {securityGroup: {enabled: false}, secretsEncryption: {enabled: false}}, autoscaling: {nodeAutoprovisioning: {enabled: false}},
		observability: {logging: {enabled: false}, usageExport: {enabled: false}, notifications: {enabled: false}},
		nodePools: [{name: work, autoscaling: {enabled: false}, upgradeSettings: {strategy: BLUE_GREEN}}]`
)

func created(more string) start {
	return func(w *world, a ask) bool { return w.send(changev1.Change_CREATE, w.withPool(a.given, more)) }
}

func autopilot(w *world, _ ask) bool {
	return w.send(changev1.Change_CREATE, &slipwayv1.Cluster{Spec: parse(w.t, "mode: AUTOPILOT"), DeletionProtection: new(false)})
}

func oldAutopilot(w *world, a ask) bool {
	ok := autopilot(w, a)
	w.tamper(func(c *containerpb.Cluster) {
		c.NetworkConfig.DatapathProvider, c.NetworkConfig.DnsConfig = containerpb.DatapathProvider_LEGACY_DATAPATH, nil
		c.AddonsConfig.GcsFuseCsiDriverConfig, c.MonitoringConfig.AdvancedDatapathObservabilityConfig = nil, nil
	})
	return ok
}

// adopted gives the cluster up, and adopts it with no spec.
func adopted(first start) start {
	return func(w *world, a ask) bool { return first(w, a) && w.send(changev1.Change_ABANDON, nil) && w.adopt() }
}

func (w *world) adopt() bool {
	return w.send(changev1.Change_ADOPT, nil) && w.send(changev1.Change_UPDATE, &slipwayv1.Cluster{DeletionProtection: new(false)})
}

// realClusters returns a start for each cluster that was saved from real GKE, by its name.
// They belong to other projects, and so lie beside the repository.
func realClusters(t *testing.T) (names map[string]string, starts map[string]start) {
	dir := os.Getenv("SLIPWAY_RECORDINGS")
	files, _ := filepath.Glob(filepath.Join(cmp.Or(dir, "../../../shared/gke"), "clusters", "*.json"))
	if len(files) == 0 && dir != "" {
		t.Fatalf("there are no clusters in %s", dir)
	}
	names, starts = map[string]string{}, map[string]start{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		var saved struct{ Cluster json.RawMessage }
		must(t, json.Unmarshal(text, &saved))
		c := &containerpb.Cluster{}
		must(t, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(saved.Cluster, c))
		c.Status = containerpb.Cluster_RUNNING
		name := spec.Name{Project: cmp.Or(spec.ProjectOf(c.GetNetworkConfig().GetNetwork()), "acme-dev"), Location: c.GetLocation(), Cluster: c.GetName()}
		if !spec.ValidProject(name.Project) { // it was blanked out
			name.Project = "acme-dev"
		}
		label := "real " + strings.TrimSuffix(filepath.Base(file), ".json")
		names[label], starts[label] = name.String(), func(w *world, _ ask) bool {
			must(w.t, w.sim.PutCluster(name.String(), c))
			if !w.adopt() {
				w.t.Fatalf("it cannot be adopted")
			}
			return true
		}
	}
	return names, starts
}

// other returns an ask of the same field for another value, if there is one.
func (a ask) other() ask {
	for _, other := range everyAsk {
		if other.field == a.field && other.a != a.a {
			return other
		}
	}
	return ask{row: row{field: "description", a: "none"}}
}

func (w *world) withPool(texts ...string) *slipwayv1.Cluster {
	s := parse(w.t, texts...)
	if s.GetMode() != slipwayv1.ClusterSpec_AUTOPILOT {
		s = field.Merge(parse(w.t, "nodePools: [{name: work}]"), s)
	}
	return &slipwayv1.Cluster{Spec: s, DeletionProtection: new(false), DriftPolicy: slipwayv1.Cluster_REPORT}
}

func (w *world) firstPool() string {
	if pools := w.cluster().GetNodePools(); len(pools) > 0 {
		return pools[0].GetName()
	}
	return "work"
}

// patch returns the ask as a request to this cluster.
func (w *world) patch(a ask) *slipwayv1.Cluster {
	texts := []string{w.localised(a.fragment(a.a, w.firstPool()))}
	if w.Record == nil {
		texts = append([]string{a.given}, texts...)
	}
	return &slipwayv1.Cluster{Spec: parse(w.t, texts...)}
}

func (w *world) localised(text string) string {
	return strings.ReplaceAll(text, "europe-west1", w.Name.Region())
}

// send submits a change that allows anything, and reports whether it succeeds. It is held
// for a moment, which also shows that its first plan has all that the later ones do.
func (w *world) send(verb changev1.Change_Verb, patch *slipwayv1.Cluster, mask ...string) bool {
	w.t.Helper()
	consent := &changev1.Consent{MaxImpact: replace, AllowPreview: true, AllowPolicyGap: true, IgnoreFreeze: true}
	soon := timestamppb.New(time.Now().Add(time.Second))
	decision, err := w.Submit(w.t.Context(), &changev1.Change{Verb: verb, Patch: patch, Mask: mask, Consent: consent, NotBefore: soon})
	if err != nil {
		return false
	}
	id := decision.Operation.ID
	ended, err := w.Run(w.t.Context(), 10*24*time.Hour, func() bool { return w.Ended[id] != nil })
	if must(w.t, err); !ended {
		w.t.Fatalf("%s %v does not end: %v", verb, patch, w.Operation(id).Metadata)
	}
	if failure := w.Ended[id].Error.GetMessage(); strings.Contains(failure, "the plan that was held") {
		w.t.Fatalf("nothing has changed meanwhile, and yet %s", failure)
	}
	return w.Ended[id].Error == nil
}

// refresh has the cluster read again.
func (w *world) refresh() bool {
	w.Wake()
	must(w.t, w.Pass(w.t.Context(), w.Slipway))
	return true
}

// document returns GKE's JSON for the cluster or its pool, with what other APIs know of it.
func (w *world) document(pool string) map[string]any {
	decode := func(text []byte, err error) (document map[string]any) {
		must(w.t, err)
		must(w.t, json.Unmarshal(text, &document))
		return document
	}
	cluster := decode(protojson.Marshal(w.cluster()))
	for _, peering := range w.sim.Peerings(w.cluster().GetNetworkConfig().GetNetwork()) {
		cluster["peering"] = decode(json.Marshal(peering))
	}
	oldest := "none" // which sorts after every version
	for _, ours := range w.Record.Resource.GetEffectiveSpec().GetNodePools() {
		oldest = min(oldest, w.pool(ours.GetName()).GetVersion())
	}
	cluster["oldestPoolOfOurs"] = oldest
	if pool == "" {
		return cluster
	}
	document := decode(protojson.Marshal(w.pool(pool)))
	size, err := w.sim.PoolSize(w.Name.String(), pool)
	must(w.t, err)
	document["nodesPerZone"], document["cluster"] = size, cluster
	return document
}

// A form is one way to send an ask. It returns the request and its mask.
type form func(*world, ask) (*slipwayv1.Cluster, []string)

var forms = []form{
	func(w *world, a ask) (*slipwayv1.Cluster, []string) { return w.patch(a), nil },
	func(w *world, a ask) (*slipwayv1.Cluster, []string) { // beside another change
		return &slipwayv1.Cluster{Spec: field.Merge(w.patch(a).GetSpec(), parse(w.t, "labels: {beside: it}"))}, nil
	},
	func(w *world, a ask) (*slipwayv1.Cluster, []string) { // as the whole spec
		patch := w.patch(a)
		if w.Record != nil {
			patch.Spec = settings.All.ApplyImplied(patch.GetSpec(), nil, nil, field.Merge(w.Record.Resource.GetSpec(), patch.GetSpec()))
		}
		return patch, []string{"*"}
	},
}

// formsFor returns the forms to try an ask in from a start, the same in every run. The
// sample always has creations, plain updates, and the fields that have gone wrong before.
func formsFor(start string, a ask) []form {
	h := fnv.New32a()
	h.Write([]byte(start + a.field + a.a))
	drawn, isReal := h.Sum32()/7, strings.HasPrefix(start, "real ")
	switch {
	case !isReal && slices.Contains([]string{"networking.networkPolicy", "controlPlane.authorizedNetworks.ranges", "pool.nodeCount"}, a.field):
		return forms
	case start == "nothing" || start == plainUpdate:
		return forms[:1]
	case *everyPair, isReal && drawn/3%50 == 0, !isReal && drawn/3%10 == 0:
		return forms[drawn%3:][:1]
	default:
		return nil
	}
}

func TestWhatSucceedsReadsBackAsAsked(t *testing.T) {
	names, all := realClusters(t)
	maps.Copy(all, starts)
	var (
		mu       sync.Mutex
		outcomes = map[string]int{}
		verified = map[string]bool{}
	)
	t.Run("from", func(t *testing.T) {
		for label, begin := range all {
			t.Run(label, func(t *testing.T) {
				t.Parallel()
				for _, a := range everyAsk {
					for _, send := range formsFor(label, a) {
						t.Run(a.field+"="+a.a, func(t *testing.T) {
							inBubble(t, func(t *testing.T) {
								outcome := a.try(newWorld(t, cmp.Or(names[label], regional), gkesim.Options{AllowNoChannel: true}), begin, send)
								mu.Lock()
								defer mu.Unlock()
								outcomes[outcome]++
								if a.unless == "" && (label == "nothing" || label == plainUpdate && !takesANewPool(a)) {
									verified[label+": "+a.field] = verified[label+": "+a.field] || outcome == "read back"
								}
							})
						})
					}
				}
			})
		}
	})
	t.Log(len(everyAsk), "values from", len(all), "starts:", outcomes)
	for what, ok := range verified {
		if !ok {
			t.Errorf("from %s never succeeds, so nothing checks it", what)
		}
	}
}

func takesANewPool(a ask) bool {
	return slices.ContainsFunc(rows, func(r row) bool { return r.field == a.field && r.there == immutable })
}

func (a ask) try(w *world, begin start, send form) (outcome string) {
	if !begin(w, a) {
		return "no such start"
	}
	pool := ""
	if strings.HasPrefix(a.field, "pool.") {
		pool = w.firstPool()
	}
	if patch, mask := send(w, a); !w.send(changev1.Change_APPLY, patch, mask...) {
		return "refused or failed"
	}
	switch document := w.document(pool); {
	case claim(w.localised(string(a.shows))).holds(document):
		return "read back"
	case a.unless.holds(document):
		return "an exception"
	default:
		w.t.Errorf("it succeeded, but GKE does not show %s:\n%s", a.shows, lookUp(map[string]any{"all": document}, "all"))
		return "broken"
	}
}

func TestEveryFieldIsAskedForOrListedAsAnException(t *testing.T) {
	var asked, listed field.Set
	for _, rule := range settings.All.Rules() {
		if rule.Exception != "" {
			listed = append(listed, rule.Field.Path())
		}
	}
	for _, a := range everyAsk {
		for _, path := range field.Leaves(parse(t, a.fragment(a.a, "work"))) {
			asked = append(asked, field.Path(entryKey.ReplaceAllString(string(path), "")))
		}
		if path := field.Spec.Child(strings.Replace(a.field, "pool.", "nodePools.", 1)); a.unless != "" && !listed.Covers(path) && !listed.Covers(path[:strings.LastIndex(string(path), ".")]) {
			t.Errorf("the manual lists no exception for %s", path)
		}
	}
	for _, f := range settings.All.Fields() {
		if !asked.Overlaps(f.Path) && !slices.Contains(listed, f.Path) && f.Change != "Kept in the record only" {
			t.Errorf("nothing asks for %s: add it to everyAsk", f.Path)
		}
	}
}

// faults are mistakes to put back, each with the start from which it shows.
var faults = map[string]struct {
	from  string
	edits []devtest.Edit
}{
	"details leave a stored enabled: false alone": {"adopted$", []devtest.Edit{
		{File: "internal/spec/merge.go", Old: "			implied.apply(m)\n", New: ""},
	}},
	"what Autopilot fixes is not read back": {"old_Autopilot", []devtest.Edit{
		{File: "internal/plan/compare.go", Old: "case p.excused(d):", New: "case p.Live.Autopilot() && p.Catalog.FixedOnAutopilot().Covers(d.field):"},
	}},
	"a size that cannot be read counts as verified": {"without_Compute", []devtest.Edit{
		{File: "internal/plan/subject.go", Old: "case s.unasked(at):", New: "case true:"},
		{File: "internal/plan/health.go", Old: "(p.Repairs || p.changesPool(pool.Pool))", New: "false"},
	}},
}

func TestThePropertyFindsFaults(t *testing.T) {
	for name, f := range faults {
		t.Run(name, func(t *testing.T) {
			overlay := devtest.Overlay(t, f.edits...) // fails, in any run, if the code has changed under an edit
			if !*broken {
				t.Skip("`make read-back READBACK=-broken` runs the property")
			}
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-count=1",
				"-run", "TestWhatSucceeds/from/"+f.from, ".").CombinedOutput() // it is meant to fail
			n := strings.Count(string(output), "it succeeded, but GKE does not show")
			if t.Logf("%d values are taken as verified, and are not there", n); n == 0 {
				t.Errorf("the property did not find it:\n%s", output)
			}
		})
	}
}
