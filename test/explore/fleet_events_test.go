package explore

import (
	"fmt"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	v1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/rollout"
	"github.com/slipway/slipway/tools/inmemory"
)

var creator = admission.Actor{Name: "someone", Anonymous: true}

var fleetEvents = []event[fleet]{
	{8, (*fleet).startRollout},
	{5, func(f *fleet, d *dice) { f.control(d, (*fleet).pause) }},
	{10, func(f *fleet, d *dice) {
		f.control(d, func(f *fleet, b *book) { f.resume(b, d.oneIn(4), oneOf(d, "", "", "", "", "a", "c")) })
	}},
	{1, func(f *fleet, d *dice) { f.control(d, (*fleet).cancel) }},
	{5, func(f *fleet, d *dice) { f.control(d, (*fleet).advance) }},
	{5, func(f *fleet, d *dice) { f.control(d, (*fleet).approve) }},
	{2, func(f *fleet, d *dice) { f.control(d, (*fleet).revert) }},
	{4, (*fleet).answerOperation},
	{7, (*fleet).askOfCluster},
	{7, (*fleet).changeOutside},
	{3, (*fleet).breakInSoak},
	{6, (*fleet).addFault},
	{6, (*fleet).lose},
	{3, (*fleet).thaw},
}

// begin makes the clusters, of which c and d are in production, and starts a rollout.
func (f *fleet) begin(d *dice) {
	for _, s := range f.Clusters {
		f.create(s)
	}
	f.run(10*time.Second, never)
	if d.oneIn(2) {
		f.Config.Approvals = []admission.ApprovalRule{guardEnv("prod")}
		f.tell("disrupting or destroying c or d takes approval")
	}
	f.startRollout(d)
}

func (f *fleet) create(s *inmemory.Slipway) {
	env, window := "dev", "11:00" // open for the first three hours
	if s.Name.Cluster >= "c" {
		env = "prod"
	}
	if s.Name.Cluster == "b" || s.Name.Cluster == "d" {
		window = closedWindow
	}
	f.ask(s, "create", &changev1.Change{Verb: changev1.Change_CREATE, Patch: &v1.Cluster{DeletionProtection: new(false), Spec: &v1.ClusterSpec{
		Labels: map[string]string{"env": env}, Maintenance: &v1.Maintenance{DailyStartTime: window},
		NodePools: []*v1.NodePool{{Name: "a", MachineType: "e2-small", NodeCount: new(int32(1))}},
	}}})
}

func (f *fleet) ask(s *inmemory.Slipway, what string, change *changev1.Change) {
	_, err := s.Submit(f.ctx, change)
	f.tell("%s: %s%s", s.Name.Cluster, what, refusal(err))
}

func refusal(err error) string {
	if err == nil {
		return ""
	}
	return "; refused " + string(fault.ReasonOf(err))
}

func (f *fleet) startRollout(d *dice) {
	id := fmt.Sprint("r", len(f.Rollouts)+1)
	if len(f.Rollouts) >= 3 {
		return
	}
	sent := &v1.Rollout{MaxImpact: v1.Plan_RECREATE_NODES, Change: &v1.RolloutChange{Spec: &v1.ClusterSpec{Labels: map[string]string{id: "here"}}}}
	if !d.oneIn(3) {
		sent.Change.Spec.NodePools = []*v1.NodePool{{Name: "a", MachineType: oneOf(d, "e2-medium", "e2-standard-2")}}
	}
	sent.MaxFailures = oneOf[int32](d, 0, 0, 1)
	for _, count := range oneOf(d, []*int32{nil}, []*int32{new(int32(2)), nil}, []*int32{new(int32(1)), new(int32(2)), nil}) {
		sent.Waves = append(sent.Waves, &v1.Wave{
			Count: count, MaxParallel: oneOf[int32](d, 2, 1, 3), Soak: durationpb.New(oneOf(d, 0, 10*time.Minute)), Gate: d.oneIn(4), InWindow: d.oneIn(4),
		})
	}
	asked, err := rollout.Check(sent)
	var candidates []*rollout.Candidate
	for _, s := range f.Clusters {
		if s.Record != nil {
			candidates = append(candidates, &rollout.Candidate{Target: &rollout.Target{ClusterUID: s.Record.UID(), Cluster: s.Name.String()}, Matches: []bool{true, true, true}})
		}
	}
	if err != nil || len(candidates) == 0 {
		return
	}
	f.store(rollout.New(id, "rollouts/"+id, asked, candidates, creator, f.Config, time.Now()), "start "+strings.Join(strings.Fields(sent.String()), " "))
}

