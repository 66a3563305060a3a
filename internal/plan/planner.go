package plan

import (
	"fmt"
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// A Planner makes one plan. It reads the live cluster into the shape of a spec,
// finds the differences, overlays those in scope to get the target, checks the
// target as a whole, and then asks each setting for its steps. What it exports is
// for the settings.
type Planner struct {
	Input
	Catalog  *Catalog
	Declared *slipwayv1.ClusterSpec // Want, resolved
	// Cluster is nil while a cluster is planned that is not there.
	Cluster *clusterSubject

	scope *field.Index   // Scope, and the fields that must change together with it
	pools []*poolSubject // those that are both declared and live
	// answersForPools is whether a field of the cluster that is in scope is about each of them.
	answersForPools bool
	// changed is where Want differs from Applied, both resolved; nil until it is needed.
	changed *field.Index

	// The pools of each input, by name.
	livePools                                          map[string]*containerpb.NodePool
	declaredPools, wantPools, ownedPools, appliedPools map[string]*slipwayv1.NodePool

	removals    field.Set // what must become unset
	unmanaged   field.Set // what is no longer declared, and stays as it is
	differences []difference
	wholePools  map[string][]difference // the difference that adds or removes a pool, by its name
	drafts      []*Draft
	plan        Plan

	// predecessors holds the pools that are handed over from, by the name of the one that takes over.
	predecessors map[string]*containerpb.NodePool
}

func (c *Catalog) newPlanner(in Input, declared *slipwayv1.ClusterSpec) *Planner {
	return &Planner{
		Input: in, Catalog: c, Declared: declared, scope: in.Scope.Index(),
		livePools: livePoolsByName(in.Live.Cluster), declaredPools: spec.PoolsByName(declared),
		wantPools: spec.PoolsByName(in.Want), ownedPools: spec.PoolsByName(in.Owned), appliedPools: spec.PoolsByName(in.Applied),
		wholePools: map[string][]difference{},
	}
}

// Warnf adds a warning. Repeats are dropped.
func (p *Planner) Warnf(at field.Path, format string, args ...any) {
	p.plan.Warnings = append(p.plan.Warnings, &slipwayv1.Warning{Field: string(at), Message: fmt.Sprintf(format, args...)})
}

// Refusef adds a refusal. Repeats are dropped.
func (p *Planner) Refusef(reason fault.Reason, at field.Path, format string, args ...any) {
	p.plan.Refusals.Addf(reason, at, format, args...)
}

// Settlef says what GKE is still working on, so that the plan waits for it.
func (p *Planner) Settlef(format string, args ...any) {
	if p.plan.Settling == "" {
		p.plan.Settling = fmt.Sprintf(format, args...)
	}
}

// AwaitMigration adds a field to Plan.Migrating.
func (p *Planner) AwaitMigration(at field.Path) { p.plan.Migrating = append(p.plan.Migrating, at) }

// Freeze notes the freeze that is in force.
func (p *Planner) Freeze(f Freeze) { p.plan.freeze = &f }

// WillBe returns the value that a cluster's switch has once this plan is done.
func (p *Planner) WillBe(f *spec.Field) bool {
	if f.IsSet(p.Declared) && p.scope.Overlaps(f.Path()) {
		return f.InUse(p.Declared)
	}
	return f.InUse(p.Cluster.Got)
}

// Changes returns the changes that the plan makes to a cluster's field.
func (p *Planner) Changes(f *spec.Field) []*slipwayv1.FieldChange {
	return changesOf(where(p.differences, func(d difference) bool { return f.Path().Covers(d.field) }))
}

// DeclaredPool returns a pool of Declared, or nil.
func (p *Planner) DeclaredPool(name string) *slipwayv1.NodePool { return p.declaredPools[name] }

// WantedPool returns a pool of Want, which is not resolved, or nil.
func (p *Planner) WantedPool(name string) *slipwayv1.NodePool { return p.wantPools[name] }

// AppliedPool returns a pool of Applied, or nil.
func (p *Planner) AppliedPool(name string) *slipwayv1.NodePool { return p.appliedPools[name] }

// Ours reports whether a pool is declared, or was and has yet to be deleted.
func (p *Planner) Ours(pool string) bool {
	return p.declaredPools[pool] != nil || p.ownedPools[pool] != nil
}

// ComesOrGoes reports whether the plan creates or deletes the pool.
func (p *Planner) ComesOrGoes(pool string) bool { return len(p.wholePools[pool]) > 0 }

// Staying returns the live pools that the plan neither deletes nor makes again.
func (p *Planner) Staying() []*containerpb.NodePool {
	return where(p.Live.Pools(), func(g *containerpb.NodePool) bool { return !p.ComesOrGoes(g.GetName()) })
}

// Kept returns the live pools that are declared, and that the plan does not make again.
func (p *Planner) Kept() []*containerpb.NodePool {
	kept := setOf(mapped(p.pools, func(pool *poolSubject) string { return pool.Pool }))
	return where(p.Live.Pools(), func(g *containerpb.NodePool) bool { return kept[g.GetName()] })
}

// AnswerForPools makes the plan wait for each pool of ours, and check its health, though its fields are not in scope.
func (p *Planner) AnswerForPools() { p.answersForPools = true }

func (p *Planner) answersFor(pool string) bool {
	return p.answersForPools || p.Scope.Overlaps(field.Pool(pool))
}

// RequestChanges reports whether anything at the path is wanted otherwise than it was applied.
func (p *Planner) RequestChanges(at field.Path) bool {
	if p.changed == nil {
		p.changed = field.Diff(p.Catalog.Resolve(p.Name, p.Applied), p.Declared).Index()
	}
	return p.changed.Overlaps(at)
}

// unasked reports whether the value at a path is as it was applied, and is in the plan only
// because the request is for the whole spec, or for something that may unsettle it.
func (p *Planner) unasked(at field.Path) bool {
	return !p.RequestChanges(at) && (slices.Contains(p.Scope, field.Spec) || !p.Scope.Overlaps(at))
}

// excused reports whether a difference is in Unchecked, and the request is about something else.
func (p *Planner) excused(d difference) bool {
	return p.Unchecked.Covers(d.field) && (p.unasked(d.field) || !p.RequestChanges(d.field) && p.RequestChanges(field.Spec))
}
