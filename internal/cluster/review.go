package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// maxNotedFields is how many fields the events of one read name.
const maxNotedFields = 100

// A review is the look at the whole cluster that ends each call of Advance: what
// its status is, what changed from outside, and what to do about that unasked.
type review struct {
	*advance
	status *slipwayv1.ClusterStatus
	// drift is what the fresh read shows, if it can be judged.
	drift []plan.Difference
	// unrepaired says why drift stays; it is nil if there is none.
	unrepaired *slipwayv1.Condition
}

func (a *advance) review() {
	r := a.r
	if _, writes := a.Effect.(Write); a.Effect != nil && !writes && a.reading == nil {
		return // nothing is new, and the pass goes on
	}
	v, current := &review{advance: a, status: field.ShallowCopy(r.Status)}, r.Current()
	// While an operation writes, the cluster is neither as it was nor as it will be.
	canJudgeDrift := a.reading != nil && a.reading.Known == nil && Runs(r.Live.Cluster) && (current == nil || !current.Started())
	if canJudgeDrift && current == nil {
		v.catchUp()
	}
	if a.reading != nil {
		v.describe()
		if canJudgeDrift {
			v.findDrift()
		}
		v.noteOutsideChanges()
	}
	if current == nil {
		v.startOwnWork(canJudgeDrift)
	}
	v.describeQueue()
	v.status.Conditions = stamp(v.conditions(), r.Status.GetConditions(), a.now)
	if a.reading != nil || !proto.Equal(v.status, r.Status) {
		r.Status = v.status
	}
	for _, op := range a.Ended {
		if op.Error == nil {
			op.Response = r.Proto(a.now)
		}
	}
}

// describeQueue says which operation is under way and what the others wait for,
// and when the first of them has something to do.
func (v *review) describeQueue() {
	r, current := v.r, v.r.Current()
	v.status.Operation = ""
	if len(r.Queue) > 0 {
		v.status.Operation = cmp.Or(current, r.Queue[0]).Name()
	}
	if current != nil {
		v.Due = v.dueTime(current)
	}
	for _, op := range r.Queue {
		switch {
		case op.Phase == Queued && op == current && len(op.Awaits) == 0:
			op.Metadata.WaitingFor = ""
		case op.Phase == Queued && len(op.Awaits) == 0:
			op.WaitBehind(current)
		case op.Phase == Aside && current == nil && !op.Resume.IsZero() && r.Pause(v.now) == nil:
			v.lookAgain(op.Resume)
		}
	}
}

// input is the planner's input for bringing fields to their values in want.
func (v *review) input(want *slipwayv1.ClusterSpec, fields field.Set) plan.Input {
	in := v.r.Input(want, fields, v.now)
	in.Versions = v.reading.Versions
	return in
}

// catchUp takes as applied the fields that a failed operation left open and
// that have come right since, as a pool does when GKE finds capacity for it.
func (v *review) catchUp() {
	r := v.r
	// An operation's own read has just been planned on, and may lack what other fields need.
	if unapplied := r.Unapplied().Without(r.awaitedAhead(nil)); len(unapplied) > 0 && v.op == nil {
		in := v.input(r.Resource.GetEffectiveSpec(), unapplied)
		v.takeAsApplied(in, settings.All.Plan(in), nil)
	}
	if len(r.Unapplied()) == 0 {
		r.LastFailure = ""
	}
}

// describe fills in the status from the fresh read.
func (v *review) describe() {
	r, s, live := v.r, v.status, v.r.Live.Cluster
	s.ObserveTime = timestamppb.New(v.reading.at)
	s.GkeId, s.Endpoint, s.ControlPlaneVersion = live.GetId(), live.GetEndpoint(), live.GetCurrentMasterVersion()
	s.CaCertificate = live.GetMasterAuth().GetClusterCaCertificate()
	s.DnsName = ""
	// GKE gives every cluster a name, but answers there only if it is opened.
	if dns := live.GetControlPlaneEndpointsConfig().GetDnsEndpointConfig(); dns.GetAllowExternalTraffic() {
		s.DnsName = dns.GetEndpoint()
	}
	if live == nil {
		s.Observed, s.NodePools, s.Drift, s.NodeVersion = nil, nil, nil, ""
		return
	}
	s.Observed, s.NodePools = settings.All.Observe(r.Live), plan.Pools(r.Live, r.Owned)
	s.NodeVersion = spec.OldestVersion(live.GetNodePools()) // Autopilot's too, which the status does not list
}

