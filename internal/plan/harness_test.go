package plan_test

import (
	"context"
	"errors"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

const (
	uid      = "4f1c"
	regional = "projects/acme-dev/locations/europe-west1/clusters/shop"
	zonal    = "projects/acme-dev/locations/europe-west1-b/clusters/shop"

	inPlace  = slipwayv1.Plan_IN_PLACE
	recreate = slipwayv1.Plan_RECREATE_NODES
	dropPool = slipwayv1.Plan_DELETE_NODE_POOL
	replace  = slipwayv1.Plan_REPLACE_CLUSTER
)

// tester is what testing.T and rapid.T have in common.
type tester interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

var (
	today    = time.Now().UTC().Truncate(24 * time.Hour)
	daysAway = regexp.MustCompile(`DAY[+-]\d+`)
)

// parse reads a spec in YAML, where DAY+3 is the midnight three days from now.
// Several are merged.
func parse(t tester, texts ...string) *slipwayv1.ClusterSpec {
	t.Helper()
	all := &slipwayv1.ClusterSpec{}
	for _, text := range texts {
		text = daysAway.ReplaceAllStringFunc(text, func(day string) string {
			n, _ := strconv.Atoi(day[len("DAY"):])
			return strconv.Quote(today.AddDate(0, 0, n).Format(time.RFC3339))
		})
		s := &slipwayv1.ClusterSpec{}
		_, err := document.Read("spec", strings.NewReader("{"+text+"}"), s)
		must(t, err)
		all = field.Merge(all, s)
	}
	return all
}

// A world is one cluster in a simulator, reached through Google's client, and
// the least that a worker has to remember about it.
type world struct {
	t      tester
	sim    *gkesim.Sim
	client *gke.Client
	name   spec.Name

	owned, applied *slipwayv1.ClusterSpec
	predecessor    *plan.Live
	rolls          []plan.Roll
	ran            bool
	newPools       []string

	scope        field.Set
	allowPreview bool
}

func newWorld(t tester, name string, options gkesim.Options) *world {
	t.Helper()
	w := &world{t: t, sim: gkesim.New(options), scope: field.Set{field.Spec}}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- w.sim.Serve(ctx, listener) }()
	w.client, err = gke.Connect(ctx, gke.Options{Simulator: listener.Addr().String()})
	must(t, err)
	t.Cleanup(func() {
		must(t, w.client.Close())
		stop()
		must(t, <-served)
	})
	w.name, err = spec.ParseName(name)
	must(t, err)
	return w
}

// running returns a world whose regional cluster has been created from the specs.
func running(t tester, texts ...string) *world {
	t.Helper()
	w := newWorld(t, regional, gkesim.Options{})
	w.apply(spec.WithDefaultPool(parse(t, texts...)))
	return w
}

// with returns what was applied, with a patch merged in.
func (w *world) with(patch string) *slipwayv1.ClusterSpec {
	return field.Merge(w.applied, parse(w.t, patch))
}

func (w *world) input(want *slipwayv1.ClusterSpec) plan.Input {
	w.t.Helper()
	reading := w.client.Read(w.t.Context(), w.name, cluster.Read{Want: want, Operations: len(w.rolls) > 0})
	if reading.Err != nil {
		w.t.Fatalf("%v", reading.Err)
	}
	live := reading.Live
	w.rolls = plan.Outstanding(w.rolls, live.Cluster, reading.Operations)
	return plan.Input{
		Name: w.name, UID: uid, Want: want, Owned: w.owned, Applied: w.applied, Scope: w.scope, Live: live, Predecessor: w.predecessor,
		NeverRan: !w.ran, NewPools: w.newPools, Versions: w.sim.Versions(), Rolls: w.rolls, AllowPreview: w.allowPreview, Now: w.sim.Now(),
	}
}

func (w *world) plan(want *slipwayv1.ClusterSpec) plan.Plan {
	w.t.Helper()
	return compute(w.t, w.input(want))
}

// compute also checks what must hold of every plan.
func compute(t tester, in plan.Input) plan.Plan {
	t.Helper()
	want, cluster := proto.CloneOf(in.Want), proto.CloneOf(in.Live.Cluster)
	p := plan.Compute(in)
	if !proto.Equal(want, in.Want) || !proto.Equal(cluster, in.Live.Cluster) {
		t.Fatalf("Compute changed its input")
	}
	var earlier []string
	for _, step := range p.Steps {
		if slices.Contains(earlier, step.Key) || slices.ContainsFunc(step.After, func(key string) bool { return !slices.Contains(earlier, key) }) {
			t.Fatalf("step %s, after %v, is out of place behind %v", step.Key, step.After, earlier)
		}
		earlier = append(earlier, step.Key)
		for _, c := range step.Changes {
			if path, err := field.Parse(c.GetField()); err != nil || string(path) != c.GetField() {
				t.Fatalf("step %s changes %q, which is not a path: %v", step.Key, c.GetField(), err)
			}
		}
	}
	return p
}

// start makes a step's call, and returns how its operation ended.
func (w *world) start(in plan.Input, step plan.Step) error {
	w.t.Helper()
	reply := w.client.Write(w.t.Context(), w.name, cluster.Write{Step: step, Deadline: time.Now().Add(time.Minute)})
	op, err := reply.Operation, reply.Err
	if err != nil {
		w.t.Fatalf("GKE refused %q: %v\n%v", step.Description, err, step.Request.GKE)
	}
	if step.PendingEffect != "" {
		w.rolls = append(w.rolls, plan.NewRoll(step, in.Live.Cluster, op.Start))
	}
	switch w.owned = field.Combine(w.owned, in.Want); step.Key {
	case "delete":
		if w.ran {
			w.predecessor = &in.Live
		}
	case "create":
		w.owned, w.applied, w.rolls, w.ran = in.Want, nil, nil, false
		w.scope = field.Set{field.Spec} // a new cluster answers for all of the spec
	}
	for !op.Done {
		op = w.client.Poll(w.t.Context(), w.name, cluster.Poll{Operation: op.Name}).Operation
	}
	if op.Err != nil {
		w.newPools = append(w.newPools, step.Pool)
		return op.Err
	}
	w.ran = w.ran || step.Key == "create"
	return nil
}

