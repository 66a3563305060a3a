package admission

import (
	"slices"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/inspect"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

// Inspects reports whether the objects inside a project's clusters are read.
func (c *Config) Inspects(project string) bool { return c.InspectAll || c.Inspected[project] }

// A subject is what an inspection of the decided change would be about.
type subject struct {
	// record has the cluster as it was read last.
	record   *cluster.Record
	input    plan.Input
	forecast plan.Plan
}

// toInspect returns what the decided change does to the cluster. It is empty if there is none yet.
func (d *decider) toInspect() (cluster.Inspect, error) {
	r, in, forecast := d.subject.record, d.subject.input, d.subject.forecast
	if d.raisesDriftPolicy() { // the repairs that it allows are never stopped, so this is the time to say what they break
		_, after, err := d.recordsToJudge()
		if err != nil {
			return cluster.Inspect{}, err
		}
		if r == nil {
			r, in = after, after.Input(after.Applied, nil, d.now)
		}
		forecast.Steps = slices.Concat(forecast.Steps, after.Repair(d.now).Steps)
	}
	if r == nil || r.Live.Cluster == nil {
		return cluster.Inspect{}, nil
	}
	ask := cluster.Inspect{ClusterID: r.Live.Cluster.GetId()}
	switch {
	case d.is(changev1.Change_DELETE):
		ask.Change = inspect.Deleting(r.Live)
	case in.Live.Projected(): // it is past the queue already
		ask.Change = inspect.Of(in, forecast, r.Live.Cluster)
	default:
		ask.Change = inspect.Of(in, forecast, r.Live.Cluster, d.stepsAhead(r)...)
	}
	return ask, nil
}

// stepsAhead returns what the operations ahead of the decided one have yet to write.
func (d *decider) stepsAhead(r *cluster.Record) []plan.Step {
	if d.before == nil || len(d.before.Queue) == 0 {
		return nil
	}
	var queued field.Set
	for _, op := range d.before.Queue {
		queued = queued.Union(op.Fields)
	}
	in := r.Input(d.before.Resource.GetEffectiveSpec(), queued, d.now)
	in.Versions, in.AllowPreview, in.AllowPolicyGap = d.subject.input.Versions, true, true
	return settings.All.Plan(in).Steps
}

// addFindings puts into a plan what the decided change would break inside the cluster. That is done
// for people who read the plan: for any other change it is enough that the worker will look.
func (d *decider) addFindings(shown *slipwayv1.Plan) error {
	if !d.config.Inspects(d.name.Project) {
		shown.Inspection = cluster.InspectionOff(d.name.Project)
		return nil
	}
	ask, err := d.toInspect()
	if err != nil {
		return err
	}
	switch found := d.facts.Inspected; {
	case len(ask.Change.Kinds()) == 0:
		shown.Inspection = &slipwayv1.Inspection{State: slipwayv1.Inspection_DONE, Message: "no rule concerns this change, so nothing was read"}
	case found == nil:
		return &Need{Inspect: &ask}
	default:
		shown.Findings, shown.Inspection = found.Findings, found.Inspection
	}
	return nil
}
