package cluster

import (
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/inspect"
	"github.com/slipway/slipway/internal/inspect/breaks"
	"github.com/slipway/slipway/internal/plan"
)

// Inspect asks what a change would break inside a cluster of ours. Its answer is an Inspected.
type Inspect struct {
	// ClusterID is GKE's. No other cluster is read.
	ClusterID string
	Change    inspect.Change

	// For which operation and which of its plans it was asked.
	operationID, planDigest string
}

// Inspected is what was found.
type Inspected struct {
	Inspect
	Findings   []*slipwayv1.Finding
	Inspection *slipwayv1.Inspection
	// TryAgain is whether it failed before it asked the cluster anything, as when this process has too many under way.
	TryAgain bool
}

func (Inspect) effect()   {}
func (Inspected) answer() {}

// An InspectedPlan says which plan the findings in an operation's metadata are for.
type InspectedPlan struct {
	Digest string    `json:"digest"`
	At     time.Time `json:"at"`
}

// maxInspectionAge is how long before the first write the cluster may have been inspected.
const maxInspectionAge = 5 * time.Minute

// InspectionOff is that of a cluster whose project has not opted in.
func InspectionOff(project string) *slipwayv1.Inspection {
	return &slipwayv1.Inspection{State: slipwayv1.Inspection_OFF, Message: "the configuration does not have `inspect: true` for the project " + project}
}

// InspectAsItIs returns the question of what is amiss in the cluster that a reading shows, if that is ours.
func (r *Record) InspectAsItIs(reading Reading) (Inspect, error) {
	now, err := r.Observed(reading)
	if err != nil {
		return Inspect{}, err
	}
	if err := now.CheckOwnership(); err != nil {
		return Inspect{}, err
	}
	if now.Live.Cluster == nil {
		return Inspect{}, fault.New(fault.WrongState, "name", "GKE does not show the cluster, so there is nothing to inspect; its conditions say why")
	}
	return Inspect{ClusterID: now.Live.Cluster.GetId(), Change: inspect.AsItIs(now.Live)}, nil
}

// sendIfSafe is send, but before the first write it has the cluster inspected, and may end the operation for what that finds.
func (a *advance) sendIfSafe(in plan.Input, fresh plan.Plan, step plan.Step) {
	op, live := a.op, a.r.Live.Cluster
	if op.Started() || op.DropsRecord() || op.Metadata.GetActor() == SystemActor || live == nil || !a.config.Inspects(a.r.Name.Project) {
		a.send(in, step)
		return
	}
	change, digest := inspect.Of(in, fresh, live), fresh.Proto().GetDigest()
	switch last := op.Inspected; {
	case len(change.Kinds()) == 0:
		a.send(in, step)
	case last.Digest != digest || a.now.Sub(last.At) > maxInspectionAge:
		a.Effect = Inspect{ClusterID: live.GetId(), Change: change, operationID: op.ID, planDigest: digest}
	default:
		if err := op.checkFindings(); err != nil {
			a.endVerified(in, fresh, err)
			return
		}
		a.send(in, step)
	}
}

// onInspected ends the pass, since the read that led here is old by now. The next one plans again, and acts on the findings.
func (a *advance) onInspected(said Inspected) {
	switch op := a.op; {
	case said.operationID != a.operationID():
	case said.TryAgain:
		a.retry("its turn to have the cluster inspected")
	default:
		op.Inspected, op.Metadata.Findings, op.Metadata.Inspection = InspectedPlan{said.planDigest, a.now}, said.Findings, said.Inspection
	}
}

// checkFindings returns what stops an operation whose cluster has been inspected, if anything.
func (o *Operation) checkFindings() error {
	m := o.Metadata
	var problems fault.List
	if len(m.GetHold().GetApprovals()) > 0 {
		for _, f := range breaks.New(m.GetPlan().GetFindings(), m.GetFindings()) {
			problems.Addf(fault.PlanChanged, "", "this was not found when the change was approved, so review a new plan and send the request again: %s", f.GetMessage())
		}
	}
	if len(problems) > 0 || o.AcceptFindings {
		return problems.Err()
	}
	if m.GetInspection().GetState() == slipwayv1.Inspection_FAILED {
		problems.Addf(fault.WorkloadsAtRisk, "", "the cluster could not be inspected: %s", m.GetInspection().GetMessage())
	}
	for _, f := range breaks.Among(m.GetFindings()) {
		problems.Addf(fault.WorkloadsAtRisk, "", "%s", f.GetMessage())
	}
	if len(problems) > 0 {
		advice := "mend that and send the request again, or set this to go ahead all the same"
		if o.Rollout() != "" {
			advice = "mend that and resume the rollout, skip this cluster, or start another rollout with this set"
		}
		problems.Addf(fault.WorkloadsAtRisk, "acceptFindings", "nothing was written to GKE; %s", advice)
	}
	return problems.Err()
}