// apply does what a worker does, and returns the keys of the steps that it took.
// It fails unless every call succeeds, once, within the impact of the first plan.
func (w *world) apply(want *slipwayv1.ClusterSpec) (taken []string) {
	w.t.Helper()
	violations, _ := spec.Validate(w.name, want, w.sim.Now())
	must(w.t, violations.Err())
	accepted := w.plan(want)
	for range 200 {
		in := w.input(want)
		p := compute(w.t, in)
		must(w.t, errors.Join(p.Refusals.Err(), p.Unhealthy.Err()))
		next := slices.IndexFunc(p.Steps, func(s plan.Step) bool { return len(s.After) == 0 && s.WaitsFor == "" })
		switch {
		case p.Settling == "" && next >= 0:
			step := p.Steps[next]
			foreseen := func(s plan.Step) bool { return s.Pool == step.Pool && s.Impact >= step.Impact }
			if step.Impact > inPlace && !slices.ContainsFunc(accepted.Steps, foreseen) {
				w.t.Fatalf("step %s has the impact %s, which the accepted plan %v did not show", step.Key, step.Impact, keys(accepted))
			}
			if slices.Contains(taken, step.Key) {
				w.t.Fatalf("step %s is back after %v: %v", step.Key, taken, step.Changes)
			}
			must(w.t, w.start(in, step))
			taken = append(taken, step.Key)
		case p.Settling != "" || len(p.Migrating) > 0 || slices.ContainsFunc(p.Steps, func(s plan.Step) bool { return !s.Background }):
			w.sim.Advance(12 * time.Hour)
		default:
			w.owned, w.applied, w.predecessor = want, want, nil
			return taken
		}
	}
	w.t.Fatalf("no end after %v; the plan is still %+v", taken, w.plan(want))
	return nil
}

// settled fails unless applying the spec again would do nothing, and nothing has drifted.
func (w *world) settled() {
	w.t.Helper()
	in := w.input(w.applied)
	p := compute(w.t, in)
	if slices.ContainsFunc(p.Steps, func(s plan.Step) bool { return !s.Background }) || len(p.Refusals) > 0 {
		w.t.Fatalf("the plan is not empty: %v %v", p.Proto(), p.Refusals)
	}
	if drift := plan.Drift(in); len(drift) > 0 {
		w.t.Fatalf("drift: %v", drift)
	}
}

func (w *world) cluster() *containerpb.Cluster { return w.sim.Cluster(w.name.String()) }

func (w *world) pool(name string) *containerpb.NodePool {
	pools := w.cluster().GetNodePools()
	if i := slices.IndexFunc(pools, func(p *containerpb.NodePool) bool { return p.GetName() == name }); i >= 0 {
		return pools[i]
	}
	return nil
}

// tamper changes the cluster from outside.
func (w *world) tamper(change func(*containerpb.Cluster)) {
	w.t.Helper()
	c := w.cluster()
	change(c)
	must(w.t, w.sim.PutCluster(w.name.String(), c))
}

// shown returns GKE's own fields as JSON without its quotes and spaces, to look for literals in.
func (w *world) shown() string {
	c := w.cluster()
	c.NodeConfig, c.MasterAuth = nil, nil //nolint:staticcheck // the one repeats the first pool, the other is long
	text, err := protojson.Marshal(c)
	must(w.t, err)
	return strings.NewReplacer(`"`, "", " ", "").Replace(string(text))
}

func (w *world) shows(literals ...string) {
	w.t.Helper()
	shown := w.shown()
	for _, literal := range literals {
		if !strings.Contains(shown, literal) {
			w.t.Fatalf("GKE does not show %s in\n%s", literal, shown)
		}
	}
}

func (w *world) writes() (methods []string) {
	for _, call := range w.sim.Calls() {
		if call.Write {
			methods = append(methods, call.Method)
		}
	}
	return methods
}

func keys(p plan.Plan) (keys []string) {
	for _, step := range p.Steps {
		keys = append(keys, step.Key)
	}
	return keys
}

// same compares a list with one written out, with spaces between its members.
func same(t tester, got []string, want string) {
	t.Helper()
	if !slices.Equal(got, strings.Fields(want)) {
		t.Fatalf("got  %v\nwant %v", got, strings.Fields(want))
	}
}

// refused fails unless err has the reason, and says all of the words.
func refused(t tester, err error, reason fault.Reason, words ...string) {
	t.Helper()
	if fault.ReasonOf(err) != reason {
		t.Fatalf("got %v (%s), want %s", err, fault.ReasonOf(err), reason)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not say %q", err, word)
		}
	}
}

func warned(t tester, p plan.Plan, at, words string) {
	t.Helper()
	if !slices.ContainsFunc(p.Warnings, func(w *slipwayv1.Warning) bool { return w.GetField() == at && strings.Contains(w.GetMessage(), words) }) {
		t.Errorf("no warning on %s says %q: %v", at, words, p.Warnings)
	}
}

var anything = plan.Consent{MaxImpact: replace, IgnoreFreeze: true}
