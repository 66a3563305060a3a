package explore

import (
	"fmt"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	v1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/admission/policy"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
)

var holdEvents = []event[world]{
	{8, (*world).addRule},
	{6, (*world).schedule},
	{14, (*world).answer},
}

var approver = admission.Actor{Name: "user:lead"}

// approvals is what the checker knows of approvals and of times.
type approvals struct {
	// guardedEnv is the value of the label env that the rule is about; "" while there is no rule.
	guardedEnv string
	held       map[string]*hold
	// looks counts the times that a worker has looked at a held operation.
	looks int
}

// A hold is a request that was held.
type hold struct {
	change *changev1.Change
	// uid is that of the record that it was sent to; "" if there was none.
	uid                     string
	needsApproval, approved bool
	shown                   *v1.Plan
}

func (w *world) addRule(d *dice) {
	if w.guardedEnv != "" {
		w.update(d)
		return
	}
	w.guardedEnv = oneOf(d, "dev", "dev", "prod")
	w.Config.Approvals = []admission.ApprovalRule{guardEnv(w.guardedEnv)}
	w.tell("disrupting or destroying a cluster with env=%s now takes approval", w.guardedEnv)
}

// guardEnv returns a rule about the clusters with a value of the label env.
func guardEnv(env string) admission.ApprovalRule {
	rule := &configv1.ApprovalRule{
		Name: "careful", Approvers: []string{approver.Name, "someone"},
		When: "has(cluster.spec.labels.env) && cluster.spec.labels.env == '" + env + "' && (request.impact != 'IN_PLACE' || request.destroys)",
	}
	when, err := policy.CompileCondition(rule.GetWhen())
	if err != nil {
		panic(err)
	}
	return admission.ApprovalRule{ApprovalRule: rule, When: when}
}

// schedule sends a request that asks to wait.
func (w *world) schedule(d *dice) {
	w.timing = &changev1.Change{InWindow: true}
	if delay := oneOf(d, 0, 0, 20*time.Second, 4*time.Minute, 3*time.Hour); delay > 0 {
		w.timing = &changev1.Change{NotBefore: timestamppb.New(time.Now().Add(delay))}
	}
	w.outageAtRelease = w.timing.GetInWindow() && d.oneIn(2)
	oneOf(d, (*world).update, (*world).update, (*world).update, (*world).reconcile, (*world).replace, (*world).changeRecord, (*world).delete)(w, d)
	w.timing = nil
}

// answer does something about a held operation.
func (w *world) answer(d *dice) {
	if len(w.Held) == 0 {
		return
	}
	switch op := oneOf(d, w.Held...); d.roll(8) {
	case 5:
		w.decideOn(op, changev1.Change_APPROVE, admission.Actor{Name: op.Metadata.GetActor(), Anonymous: true})
	case 6:
		w.decideOn(op, changev1.Change_REJECT, approver)
	case 7:
		w.decideOn(op, changev1.Change_CANCEL, admission.Actor{Name: "an admin", Anonymous: true})
	default:
		w.decideOn(op, changev1.Change_APPROVE, approver)
	}
}

func (w *world) decideOn(op *cluster.Operation, verb changev1.Change_Verb, actor admission.Actor) {
	before := w.Record
	decision, err := w.SubmitAs(w.ctx, &changev1.Change{Verb: verb, OperationId: op.ID}, actor)
	what := fmt.Sprint(actor.Name, ": ", verb, " ", op.ID)
	h := w.held[op.ID]
	switch {
	case err != nil:
		w.tell("%s; refused %s", what, fault.ReasonOf(err))
		if verb == changev1.Change_RELEASE {
			op.Hold.Due = time.Now().Add(time.Minute) // as when its lease is up
		}
		return
	case decision.HoldStep == admission.HoldIsReleased:
		w.tell("%s; accepted", what)
		w.moves = append(w.moves, "Held to "+string(decision.Operation.Phase))
		w.checkRelease(op.ID, h, before)
		w.noteRequest(h.change, before, decision)
		if w.outageAtRelease && w.worker == nil && w.late.at.IsZero() {
			w.tell("no worker runs for five hours")
			w.outageAtRelease = false
			time.Sleep(5 * time.Hour)
		}
		return
	case decision.HoldStep == admission.HoldEnds:
		w.tell("%s; it ends: %.110s", what, decision.Operation.Error.GetMessage())
		w.moves = append(w.moves, "Held to Ended")
	default:
		w.tell("%s; it waits for %s", what, decision.Operation.Metadata.GetWaitingFor())
		if decision.Operation.Metadata.GetHold().GetWaitingFor() == v1.Hold_APPROVAL {
			h.needsApproval, h.approved, h.shown = true, false, decision.Operation.Metadata.GetPlan()
		} else if verb == changev1.Change_APPROVE && actor.Name == approver.Name {
			h.approved = true
		}
	}
	if w.Record != before {
		w.fail("%s changes the record while it is held", op.ID)
	}
}

// releaseDue has a worker look at a held operation that is due, and reports whether there was one.
func (w *world) releaseDue() bool {
	op := w.NextHold()
	if op == nil || op.Hold.Due.After(time.Now()) {
		return false
	}
	if w.looks++; w.looks > 100+50*len(w.held) {
		w.fail("%s is looked at again and again", op.ID)
	}
	w.decideOn(op, changev1.Change_RELEASE, admission.Actor{Name: cluster.SystemActor})
	return true
}

