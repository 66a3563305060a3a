package admission

import (
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/types/known/timestamppb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

func (d *decider) create() error {
	if err := d.requireNoRecord(); err != nil {
		return err
	}
	e, err := parseEdit(d.change.GetPatch(), nil)
	if err != nil {
		return err
	}
	d.newRecord()
	return d.accept(slipwayv1.OperationMetadata_CREATE, e)
}

func (d *decider) update() error {
	e, err := parseEdit(d.change.GetPatch(), d.change.GetMask())
	if err != nil {
		return err
	}
	if d.before == nil && !d.is(changev1.Change_UPDATE) && d.change.GetEtag() == "" {
		e.paths = writable // a new cluster takes every field, whatever the mask
		d.newRecord()
		return d.accept(slipwayv1.OperationMetadata_CREATE, e)
	}
	if err := d.requireRecord(); err != nil {
		return err
	}
	if err := d.refuseIfDeleting(); err != nil {
		return err
	}
	if class := d.change.GetClass(); class != nil {
		return d.acceptWithClass(e, class)
	}
	return d.accept(slipwayv1.OperationMetadata_UPDATE, e)
}

func (d *decider) reconcile() error {
	if err := d.requireRecord(); err != nil {
		return err
	}
	if err := d.refuseIfDeleting(); err != nil {
		return err
	}
	if err := d.refuseIfPaused(); err != nil {
		return err
	}
	d.newOperation(slipwayv1.OperationMetadata_RECONCILE, nil)
	unchanged := revision{old: d.Record.Resource, next: d.Record.Resource}
	if err := d.schedule(unchanged, field.Set{field.Spec}, d.change.GetConsent().GetPlanDigest()); err != nil {
		return err
	}
	d.noteAccepted("the whole spec")
	return nil
}

func (d *decider) newRecord() {
	d.Record = &cluster.Record{
		Name:     d.name,
		Resource: &slipwayv1.Cluster{Name: d.name.String(), Uid: d.facts.UID, CreateTime: timestamppb.New(d.now)},
		Actual:   cluster.Actual{Memory: cluster.Memory{Phase: cluster.New}},
	}
}

// accept makes a revision of an edit, and the operation that applies it.
func (d *decider) accept(verb slipwayv1.OperationMetadata_Verb, e edit) error {
	rev, err := d.revise(e)
	if err != nil {
		return err
	}
	recordDigest := rev.digestBesideSpec()
	stepsDigest, err := splitDigest(d.change.GetConsent().GetPlanDigest(), recordDigest)
	if err != nil {
		return err
	}

	d.newOperation(verb, rev.warnings)
	if named := d.withPredecessors(d.namedFields(e, rev)); len(named) == 0 { // the record alone, which takes effect at once
		d.Plan = plan.Plan{Warnings: rev.warnings}.Proto()
		d.Operation.End(nil, d.now)
		d.Operation.Response = d.Record.Proto(d.now)
	} else {
		if err := d.schedule(rev, named, stepsDigest); err != nil {
			return err
		}
		if !d.is(changev1.Change_PLAN) && len(rev.changed)+len(d.Plan.GetSteps()) > 0 {
			if err := d.refuseIfPaused(); err != nil {
				return err
			}
		}
	}
	changes := rev.changes()
	d.Plan.RecordChanges = withoutSteps(changes, d.Plan.GetSteps())
	d.Plan.Digest = strings.TrimSuffix(d.Plan.GetDigest()+"."+recordDigest, ".")

	if err := d.reserveAddresses(rev); err != nil {
		return err
	}
	if err := d.checkQuota(); err != nil {
		return err
	}
	d.stopCorrections(rev)
	d.noteAccepted(rev.summary(changes), pathsOf(changes)...)
	return nil
}

// namedFields returns the fields of the spec that the operation answers for.
func (d *decider) namedFields(e edit, rev revision) field.Set {
	r, named := d.Record, e.paths.Within(field.Set{field.Spec}).Union(rev.changed)
	switch {
	case e.paths.Covers(field.Spec):
		return field.Set{field.Spec}
	case d.is(changev1.Change_APPLY) && r.Applied == nil: // it is asked to exist, and it never has
		return field.Set{field.Spec}
	case e.paths.Covers("class"): // that names what the class gives, or gave
		own := field.Leaves(rev.next.GetSpec()).Without(field.Leaves(r.ClassSpec))
		return named.Union(r.Unapplied().Without(own))
	default:
		return named
	}
}

var errPlanChanged = fault.New(fault.PlanChanged, "planDigest", "this is not the plan that was reviewed; review a new plan and send its digest")

// splitDigest checks the part of a plan's digest that covers the fields beside the
// spec, and returns the part that covers the steps, which the worker checks too.
func splitDigest(digest, recordDigest string) (steps string, err error) {
	steps, record, _ := strings.Cut(digest, ".")
	if digest != "" && record != recordDigest {
		return "", errPlanChanged
	}
	return steps, nil
}

// stopCorrections cancels those that began under a drift policy that allowed more.
func (d *decider) stopCorrections(rev revision) {
	for _, op := range d.Record.Queue {
		if op.Verb() == slipwayv1.OperationMetadata_CORRECT && rev.next.GetDriftPolicy() < rev.old.GetDriftPolicy() {
			d.requestCancel(op, "the drift policy was lowered")
		}
	}
}

// revise makes the record's resource the result of an edit, if that is valid and allowed.
func (d *decider) revise(e edit) (rev revision, err error) {
	old := d.Record.Resource
	next, problems := e.apply(old, d.now)
	if err := d.assignTeam(old, next); err != nil {
		return rev, err
	}
	problems = append(problems, d.mergeClass(e, old, next)...)
	if err := checkRecordSize(old, next, d.Record.Status.GetObserved()); err != nil {
		return rev, err
	}
	problems = append(problems, d.checkMaskedPools(e, old, next)...)
	rev = revision{old: old, next: next}
	if d.allocated, err = d.allocate(old, next); err != nil {
		return rev, err
	}
	rev.changed = field.Diff(old.GetEffectiveSpec(), next.GetEffectiveSpec())

	// A spec that time or a stricter release has made invalid must not block
	// changes to the record alone, such as turning protection off to delete it.
	specNamed := e.paths.Overlaps(field.Spec) || !old.GetEffectiveSpec().EqualVT(next.GetEffectiveSpec())
	if specNamed {
		problems = append(problems, d.validate(&rev)...)
	}
	if len(problems) > 0 && d.creates() {
		problems = append(problems, d.conflictsWithDefaults(next, problems)...)
	}
	if err := problems.Err(); err != nil {
		return rev, err
	}
	if err := d.checkGuards(old, next); err != nil {
		return rev, err
	}
	if specNamed || old.GetTeam() != next.GetTeam() {
		if err := d.checkProjects(next); err != nil {
			return rev, err
		}
	}
	advice, err := d.checkPolicies(rev, specNamed)
	rev.warnings = slices.Concat(rev.warnings, d.successionWarnings, advice)
	rev.number(d.now)
	d.Record.Resource = next
	return rev, err
}

// validate returns what is wrong with the revision's effective spec, and adds its warnings.
// A stored value that time or a stricter release has made invalid only warns, until it is changed.
func (d *decider) validate(rev *revision) (invalid fault.List) {
	stored := sync.OnceValue(func() fault.List {
		violations, _ := settings.All.Validate(d.name, rev.old.GetEffectiveSpec(), d.now)
		return violations
	})
	changed := sync.OnceValue(rev.changed.Index)
	for _, f := range settings.All.Findings(d.name, rev.next.GetEffectiveSpec(), d.now) {
		v := fault.Violation{Reason: fault.InvalidSpec, Field: f.Field, Message: f.Message}
		// A class and an earlier revision were stored too.
		fromElsewhere := f.Verdict == spec.NewlyRefused && (d.is(changev1.Change_ROLLBACK) || len(field.Select(rev.next.GetSpec(), field.Set{f.Field})) == 0)
		switch {
		case f.Verdict == spec.Doubtful:
			rev.warnings = append(rev.warnings, warning(f.Field, "%s", f.Message))
		case fromElsewhere, d.before != nil && !changed().Overlaps(f.Field) && slices.Contains(stored(), v):
			rev.warnings = append(rev.warnings, warning(f.Field, "it is left as it was stored, but would now be refused: %s", f.Message))
		default:
			invalid = append(invalid, v)
		}
	}
	return invalid
}

// creates reports whether the change asks for a new cluster, as opposed to adopting or changing one.
func (d *decider) creates() bool { return d.before == nil && !d.is(changev1.Change_ADOPT) }

// conflictsWithDefaults returns what the planner would go on to refuse, had it
// been given a valid spec, so that the caller hears of everything at once.
func (d *decider) conflictsWithDefaults(next *slipwayv1.Cluster, known fault.List) fault.List {
	reported := map[field.Path]bool{}
	for _, v := range known {
		reported[v.Field] = true
	}
	all, _ := settings.All.Validate(d.name, settings.All.WithCreationDefaults(next.GetEffectiveSpec()), d.now)
	return slices.DeleteFunc(all, func(v fault.Violation) bool { return reported[v.Field] })
}
