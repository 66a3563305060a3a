package reconcile

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/store"
)

var errCancelled = fault.New(fault.Cancelled, "", "the operation was cancelled; what it had already done was not undone")

func failureError(f *store.Failure) error {
	var at field.Path
	if len(f.Fields) == 1 {
		at = f.Fields[0]
	}
	return fault.New(f.Reason, at, "%s", f.Message)
}

// giveUp marks the steps that had no effect as failed, and returns their
// error; nil if there are none.
func (p *pass) giveUp(ignored []plan.Step) error {
	for _, step := range ignored {
		p.setStepState(step.Key, slipwayv1.Step_FAILED)
	}
	fields := fieldsOf(ignored...)
	p.c.Rolls = slices.DeleteFunc(slices.Clone(p.c.Rolls), func(r plan.Roll) bool { return fields.Overlaps(r.Field) })
	return notApplied(ignored)
}

func notApplied(steps []plan.Step) error {
	const advice = "look for a policy or another tool that overrides it, then reconcile"
	var problems fault.List
	for _, step := range steps {
		for _, change := range step.Changes {
			problems.Addf(fault.NotApplied, field.Path(change.GetField()), "GKE accepted the change to %s, but it still reads %s; %s",
				cmp.Or(change.GetNewValue(), "nothing"), cmp.Or(change.GetOldValue(), "unset"), advice)
		}
		if len(step.Changes) == 0 {
			problems.Addf(fault.NotApplied, "", "GKE accepted %q, but nothing changed; %s", step.Description, advice)
		}
	}
	return problems.Err()
}

// endVerified ends the operation after a fresh read, and takes what that shows
// to be right as applied, even if the operation as a whole has failed.
func (p *pass) endVerified(in plan.Input, fresh plan.Plan, err error) {
	c, op := p.c, p.op
	var failed field.Set
	if op.Failure != nil {
		failed = op.Failure.Fields
	}
	advance(c, in, fresh, failed)
	later := slices.DeleteFunc(slices.Clone(fresh.Steps), func(s plan.Step) bool { return !s.Background })
	if err == nil || op.Started {
		c.FollowUps = c.FollowUps.Without(in.Scope)
		for _, roll := range c.Rolls {
			if in.Scope.Overlaps(roll.Field) {
				op.Metadata.PendingEffects = append(op.Metadata.PendingEffects, roll.Effect)
			}
		}
		for _, step := range later {
			c.FollowUps = c.FollowUps.Union(field.Set{step.Tidies})
			op.Metadata.PendingEffects = append(op.Metadata.PendingEffects, "After that, in the background: "+step.Description)
		}
	}
	p.end(err)
}

// advance takes every field in scope that the plan has nothing against as applied.
func advance(c *store.Cluster, in plan.Input, fresh plan.Plan, failed field.Set) {
	if c.Presence != store.Ours || !c.EverRan || fresh.Replaces || !store.Runs(c.Live.Cluster) {
		return
	}
	open := slices.Clone(failed)
	for _, step := range fresh.Steps {
		if !step.Background {
			open = append(open, fieldsOf(step)...)
		}
	}
	for _, problem := range slices.Concat(fresh.Refusals, fresh.Unhealthy) {
		open = append(open, problem.Field)
	}
	c.Owned = field.Overlay(field.Overlay(c.Owned, in.Want, in.Scope), c.Owned, open)
	if len(open) == 0 {
		c.Applied = in.Want
	} else {
		advancePartly(c, in, open)
	}
}

// advancePartly leaves the open fields as they were, and makes no new drift.
//
// Half of a change can mean something that neither the old nor the new spec
// does: a starting size whose autoscaling failed reads as a fixed size, which a
// correction would then enforce. Such a field is left unapplied too.
func advancePartly(c *store.Cluster, in plan.Input, open field.Set) {
	before, drifted := c.Applied, pathsOf(c.Drift(in.Versions, in.Now))
	c.Applied = field.Overlay(in.Want, before, open)
	for {
		caused := pathsOf(c.Drift(in.Versions, in.Now)).Without(drifted)
		moved := field.Diff(before, c.Applied)
		mended := field.Overlay(field.Overlay(c.Applied, before, moved.Within(caused)), nil, caused.Without(moved))
		if proto.Equal(mended, c.Applied) {
			return
		}
		c.Applied, drifted = mended, drifted.Union(caused)
	}
}

func pathsOf(drift []*slipwayv1.Drift) (paths field.Set) {
	for _, d := range drift {
		paths = append(paths, field.Path(d.GetField()))
	}
	return paths
}

// end ends the operation with err, which is nil for success.
func (p *pass) end(err error) {
	c, op := p.c, p.op
	op.End(err, time.Now())
	p.delay = 0
	if c.EverRan && c.Presence == store.Ours {
		c.Predecessor = nil // a replacement that never got to delete it
	}
	c.Corrections = maps.Clone(c.Corrections)
	switch {
	case op.Verb() == slipwayv1.OperationMetadata_CORRECT && err != nil:
		for _, path := range op.Fields {
			if correction, ok := c.Corrections[path]; ok {
				correction.Failed = true
				c.Corrections[path] = correction
			}
		}
	case op.Metadata.GetActor() == store.SystemActor && !op.DropsRecord():
	case err != nil:
		c.LastFailure = err.Error()
	default: // someone has looked at these fields, so corrections may start afresh
		maps.DeleteFunc(c.Corrections, func(path field.Path, _ store.Correction) bool { return op.Fields.Overlaps(path) })
		c.Held = c.Held && op.Verb() != slipwayv1.OperationMetadata_RECONCILE
	}
}
