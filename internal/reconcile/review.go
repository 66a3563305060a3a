package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/store"
)

// A review is the look at a whole cluster that ends each pass: what its status
// is, what changed from outside, and what to do about that unasked.
type review struct {
	*pass
	c      *store.Cluster // locked, unlike the pass's own copy
	status *slipwayv1.ClusterStatus

	events []store.Event
	// chore is an operation to start unasked, and why says what for.
	chore *store.Operation
	why   string
	// unrepaired says why drift stays; it is nil if there is none.
	unrepaired *slipwayv1.Condition
	// due is when to look again though nothing has changed; zero for never.
	due time.Time
}

func (p *pass) review(ctx context.Context, tx *store.Tx, c *store.Cluster) (*review, error) {
	r := &review{pass: p, c: c, status: proto.CloneOf(c.Status)}
	// While an operation writes, the cluster is neither as it was nor as it will be.
	quiet := p.read && p.versions != nil && store.Runs(c.Live.Cluster) && (len(c.Queue) == 0 || !c.Queue[0].Started)
	if quiet && len(c.Queue) == 0 {
		r.catchUp()
	}
	if p.read {
		r.describe()
	}
	if quiet {
		r.findDrift()
	}
	r.noteOutsideChanges()
	if len(c.Queue) == 0 {
		if err := r.chooseChore(ctx, tx, quiet); err != nil {
			return nil, err
		}
	}
	r.status.Operation = ""
	if len(c.Queue) > 0 {
		r.status.Operation = c.Queue[0].Name()
	}
	r.status.Conditions = stamp(r.conditions(), c.Status.GetConditions(), p.now)
	c.Status = r.status
	return r, nil
}

// input is the planner's input for bringing fields to their values in want.
func (r *review) input(want *slipwayv1.ClusterSpec, fields field.Set) plan.Input {
	in := r.c.Input(want, fields, r.now)
	in.Versions = r.versions
	return in
}

// catchUp takes as applied the fields that a failed operation left open and
// that have come right since, as a pool does when GKE finds capacity for it.
func (r *review) catchUp() {
	c := r.c
	if unapplied := c.Unapplied(); len(unapplied) > 0 && r.op == nil {
		in := r.input(c.Resource.GetEffectiveSpec(), unapplied)
		if fresh := plan.Compute(in); fresh.Settling == "" {
			advance(c, in, fresh, nil)
		}
	}
	if len(c.Unapplied()) == 0 {
		c.LastFailure = ""
	}
}

// describe fills in the status from the fresh read.
func (r *review) describe() {
	c, s, live := r.c, r.status, r.c.Live.Cluster
	s.ObserveTime = timestamppb.New(r.now)
	s.GkeId, s.Endpoint, s.ControlPlaneVersion = live.GetId(), live.GetEndpoint(), live.GetCurrentMasterVersion()
	s.CaCertificate = live.GetMasterAuth().GetClusterCaCertificate()
	if live == nil {
		s.Observed, s.NodePools, s.Drift = nil, nil, nil
		return
	}
	s.Observed, s.NodePools = plan.Observe(c.Name, c.Live), plan.Pools(c.Live, c.Owned)
}

func (r *review) findDrift() {
	c, before := r.c, r.c.Status
	r.status.Drift = c.Drift(r.versions, r.now)
	for _, d := range r.status.GetDrift() {
		if !slices.ContainsFunc(before.GetDrift(), func(old *slipwayv1.Drift) bool { return proto.Equal(old, d) }) {
			r.note(slipwayv1.ClusterEvent_DRIFT_DETECTED, "%s is %s, not %s", d.GetField(), orUnset(d.GetActual()), orUnset(d.GetDesired()))
		}
	}
}

// alwaysWatched is the settings whose change from outside is noted even while
// an operation is writing, since they decide whether policies are enforced.
var alwaysWatched = field.Set{"spec.networking.dataplane", "spec.networking.networkPolicy"}

// watched returns the settings that cannot have been changed by our own writes.
func (r *review) watched() field.Set {
	if r.op == nil || !r.op.Started {
		return field.Set{field.Spec}
	}
	for _, step := range r.op.Metadata.GetSteps() {
		for _, change := range step.GetFields() {
			if alwaysWatched.Overlaps(field.Path(change.GetField())) {
				return nil
			}
		}
	}
	return alwaysWatched
}

// noteOutsideChanges notes those that drift does not cover.
func (r *review) noteOutsideChanges() {
	before, after := r.c.Status.GetObserved(), r.status.GetObserved()
	if before == nil || after == nil || !r.c.EverRan || proto.Equal(before, after) {
		return
	}
	was, is := field.FlattenSpec(before), field.FlattenSpec(after)
	managed := pathsOf(r.status.GetDrift()).Union(field.Leaves(r.c.Applied))
	var changes []string
	for _, path := range was.Diff(is).Within(r.watched()).Without(managed) {
		changes = append(changes, fmt.Sprintf("%s went from %s to %s", path, orUnset(was.Text(path)), orUnset(is.Text(path))))
	}
	if changes != nil {
		r.note(slipwayv1.ClusterEvent_CHANGED_OUTSIDE, "%s", strings.Join(changes, "; "))
	}
}

func (r *review) note(kind slipwayv1.ClusterEvent_Type, format string, args ...any) {
	r.events = append(r.events, store.Event{Type: kind, Actor: store.SystemActor, Message: fmt.Sprintf(format, args...)})
}

// lookAgain brings the due time forward to t.
func (r *review) lookAgain(t time.Time) {
	if r.due.IsZero() || t.Before(r.due) {
		r.due = t
	}
}

func orUnset(value string) string { return cmp.Or(value, "unset") }