// noteHold takes down a change that is held. before is the record that it met, or nil.
func (w *world) noteHold(change *changev1.Change, before *cluster.Record, decision admission.Decision) {
	h := &hold{change: proto.CloneOf(change), shown: decision.Plan, needsApproval: len(decision.Plan.GetApprovals()) > 0}
	if h.change.GetConsent() != nil {
		h.change.Consent.PlanDigest = ""
	}
	if before != nil {
		h.uid = before.UID()
	}
	if w.held[decision.Operation.ID] = h; w.Record != before {
		w.fail("%s changes the record while it is held", decision.Operation.ID)
	}
}

func (w *world) checkRelease(id string, h *hold, before *cluster.Record) {
	switch {
	case h.needsApproval && !h.approved:
		w.fail("%s is released without its approval", id)
	case time.Now().Before(h.change.GetNotBefore().AsTime()):
		w.fail("%s is released before its time", id)
	case before != nil && before.UID() != h.uid:
		w.fail("%s is released on a namesake of its cluster", id)
	}
}

// isApproved reports whether a second person has agreed to a request.
func (w *world) isApproved(id string) bool { return w.held[id] != nil && w.held[id].approved }

// isGuarded reports whether a record has the label that the rule is about.
func (w *world) isGuarded(r *cluster.Record) bool {
	return w.guardedEnv != "" && r != nil && r.Resource.GetSpec().GetLabels()["env"] == w.guardedEnv
}

// isLabelled reports whether a cluster in GKE has that label.
func (w *world) isLabelled(c *pb.Cluster) bool {
	return w.guardedEnv != "" && c.GetResourceLabels()["env"] == w.guardedEnv
}

// checkAcceptedAlone judges what a request that nobody approved has made of a guarded record.
func (w *world) checkAcceptedAlone(r *request, before *cluster.Record) {
	if !w.isGuarded(before) || w.isApproved(r.id) {
		return
	}
	switch was, is := before.Resource, w.Record.Resource; {
	case r.removes():
		w.fail("%s is to %s the cluster, without approval", r.id, r.verb)
	case !w.isGuarded(w.Record):
		w.fail("%s takes the cluster out of the rule's reach, without approval", r.id)
	case was.GetExpireTime() == nil && is.GetExpireTime() != nil:
		w.fail("%s sets a ttl, without approval", r.id)
	case was.GetDriftPolicy() != v1.Cluster_ENFORCE && is.GetDriftPolicy() == v1.Cluster_ENFORCE:
		w.fail("%s lets Slipway recreate nodes, without approval", r.id)
	}
}

// checkHeldWrite judges a write by the rule, and by what its request was held for.
func (w *world) checkHeldWrite(k *worker, r *request, impact v1.Plan_Impact, isFirst bool, before *pb.Cluster) {
	if r.plan == nil || r.verb == v1.OperationMetadata_DELETE || r.created == before.GetId() {
		return
	}
	guarded := k.guarded || w.isLabelled(before)
	// What was accepted and begun on a cluster that has come under the rule since may finish.
	isNews := isFirst && !r.begunUnguarded || impact > r.plan.GetImpact()
	switch h := w.held[r.id]; {
	case impact > v1.Plan_IN_PLACE && guarded && r.metTheRule && isNews && !w.isApproved(r.id):
		w.fail("%s has the impact %s, without approval", r.id, impact)
	case h != nil && impact > h.shown.GetImpact():
		w.fail("%s has the impact %s, and the plan that was held showed %s", r.id, impact, h.shown.GetImpact())
	}
}

// checkInWindow judges the time of a request's first attempt to write.
func (k *worker) checkInWindow(r *request) {
	start, err := time.Parse("15:04", k.shown(k.inGKE())["window"])
	inWindow := r.inWindow
	if r.inWindow = false; !inWindow || err != nil || !k.sawItAll() || !k.isOurs(k.inGKE()) || k.lagging {
		return
	}
	const day = 24 * time.Hour
	if sinceItOpened := (time.Since(noon) + 12*time.Hour - time.Duration(start.Hour())*time.Hour + day) % day; sinceItOpened >= 4*time.Hour || frozen(k.inGKE()) {
		k.fail("%s begins outside its window", r.id)
	}
}

// endHolds approves what waits for that, removes the rule, and checks that nothing stays held.
func (w *world) endHolds() {
	w.Config.Approvals, w.guardedEnv = nil, ""
	for end := time.Now().Add(5 * 24 * time.Hour); len(w.Held) > 0 && w.broken == ""; {
		if time.Now().After(end) {
			w.fail("%s stays held, for %s", w.Held[0].ID, w.Held[0].Metadata.GetWaitingFor())
		}
		for _, op := range w.Held {
			if op.Metadata.GetHold().GetWaitingFor() == v1.Hold_APPROVAL {
				w.decideOn(op, changev1.Change_APPROVE, approver)
			}
		}
		w.run(time.Hour, func() bool { return len(w.Held) == 0 })
	}
}
