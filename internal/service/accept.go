package service

import (
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

// change accepts an edit to the record, which it makes if there is none.
func (m *mutation) change(ctx context.Context, e edit, t terms) error {
	verb := slipwayv1.OperationMetadata_UPDATE
	if m.c == nil {
		verb, m.creates = slipwayv1.OperationMetadata_CREATE, true
		m.newRecord()
	}
	old := m.c.Resource
	warnings, err := m.rewrite(ctx, e)
	if err != nil {
		return err
	}
	next := m.c.Resource
	revised := revise(old, next, m.now)
	changed := field.Diff(old.GetEffectiveSpec(), next.GetEffectiveSpec())
	named := e.paths.Within(field.Set{field.Spec}).Union(changed)
	switch {
	case t.upsert && m.c.Applied == nil: // asked to exist, and it never has
		named = field.Set{field.Spec}
	case e.paths.Covers("class"): // names what the class gives, or gave
		named = named.Union(m.c.Unapplied().Without(field.Leaves(next.GetSpec()).Without(field.Leaves(m.c.ClassSpec))))
	}
	// The worker can compare only the steps, so the record has a digest of its own.
	recordDigest := digestBesideSpec(old, next)
	steps, record, _ := strings.Cut(t.digest, ".")
	if t.digest != "" && record != recordDigest {
		return errPlanChanged
	}
	t.digest = steps

	m.op = store.NewOperation(m.c, verb, m.Caller, m.now)
	m.op.Metadata.Warnings = warnings
	if len(named) == 0 { // the record alone, which takes effect at once
		m.plan = plan.Plan{Warnings: warnings}.Proto()
		m.op.End(nil, m.now)
		m.op.Response = m.c.Proto(m.now)
	} else {
		if err := m.schedule(old, named, t); err != nil {
			return err
		}
		if err := m.refuseIfPaused(); err != nil && !t.preview && len(changed)+len(m.plan.GetSteps()) > 0 {
			return err
		}
	}
	m.plan.RecordChanges = recordChanges(old, next, m.plan.GetSteps())
	m.plan.Digest = strings.TrimSuffix(m.plan.GetDigest()+"."+recordDigest, ".")

	if err := m.stopCorrections(ctx, old); err != nil {
		return err
	}
	if err := m.saveRevision(ctx, old, revised); err != nil {
		return err
	}
	if err := m.claimAddresses(ctx, old); err != nil {
		return err
	}
	if err := m.checkQuota(ctx, old); err != nil {
		return err
	}
	return m.submit(ctx, summary(old, next))
}

// stopCorrections cancels those that began under a drift policy that allowed more.
func (m *mutation) stopCorrections(ctx context.Context, old *slipwayv1.Cluster) error {
	for _, op := range m.c.Queue {
		if op.Verb() == slipwayv1.OperationMetadata_CORRECT && m.c.Resource.GetDriftPolicy() < old.GetDriftPolicy() {
			if err := m.tx.RequestCancel(ctx, op, m.Caller, "the drift policy was lowered"); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *mutation) newRecord() {
	m.c = &store.Cluster{Name: m.name, Resource: &slipwayv1.Cluster{
		Name: m.name.String(), Uid: uuid.NewString(), CreateTime: timestamppb.New(m.now),
	}}
}

// rewrite makes the record's resource the result of an edit, if that is valid
// and allowed.
func (m *mutation) rewrite(ctx context.Context, e edit) (warnings []*slipwayv1.Warning, err error) {
	old := m.c.Resource
	next, problems := e.apply(m.name, old, m.now)
	if err := m.assignTeam(old, next); err != nil {
		return nil, err
	}
	problems = append(problems, m.mergeClass(e, old, next)...)
	problems = append(problems, m.checkMaskedPools(e, old, next)...)
	if err := m.allocate(ctx, old, next); err != nil {
		return nil, err
	}
	// A spec that time or a stricter release has made invalid must not block
	// changes to the record alone, such as turning protection off to delete it.
	specNamed := e.paths.Overlaps(field.Spec) || !proto.Equal(old.GetEffectiveSpec(), next.GetEffectiveSpec())
	if specNamed {
		var invalid fault.List
		invalid, warnings = spec.Validate(m.name, next.GetEffectiveSpec(), m.now)
		problems = append(problems, invalid...)
	}
	if len(problems) > 0 && m.creates {
		problems = append(problems, m.conflictsWithDefaults(next, problems)...)
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	if specNamed || old.GetTeam() != next.GetTeam() {
		if err := m.checkProjects(next); err != nil {
			return nil, err
		}
	}
	advice, err := m.checkPolicies(old, next, specNamed)
	m.c.Resource = next
	return append(warnings, advice...), err
}

// conflictsWithDefaults returns what the planner would go on to refuse, had it
// been given a valid spec, so that the caller hears of everything at once.
func (m *mutation) conflictsWithDefaults(next *slipwayv1.Cluster, known fault.List) fault.List {
	all, _ := spec.Validate(m.name, spec.WithCreationDefaults(next.GetEffectiveSpec()), m.now)
	return slices.DeleteFunc(all, func(v fault.Violation) bool {
		return slices.ContainsFunc(known, func(k fault.Violation) bool { return k.Field == v.Field })
	})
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
	if old.GetRevision() > 0 && old.GetTeam() != m.c.Resource.GetTeam() {
		if err := m.tx.MoveOperations(ctx, m.c); err != nil {
			return err
		}
	}
	return m.tx.AddRevision(ctx, m.c, m.op)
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