func (f *fleet) store(draft *rollout.Draft, what string) (stored bool) {
	r, err := f.Create(f.ctx, draft)
	if f.tell("%s: %s%s", draft.Name(), what, refusal(err)); err == nil {
		f.open(r)
	}
	return err == nil
}

// control does something to one of the rollouts, mostly to the latest.
func (f *fleet) control(d *dice, do func(*fleet, *book)) {
	if len(f.books) > 0 {
		do(f, oneOf(d, append([]*book{f.books[len(f.books)-1]}, f.books...)...))
	}
}

func (f *fleet) did(b *book, what string, control func(*rollout.Rollout, []*rollout.Target) error) bool {
	err := b.stored.Control(control)
	f.tell("%s: %s%s", b.name, what, refusal(err))
	return err == nil
}

func (f *fleet) pause(b *book) {
	if f.did(b, "pause", func(r *rollout.Rollout, _ []*rollout.Target) error { return r.Pause("someone", "", time.Now()) }) {
		b.paused = true
	}
}

func (f *fleet) cancel(b *book) {
	if f.did(b, "cancel", func(r *rollout.Rollout, _ []*rollout.Target) error { return r.Cancel("someone", time.Now()) }) {
		b.cancelled = true
	}
}

func (f *fleet) resume(b *book, skipFailed bool, skip string) {
	request := &v1.ResumeRolloutRequest{SkipFailed: skipFailed, Skip: strings.Fields(skip)}
	if f.did(b, "resume "+request.String(), func(r *rollout.Rollout, targets []*rollout.Target) error {
		return r.Resume("someone", request, targets)
	}) {
		b.noteResume(skipFailed, skip)
	}
}

func (f *fleet) advance(b *book) {
	if f.did(b, "advance", func(r *rollout.Rollout, _ []*rollout.Target) error { return r.Advance("someone", "") }) {
		b.advances++
	}
}

func (f *fleet) approve(b *book) {
	if f.did(b, "approve", func(r *rollout.Rollout, _ []*rollout.Target) error {
		return r.Approve(approver, "", f.Config, time.Now())
	}) {
		b.approved = true
	}
}

func (f *fleet) revert(b *book) {
	id := fmt.Sprint("r", len(f.Rollouts)+1)
	changed := slices.DeleteFunc(slices.Clone(b.stored.Targets), func(t *rollout.Target) bool { return t.Undo == nil })
	draft, err := b.stored.Revert(id, "rollouts/"+id, &v1.RevertRolloutRequest{MaxImpact: v1.Plan_RECREATE_NODES}, changed, creator, time.Now())
	if err == nil && len(f.Rollouts) < 4 && f.store(draft, "revert "+b.name) {
		b.cancelled = f.did(b, "cancel", func(r *rollout.Rollout, _ []*rollout.Target) error {
			r.CancelFor("someone", "reverted", time.Now())
			return nil
		})
	}
}

// answerOperation approves, rejects or cancels one operation by itself.
func (f *fleet) answerOperation(d *dice) {
	s := oneOf(d, f.Clusters...)
	open := slices.Clone(s.Held)
	if s.Record != nil {
		open = append(open, s.Record.Queue...)
	}
	if len(open) > 0 {
		f.answer(s, oneOf(d, open...).ID, oneOf(d, changev1.Change_APPROVE, changev1.Change_APPROVE, changev1.Change_REJECT, changev1.Change_CANCEL))
	}
}

func (f *fleet) answer(s *inmemory.Slipway, id string, verb changev1.Change_Verb) {
	actor := approver
	if verb == changev1.Change_CANCEL {
		actor = creator
	}
	_, err := s.SubmitAs(f.ctx, &changev1.Change{Verb: verb, OperationId: id}, actor)
	if f.tell("%s %s%s", verb, id, refusal(err)); err == nil && verb == changev1.Change_APPROVE {
		f.approvedAlone = append(f.approvedAlone, id)
	}
}

