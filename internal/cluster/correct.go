package cluster

import (
	"errors"
	"fmt"
	"slices"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

const (
	// A field that was corrected maxFlips times within flipWindow is being
	// fought over with another tool, and is left alone until that has passed.
	maxFlips   = 3
	flipWindow = time.Hour
	// FleetWindow is the time over which the fleet's corrections are counted.
	FleetWindow = 10 * time.Minute
)

// correct starts the repair of the drift that may be repaired.
func (v *review) correct() {
	r, drift := v.r, v.drift
	if r.Live.Cluster.GetResourceLabels()[settings.OwnerLabel] == "" && !r.awaitedAhead(nil).Overlaps(OwnerLabelPath) {
		drift = append(slices.Clip(drift), plan.Difference{Drift: &slipwayv1.Drift{Field: string(OwnerLabelPath)}})
	}
	r.Corrections = recentCorrections(r.Corrections, driftedFields(drift), v.now)
	if len(drift) == 0 {
		return
	}
	fields, repair := v.planRepair(v.correctable(drift))
	if len(repair.Steps) == 0 {
		return
	}
	if begun := v.reading.FleetCorrections; begun > 0 {
		v.leaveDriftForNow("FleetLimit", fmt.Sprintf("%d clusters were corrected in the last %v, which is the limit. This one waits its turn.", begun, FleetWindow))
		return
	}
	for _, path := range fields {
		r.Corrections[path] = Correction{Times: append(r.Corrections[path].Times, v.now)}
	}
	v.queue(slipwayv1.OperationMetadata_CORRECT, fields, repair, "repair "+fields.Summary())
}

// recentCorrections forgets what no longer matters: old repairs, and the
// failure of one whose field has come right.
func recentCorrections(all map[field.Path]Correction, drifted field.Set, now time.Time) map[field.Path]Correction {
	recent, stillDrifted := map[field.Path]Correction{}, drifted.Index()
	for path, c := range all {
		c.Times = slices.DeleteFunc(slices.Clone(c.Times), func(t time.Time) bool { return now.Sub(t) > flipWindow })
		c.Failed = c.Failed && stillDrifted.Covers(path)
		if c.Failed || len(c.Times) > 0 {
			recent[path] = c
		}
	}
	return recent
}

// maxRepairImpact returns what the drift policy consents to.
func (r *Record) maxRepairImpact() slipwayv1.Plan_Impact {
	if r.Resource.GetDriftPolicy() == slipwayv1.Cluster_ENFORCE {
		return slipwayv1.Plan_RECREATE_NODES
	}
	return slipwayv1.Plan_IN_PLACE
}

// Repair returns the most that the drift policy lets Slipway do about the drift in the last read.
func (r *Record) Repair(now time.Time) plan.Plan {
	if r.Resource.GetDriftPolicy() == slipwayv1.Cluster_REPORT || r.Live.Cluster == nil {
		return plan.Plan{}
	}
	drift := slices.DeleteFunc(r.Drift(nil, now), func(d plan.Difference) bool { return d.Obstacle != "" || d.Impact > r.maxRepairImpact() })
	if len(drift) == 0 {
		return plan.Plan{}
	}
	return settings.All.Plan(r.Input(r.Applied, driftedFields(drift), now))
}

// correctable returns the differences that are to be repaired, and notes why another is not.
func (v *review) correctable(drift []plan.Difference) (chosen []plan.Difference) {
	r := v.r
	unapplied := r.Unapplied().Index()
	for _, d := range drift {
		switch path := field.Path(d.GetField()); {
		case r.Corrections[path].Failed:
			v.leaveDrift("CorrectionFailed", fmt.Sprintf("The repair of %s did not succeed. See its operation, then reconcile.", path))
		case len(r.Corrections[path].Times) >= maxFlips:
			v.leaveDriftForNow("Flapping", fmt.Sprintf("%s keeps being changed back. Stop whatever does that, then reconcile.", path))
		case path == OwnerLabelPath: // put back whatever the policy
			chosen = append(chosen, d)
		case r.Resource.GetDriftPolicy() == slipwayv1.Cluster_REPORT:
			v.leaveDrift("Reported", "The drift policy is REPORT. Reconcile to repair it.")
		case unapplied.Overlaps(path):
			v.leaveDrift("Unapplied", fmt.Sprintf("A change to %s was left unfinished. Reconcile to try it again.", path))
		case d.Obstacle != "" && d.Impact != slipwayv1.Plan_REPLACE_CLUSTER:
			v.leaveDrift("NotRepairable", fmt.Sprintf("%s cannot be repaired: %s.", path, d.Obstacle))
		case d.Impact > r.maxRepairImpact():
			v.leaveDrift("NeedsConsent", fmt.Sprintf("Repairing %s is more than the drift policy allows. Reconcile with maxImpact=%s.", path, d.Impact))
		default:
			chosen = append(chosen, d)
		}
	}
	return chosen
}

// planRepair plans for all the differences at once. If that plan may not run, as in a
// freeze, it tries once more without the fields at fault, so that those do not
// keep the others drifted.
func (v *review) planRepair(drift []plan.Difference) (field.Set, plan.Plan) {
	for range 2 {
		fields := driftedFields(drift).Union(nil)
		if len(fields) == 0 {
			break
		}
		repair := settings.All.Plan(v.input(v.r.Applied, fields))
		refusal, refused := errors.AsType[*fault.Error](repair.Check(plan.Consent{MaxImpact: v.r.maxRepairImpact(), Protected: true}))
		if !refused {
			return fields, repair
		}
		atFault := v.noteRefusal(refusal, repair).Index()
		drift = slices.DeleteFunc(drift, func(d plan.Difference) bool { return atFault.Overlaps(field.Path(d.GetField())) })
	}
	return nil, plan.Plan{}
}

// noteRefusal notes why a repair may not run, and returns the fields at fault.
func (v *review) noteRefusal(refusal *fault.Error, repair plan.Plan) (atFault field.Set) {
	if fault.ReasonOf(refusal) == fault.Frozen {
		atFault = changedFields(slices.DeleteFunc(slices.Clone(repair.Steps), func(s plan.Step) bool { return s.Impact <= slipwayv1.Plan_IN_PLACE })...)
		v.leaveDriftForNow("Frozen", fmt.Sprintf("Repairing %s must wait for a maintenance exclusion to end.", atFault.Summary()))
		return atFault
	}
	v.leaveDrift("NotRepairable", refusal.Error())
	for _, violation := range refusal.Violations {
		atFault = append(atFault, violation.Field)
	}
	return atFault
}

// leaveDrift notes the first reason why drift stays.
func (v *review) leaveDrift(reason, message string) {
	if v.unrepaired == nil {
		v.unrepaired = &slipwayv1.Condition{Reason: reason, Message: message}
	}
}

// leaveDriftForNow is leaveDrift for a reason that passes by itself.
func (v *review) leaveDriftForNow(reason, message string) {
	v.leaveDrift(reason, message)
	v.lookAgain(v.now.Add(v.config.SweepInterval))
}
