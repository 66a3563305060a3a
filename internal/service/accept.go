package service

import (
	"context"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

// change accepts an edit to the record, which it makes if there is none.
func (m *mutation) change(ctx context.Context, e edit, t terms) error {
	verb := slipwayv1.OperationMetadata_UPDATE
	if m.c == nil {
		verb = slipwayv1.OperationMetadata_CREATE
		m.newRecord()
	}
	old := m.c.Resource
	warnings, err := m.rewrite(e)
	if err != nil {
		return err
	}
	next := m.c.Resource
	revised := revise(old, next, m.now)
	changed := field.Diff(old.GetEffectiveSpec(), next.GetEffectiveSpec())
	named := e.paths.Within(field.Set{field.Spec}).Union(changed)

	m.op = store.NewOperation(m.c, verb, m.actor, m.now)
	if len(named) == 0 { // the record alone, which takes effect at once
		m.plan = emptyPlan()
		m.op.End(nil, m.now)
		m.op.Response = m.c.Proto(m.now)
	} else {
		m.op.Metadata.Warnings = warnings
		if err := m.schedule(old, named, t); err != nil {
			return err
		}
		if err := m.refuseIfPaused(); err != nil && !t.preview && len(changed)+len(m.plan.GetSteps()) > 0 {
			return err
		}
	}
	m.plan.RecordChanges = recordChanges(old, next, m.plan.GetSteps())

	if err := m.saveRevision(ctx, old, revised); err != nil {
		return err
	}
	if err := m.claimAddresses(ctx, old); err != nil {
		return err
	}
	return m.submit(ctx, summary(old, next))
}

func (m *mutation) newRecord() {
	m.c = &store.Cluster{Name: m.name, Resource: &slipwayv1.Cluster{
		Name: m.name.String(), Uid: uuid.NewString(), CreateTime: timestamppb.New(m.now),
	}}
}

// rewrite makes the record's resource the result of an edit, if that is valid.
func (m *mutation) rewrite(e edit) ([]*slipwayv1.Warning, error) {
	old := m.c.Resource
	next, problems := e.apply(m.name, old, m.now)
	if next.GetClass() != "" {
		problems.Addf(fault.InvalidSpec, "class", "there is no class %q, as none are configured; leave it out", next.GetClass())
	}
	isNew := old.GetRevision() == 0 && !m.c.EverRan
	if isNew || (old.GetSpec().GetMode() == slipwayv1.ClusterSpec_AUTOPILOT && next.GetSpec().GetMode() == slipwayv1.ClusterSpec_STANDARD) {
		next.Spec = spec.WithDefaultPool(next.GetSpec())
	}
	next.EffectiveSpec = next.GetSpec()

	// A spec that time or a stricter release has made invalid must not block
	// changes to the record alone, such as turning protection off to delete it.
	var warnings []*slipwayv1.Warning
	if e.paths.Overlaps(field.Spec) || len(field.Diff(old.GetEffectiveSpec(), next.GetEffectiveSpec())) > 0 {
		var invalid fault.List
		invalid, warnings = spec.Validate(m.name, next.GetEffectiveSpec(), m.now)
		problems = append(problems, invalid...)
	}
	m.c.Resource = next
	return warnings, problems.Err()
}

// saveRevision stores the record, whose resource was old before this request.
func (m *mutation) saveRevision(ctx context.Context, old *slipwayv1.Cluster, revised bool) error {
	save := m.tx.SaveResource
	if old.GetRevision() == 0 {
		save = m.tx.Insert
	}
	if err := save(ctx, m.c); err != nil || !revised {
		return err
	}
	return m.tx.AddRevision(ctx, m.c, m.op)
}

// claimAddresses reserves the blocks that the record has and old lacked.
func (m *mutation) claimAddresses(ctx context.Context, old *slipwayv1.Cluster) error {
	held := spec.Claims(m.name, old.GetEffectiveSpec())
	var problems fault.List
	for _, claim := range spec.Claims(m.name, m.c.Resource.GetEffectiveSpec()) {
		if slices.Contains(held, claim) {
			continue
		}
		clashes, err := m.tx.ClaimBlock(ctx, m.name, claim)
		if err != nil {
			return err
		}
		if len(clashes) > 0 {
			problems.Addf(fault.RangeInUse, claim.Field, "%s overlaps %s, which another cluster has in %s; choose a block that is free",
				claim.Block, clashes[0], claim.Network)
		}
	}
	return problems.Err()
}

// summary says in a few words what a request changed, for its event.
func summary(old, next *slipwayv1.Cluster) string {
	const shown = 10
	if old.GetRevision() == 0 {
		return "the first revision"
	}
	var paths field.Set
	for _, change := range recordChanges(old, next, nil) {
		paths = append(paths, field.Path(change.GetField()))
	}
	switch {
	case len(paths) == 0:
		return "no field changed"
	case len(paths) > shown:
		return paths[:shown].String() + " and more"
	default:
		return paths.String()
	}
}