func (f *fleet) askOfCluster(d *dice) {
	switch s := oneOf(d, f.Clusters...); {
	case s.Record == nil:
		f.create(s)
	case d.oneIn(5):
		f.ask(s, "delete", &changev1.Change{Verb: changev1.Change_DELETE})
	case d.oneIn(2):
		f.ask(s, "change a label", &changev1.Change{Verb: changev1.Change_UPDATE, Patch: &v1.Cluster{Spec: &v1.ClusterSpec{Labels: map[string]string{"own": oneOf(d, "x", "y")}}}})
	case s.Record.Pause(time.Now()) == nil:
		f.ask(s, "pause for an hour", &changev1.Change{Verb: changev1.Change_PAUSE})
	default:
		f.ask(s, "resume", &changev1.Change{Verb: changev1.Change_RESUME})
	}
}

func (f *fleet) changeOutside(d *dice) {
	s := oneOf(d, f.Clusters...)
	c := f.sim.Cluster(s.Name.String())
	switch {
	case c.GetStatus() == pb.Cluster_ERROR:
		f.setHealth(s, pb.Cluster_RUNNING)
	case c.GetStatus() != pb.Cluster_RUNNING:
	case d.oneIn(3):
		f.tell("%s: a freeze of an hour begins", s.Name.Cluster)
		c.MaintenancePolicy.Window.MaintenanceExclusions = map[string]*pb.TimeWindow{"sale": {
			StartTime: timestamppb.New(time.Now().Add(-time.Minute)), EndTime: timestamppb.New(time.Now().Add(time.Hour)),
		}}
		if err := f.sim.PutCluster(s.Name.String(), c); err != nil {
			panic(err)
		}
	case d.oneIn(2):
		if _, err := f.sim.StartOperation(gkesim.OwnOperation{Cluster: s.Name.String(), Duration: 3 * time.Minute}); err == nil {
			f.tell("%s: GKE works on it by itself for 3m", s.Name.Cluster)
		}
	default:
		f.setHealth(s, pb.Cluster_ERROR)
	}
	if d.oneIn(2) {
		f.tell("a sweep")
		f.sweepAt = time.Now()
	}
}

// breakInSoak breaks a cluster that is soaking, which chance alone seldom does.
func (f *fleet) breakInSoak(*dice) {
	for _, r := range f.Rollouts {
		if i := slices.IndexFunc(r.Targets, func(t *rollout.Target) bool { return t.State == rollout.Soaking }); i >= 0 {
			if s := f.Cluster(r.Targets[i].Cluster); f.sim.Cluster(s.Name.String()).GetStatus() == pb.Cluster_RUNNING {
				f.setHealth(s, pb.Cluster_ERROR)
			}
			return
		}
	}
}

func (f *fleet) setHealth(s *inmemory.Slipway, status pb.Cluster_Status) {
	c := f.sim.Cluster(s.Name.String())
	if c.Status = status; f.sim.PutCluster(s.Name.String(), c) == nil {
		f.tell("%s: its status becomes %s", s.Name.Cluster, status)
		f.noteHealth(s.Name.Cluster, status == pb.Cluster_RUNNING)
	}
}

func (f *fleet) addFault(d *dice) {
	fault := oneOf(d,
		gkesim.Fault{Method: "SetLabels", Effect: gkesim.EffectFailOperation, Times: 1},
		gkesim.Fault{Method: "UpdateNodePool", Effect: gkesim.EffectFailOperation, Times: 1},
		gkesim.Fault{Method: "SetLabels", Effect: gkesim.EffectError, Code: codes.InvalidArgument, Times: 1},
		gkesim.Fault{Method: "SetLabels", Effect: gkesim.EffectError, Code: codes.ResourceExhausted, Times: 3},
		gkesim.Fault{Method: "UpdateNodePool", Effect: gkesim.EffectLoseReply, Times: 1},
		gkesim.Fault{Method: "GetCluster", Effect: gkesim.EffectError, Times: 4},
	)
	if err := f.sim.AddFault(fault); err != nil {
		panic(err)
	}
	f.tell("%s will meet %s %v, %d times", fault.Method, fault.Effect, fault.Code, fault.Times)
}
