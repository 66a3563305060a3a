package settings_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/reconcile"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/tools/inmemory"
)

// A world is one cluster in a simulator, and the real admission and worker that
// look after it. It stands in front of the worker's records, to see each write.
type world struct {
	*inmemory.Slipway
	t   tester
	sim *gkesim.Sim

	// scope is the mask of each request and plan.
	scope        field.Set
	allowPreview bool
	mayReplace   bool

	// Of the latest request: its operation's id, the plan that it consented to,
	// and the keys of the steps taken since.
	operation string
	accepted  plan.Plan
	taken     []string
}

func newWorld(t tester, name string, options gkesim.Options) *world {
	t.Helper()
	parsed, err := spec.ParseName(name)
	must(t, err)
	w := &world{t: t, sim: gkesim.New(options), scope: field.Set{field.Spec}}
	w.Slipway, err = inmemory.New(parsed, w.sim, w.sim.Invoke)
	must(t, err)
	t.Cleanup(func() { must(t, w.Close()) })
	return w
}

// running returns a world whose regional cluster has been created from the specs.
func running(t tester, texts ...string) *world {
	t.Helper()
	w := newWorld(t, regional, gkesim.Options{})
	w.apply(spec.WithDefaultPool(parse(t, texts...)))
	return w
}

func (w *world) applied() *slipwayv1.ClusterSpec { return w.Record.Applied }

// with returns what was applied, with a patch merged in.
func (w *world) with(patch string) *slipwayv1.ClusterSpec {
	return field.Merge(w.applied(), parse(w.t, patch))
}

// input returns what the record gives the planner after a fresh read.
func (w *world) input(want *slipwayv1.ClusterSpec) plan.Input {
	w.t.Helper()
	record := w.Record
	if record == nil { // as admission starts one; it would keep a plan with refusals to itself
		record = &cluster.Record{Name: w.Name, Resource: &slipwayv1.Cluster{Uid: uid}}
		record.Phase = cluster.New
	}
	reading := w.GKE.Read(w.t.Context(), w.Name, record.ReadFor(want, time.Now()))
	record, err := record.Observed(reading)
	must(w.t, err)
	in := record.Input(want, w.scope, time.Now())
	in.Versions, in.AllowPreview, in.MayReplace = reading.Versions, w.allowPreview, w.mayReplace
	return in
}

func (w *world) plan(want *slipwayv1.ClusterSpec) plan.Plan {
	w.t.Helper()
	return compute(w.t, w.input(want))
}

// submit has a change accepted, and makes no pass.
func (w *world) submit(change *changev1.Change) {
	w.t.Helper()
	decision, err := w.Submit(w.t.Context(), change)
	must(w.t, err)
	w.operation, w.accepted, w.taken = decision.Operation.ID, plan.Plan{}, nil
}

// request submits a spec, with no more consent than its plan needs. Drift is only
// reported, since a correction could make up for a step that the plan lacks.
func (w *world) request(want *slipwayv1.ClusterSpec) {
	w.t.Helper()
	accepted := w.plan(want)
	change := &changev1.Change{
		Verb:    changev1.Change_APPLY,
		Patch:   &slipwayv1.Cluster{Spec: want, DeletionProtection: new(false), DriftPolicy: slipwayv1.Cluster_REPORT},
		Consent: &changev1.Consent{MaxImpact: accepted.Impact(), AllowPreview: w.allowPreview},
	}
	for _, path := range w.scope {
		change.Mask = append(change.Mask, string(path))
	}
	w.submit(change)
	w.accepted = accepted
}

// Commit fails the test if the worker is about to take a step for the second time,
// or one that disrupts more than the accepted plan showed.
func (w *world) Commit(ctx context.Context, c reconcile.Commit) (reconcile.Next, error) {
	if write, ok := c.Effect.(cluster.Write); ok {
		step, op := write.Step, c.Record.Current()
		foreseen := func(s plan.Step) bool { return s.Pool == step.Pool && s.Impact >= step.Impact }
		if step.Impact > inPlace && !slices.ContainsFunc(w.accepted.Steps, foreseen) {
			w.t.Fatalf("step %s has the impact %s, which the accepted plan %v did not show", step.Key, step.Impact, keys(w.accepted))
		}
		if slices.Contains(w.taken, step.Key) {
			w.t.Fatalf("step %s is back after %v: %v", step.Key, w.taken, step.Changes)
		}
		w.taken = append(w.taken, step.Key)

		// The worker does not show the plan that the step came from, so make it again to check it.
		if !op.DropsRecord() {
			in := c.Record.Input(op.Want, op.Fields, time.Now())
			in.Versions, in.AllowPreview, in.MayReplace = w.sim.Versions(), op.AllowPreview, op.MaxImpact == replace
			p := compute(w.t, in)
			must(w.t, errors.Join(p.Refusals.Err(), p.Unhealthy.Err()))
			if !slices.Contains(keys(p), step.Key) {
				w.t.Fatalf("step %s is not in the record's plan %v", step.Key, keys(p))
			}
		}
	}
	return w.Slipway.Commit(ctx, c)
}

