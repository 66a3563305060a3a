package reconcile

import (
	"context"
	"fmt"
	"slices"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/store"
)

const (
	// A field that was corrected maxFlips times within flipWindow is being
	// fought over with another tool, and is left alone until that has passed.
	maxFlips   = 3
	flipWindow = time.Hour
	// fleetWindow is the time over which Options.MaxCorrections counts.
	fleetWindow = 10 * time.Minute
)

// correct starts the repair of the drift that may be repaired.
func (r *review) correct(ctx context.Context, tx *store.Tx) error {
	c, drifted := r.c, pathsOf(r.status.GetDrift())
	if c.Live.Cluster.GetResourceLabels()[plan.OwnerLabel] == "" {
		drifted = append(drifted, store.OwnerLabelPath)
	}
	c.Corrections = recentCorrections(c.Corrections, drifted, r.now)
	fields := slices.DeleteFunc(drifted, func(path field.Path) bool { return !r.mayCorrect(path) })
	if len(fields) == 0 {
		return nil
	}

	begun, err := tx.CorrectionsSince(ctx, r.now.Add(-fleetWindow))
	if err != nil {
		return err
	}
	if begun >= r.options.MaxCorrections {
		r.putOff("FleetLimit", fmt.Sprintf("%d clusters were corrected in the last %v, which is the limit. This one waits its turn.", begun, fleetWindow))
		return nil
	}
	for _, path := range fields {
		c.Corrections[path] = store.Correction{Times: append(c.Corrections[path].Times, r.now)}
	}
	r.unrepaired = nil
	r.begin(slipwayv1.OperationMetadata_CORRECT, fields, plan.Compute(r.input(c.Applied, fields)), "repair "+fields.String())
	return nil
}

// recentCorrections forgets what no longer matters: old repairs, and the
// failure of one whose field has come right.
func recentCorrections(all map[field.Path]store.Correction, drifted field.Set, now time.Time) map[field.Path]store.Correction {
	recent := map[field.Path]store.Correction{}
	for path, c := range all {
		c.Times = slices.DeleteFunc(slices.Clone(c.Times), func(t time.Time) bool { return now.Sub(t) > flipWindow })
		c.Failed = c.Failed && drifted.Covers(path)
		if c.Failed || len(c.Times) > 0 {
			recent[path] = c
		}
	}
	return recent
}

// mayCorrect reports whether a drifted field is to be repaired, and notes why not.
func (r *review) mayCorrect(path field.Path) bool {
	c, policy := r.c, r.c.Resource.GetDriftPolicy()
	switch past := c.Corrections[path]; {
	case past.Failed:
		r.leaveDrift("CorrectionFailed", fmt.Sprintf("The repair of %s did not succeed. See its operation, then reconcile.", path))
		return false
	case len(past.Times) >= maxFlips:
		r.putOff("Flapping", fmt.Sprintf("%s keeps being changed back. Stop whatever does that, then reconcile.", path))
		return false
	case path == store.OwnerLabelPath: // put back whatever the policy
		return true
	case policy == slipwayv1.Cluster_REPORT:
		r.leaveDrift("Reported", "The drift policy is REPORT. Reconcile to repair it.")
		return false
	case c.Unapplied().Overlaps(path):
		r.leaveDrift("Unapplied", fmt.Sprintf("A change to %s was left unfinished. Reconcile to try it again.", path))
		return false
	}

	consent := plan.Consent{MaxImpact: slipwayv1.Plan_IN_PLACE, Protected: true}
	if policy == slipwayv1.Cluster_ENFORCE {
		consent.MaxImpact = slipwayv1.Plan_RECREATE_NODES
	}
	repair := plan.Compute(r.input(c.Applied, field.Set{path}))
	switch err := repair.Check(consent); fault.ReasonOf(err) {
	case "":
		return len(repair.Steps) > 0
	case fault.Frozen:
		r.putOff("Frozen", fmt.Sprintf("Repairing %s must wait for a maintenance exclusion to end.", path))
	case fault.ImpactExceeded:
		r.leaveDrift("NeedsConsent", fmt.Sprintf("Repairing %s is more than the drift policy allows. Reconcile with maxImpact=%s.", path, repair.Impact()))
	default:
		r.leaveDrift("NotRepairable", err.Error())
	}
	return false
}

// leaveDrift notes the first reason why drift stays.
func (r *review) leaveDrift(reason, message string) {
	if r.unrepaired == nil {
		r.unrepaired = &slipwayv1.Condition{Reason: reason, Message: message}
	}
}

// putOff is leaveDrift for a reason that passes by itself.
func (r *review) putOff(reason, message string) {
	r.leaveDrift(reason, message)
	r.lookAgain(r.now.Add(r.options.SweepInterval))
}
