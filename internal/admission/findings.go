package admission

import (
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/inspect"
)

// Inspects reports whether the objects inside a project's clusters are read.
func (c *Config) Inspects(project string) bool { return c.InspectAll || c.Inspected[project] }

// A subject is what an inspection of the decided change would be about.
type subject struct {
	// record has the cluster as it was read last.
	record *cluster.Record
	// change is put off, since most decisions are not inspected.
	change func() inspect.Change
}

// addFindings puts into a plan what the decided change would break inside the cluster. That is done
// for people who read the plan: for any other change it is enough that the worker will look.
func (d *decider) addFindings(plan *slipwayv1.Plan) error {
	if !d.config.Inspects(d.name.Project) {
		plan.Inspection = cluster.InspectionOff(d.name.Project)
		return nil
	}
	ask := cluster.Inspect{}
	if s := d.subject; s.record != nil && s.record.Live.Cluster != nil {
		ask = cluster.Inspect{Cluster: s.record.Live.Cluster, Change: s.change()}
	}
	switch found := d.facts.Inspected; {
	case ask.Cluster == nil || len(ask.Change.Kinds()) == 0:
		plan.Inspection = &slipwayv1.Inspection{State: slipwayv1.Inspection_DONE, Message: "no rule concerns this change, so nothing was read"}
	case found == nil:
		return &Need{Inspect: &ask}
	default:
		plan.Findings, plan.Inspection = found.Findings, found.Inspection
	}
	return nil
}