// passUntil makes each pass when it is due, until done. GKE must refuse no write.
func (w *world) passUntil(done func() bool) {
	w.t.Helper()
	for passes := 0; !done(); passes++ {
		if w.Due.IsZero() || passes == 1000 {
			w.t.Fatalf("no end after %v and %d passes; the status is %v", w.taken, passes, w.Record.Status.GetConditions())
		}
		time.Sleep(time.Until(w.Due))
		must(w.t, w.Pass(w.t.Context(), w))
	}
	for _, call := range w.sim.Calls() {
		if call.Write && call.Code != codes.OK {
			w.t.Fatalf("GKE refused %s: %s\n%v", call.Method, call.Message, call.Request)
		}
	}
}

// finish returns how the latest request's operation ends.
func (w *world) finish() error {
	w.t.Helper()
	w.passUntil(func() bool { return w.Ended[w.operation] != nil })
	return status.ErrorProto(w.Ended[w.operation].Error)
}

// wait lets time pass, and returns the keys of the steps that the worker took unasked.
func (w *world) wait(d time.Duration) []string {
	w.t.Helper()
	end := time.Now().Add(d)
	w.accepted, w.taken = plan.Plan{}, nil
	w.passUntil(func() bool { return w.Due.IsZero() || w.Due.After(end) })
	time.Sleep(time.Until(end))
	return w.taken
}

// apply has the worker apply a spec, and returns the keys of the steps that it took.
// It fails unless every call succeeds, once, within the impact of the first plan.
func (w *world) apply(want *slipwayv1.ClusterSpec) []string {
	w.t.Helper()
	w.request(want)
	must(w.t, w.finish())
	if left := field.Diff(w.applied(), settings.All.Normalize(want)).Within(w.scope); len(left) > 0 {
		w.t.Fatalf("after %v, the record does not have %v as applied", w.taken, left)
	}
	w.nothingLeft(w.input(want))
	return w.taken
}

func (w *world) nothingLeft(in plan.Input) {
	w.t.Helper()
	p := compute(w.t, in)
	must(w.t, errors.Join(p.Refusals.Err(), p.Unhealthy.Err()))
	if p.Settling != "" || len(p.Migrating) > 0 || slices.ContainsFunc(p.Steps, func(s plan.Step) bool { return !s.Background }) {
		w.t.Fatalf("after %v, the plan is not empty: %v %s %v", w.taken, p.Proto(), p.Settling, p.Migrating)
	}
}

// settled fails unless applying the spec again would do nothing, and nothing has drifted.
func (w *world) settled() {
	w.t.Helper()
	in := w.input(w.applied())
	w.nothingLeft(in)
	if drift := settings.All.Drift(in); len(drift) > 0 {
		w.t.Fatalf("drift: %v", drift)
	}
}

func (w *world) abandon() {
	w.t.Helper()
	w.submit(&changev1.Change{Verb: changev1.Change_ABANDON})
	must(w.t, w.finish())
}

// ownOnly abandons the cluster and adopts it with a spec, so that all else is someone else's.
func (w *world) ownOnly(ours *slipwayv1.ClusterSpec) {
	w.t.Helper()
	w.abandon()
	w.submit(&changev1.Change{Verb: changev1.Change_ADOPT, Patch: &slipwayv1.Cluster{Spec: ours}})
	must(w.t, w.finish())
	w.submit(&changev1.Change{Verb: changev1.Change_UPDATE, Patch: &slipwayv1.Cluster{DeletionProtection: new(false)}})
}

func (w *world) cluster() *containerpb.Cluster { return w.sim.Cluster(w.Name.String()) }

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
	must(w.t, w.sim.PutCluster(w.Name.String(), c))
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