func (v *review) findDrift() {
	if r := v.r; len(r.Unchecked) > 0 { // one that has come right, or has left the spec, is like any other from now on
		r.Unchecked = r.Unchecked.Within(settings.Unchecked(r.Name, r.Applied, r.Live))
	}
	awaited, known := v.r.awaitedAhead(nil).Index(), map[[3]string]bool{}
	v.drift = slices.DeleteFunc(v.r.Drift(v.reading.Versions, v.now), func(d plan.Difference) bool {
		return awaited.Overlaps(field.Path(d.GetField())) // GKE has done what an operation waits for
	})
	for _, d := range v.status.GetDrift() {
		known[[3]string{d.GetField(), d.GetDesired(), d.GetActual()}] = true
	}
	v.status.Drift = ShowDrift(v.drift)
	var (
		news   []string
		fields field.Set
	)
	for _, d := range v.drift {
		if !known[[3]string{d.GetField(), d.GetDesired(), d.GetActual()}] {
			news = append(news, fmt.Sprintf("%s is %s, not %s", d.GetField(), orUnset(d.GetActual()), orUnset(d.GetDesired())))
			fields = append(fields, field.Path(d.GetField()))
		}
	}
	for i, message := range capMessages(news) {
		about := fields[i : i+1]
		if i == maxNotedFields { // this one stands for the rest
			about = fields[i:]
		}
		v.note(slipwayv1.ClusterEvent_DRIFT_DETECTED, message, about...)
	}
}

func capMessages(messages []string) []string {
	if more := len(messages) - maxNotedFields; more > 0 {
		return append(messages[:maxNotedFields], fmt.Sprintf("and %d more fields", more))
	}
	return messages
}

// alwaysWatched is the settings whose change from outside is noted even while
// an operation is writing, since they decide whether policies are enforced.
var alwaysWatched = settings.Enforcement()

// unexplained returns those of the changed fields that our own writes cannot have changed.
func (v *review) unexplained(changed field.Set) field.Set {
	ours := v.r.awaitedAhead(nil)
	if v.op != nil && v.op.Progress > NothingWritten {
		changed = changed.Within(alwaysWatched)
		ours = append(ours, v.op.steppedFields()...)
	}
	if len(alwaysWatched.Within(ours)) > 0 { // a change of either brings one of the other
		ours = append(ours, alwaysWatched...)
	}
	return changed.Without(ours)
}

// noteOutsideChanges notes those that drift does not cover.
func (v *review) noteOutsideChanges() {
	before, after := v.r.Status.GetObserved(), v.status.GetObserved()
	if before == nil || after == nil || !v.r.Phase.HasRun() || proto.Equal(before, after) {
		return
	}
	// The stored status may be from a version that read fewer fields, so look at the old read afresh.
	before = cmp.Or(settings.All.Observe(v.lastRead), before)
	changed := v.unexplained(field.Diff(before, after))
	if len(changed) == 0 {
		return
	}
	managed := field.Leaves(v.r.Applied)
	for _, d := range v.status.GetDrift() {
		managed = append(managed, field.Path(d.GetField()))
	}
	was, is := field.FlattenSpec(before), field.FlattenSpec(after)
	var changes []string
	changed = changed.Without(managed)
	for _, path := range changed {
		changes = append(changes, fmt.Sprintf("%s went from %s to %s", path, orUnset(was.Text(path)), orUnset(is.Text(path))))
	}
	if changes != nil {
		v.note(slipwayv1.ClusterEvent_CHANGED_OUTSIDE, strings.Join(capMessages(changes), "; "), changed...)
	}
}

func orUnset(value string) string { return cmp.Or(value, "unset") }
