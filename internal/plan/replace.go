package plan

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// replace plans a new cluster in place of one with an immutable difference.
func (p *Planner) replace() {
	p.plan.Replaces = true
	p.deleteAndCreate(&p.Live, replaceCluster)
	for i := range p.plan.Refusals {
		p.plan.Refusals[i].Message += " (this is about a new cluster, which the change of " + string(p.plan.immutable[0].Field) + " takes)"
	}
	p.Warnf(p.plan.immutable[0].Field, "the cluster is deleted with all its workloads and data, and comes back empty, with a new endpoint and certificate")
}

// startOver clears away a cluster that never ran. Nothing in it is worth
// keeping, least of all the choices that made it fail.
func (p *Planner) startOver() {
	p.deleteAndCreate(p.Predecessor, inPlace).Description = "Delete what is left of cluster " + p.Name.Cluster + ", which never ran"
}

func (p *Planner) deleteAndCreate(predecessor *Live, impact slipwayv1.Plan_Impact) *Draft {
	// What stood in the way of changing the old cluster does not matter to a new one.
	p.plan.Refusals, p.plan.Warnings, p.plan.Unhealthy = nil, nil, nil
	step := deletion(p.Name)
	step.Impact = impact
	step.Changes = changesOf(where(p.differences, func(d difference) bool { return d.immutable }))
	create := p.create(predecessor)
	remove := p.Draft(step)
	remove.Behind, create.Behind = create.Behind, remove
	return remove
}

// An Inheritance is the passing of a cluster's or a pool's settings to the one that replaces it.
type Inheritance[S proto.Message] struct {
	*Planner
	// Declared is laid over Carried, which starts as the spec that the old one would
	// be adopted by. Both may be changed. Observed is all of the old one, and Owned
	// what was declared for it.
	Declared, Carried, Observed, Owned S
	// Pool is its name, if it is a pool.
	Pool string
	// Successor reports that the pool takes over from another in the same cluster.
	// Carried then enters its spec, and changes to Declared are ignored.
	Successor bool

	declared, observed *slipwayv1.ClusterSpec // of the whole cluster
}

// Old returns the old cluster as it was observed, with the pool if this is one.
func (s *Inheritance[S]) Old() spec.Part {
	pool, _ := any(s.Observed).(*slipwayv1.NodePool)
	return spec.Part{Name: s.Name, Cluster: s.observed, Pool: pool}
}

// Differs reports whether any of the fields is declared otherwise than the old one has it.
func (s *Inheritance[S]) Differs(fields ...*spec.Field) bool {
	paths := spec.Paths(s.Pool, fields...)
	had := field.Select(s.observed, paths)
	return slices.ContainsFunc(field.Select(s.declared, paths), func(leaf field.Leaf) bool { return !slices.Contains(had, leaf) })
}

// DropWith carries nothing of a field if any of the causes differs, as its value would then make no sense.
func (s *Inheritance[S]) DropWith(f *spec.Field, causes ...*spec.Field) {
	if s.Differs(causes...) {
		spec.Clear(s.Carried, f)
	}
}

func carry[S, G proto.Message](settings []*Setting[S, G], s *Inheritance[S]) {
	for _, set := range settings {
		if set.Carry != nil {
			set.Carry(s)
		}
	}
}

// carryOver returns the declared spec, completed from the cluster that it replaces.
func (p *Planner) carryOver(old Live) *slipwayv1.ClusterSpec {
	c := p.Catalog
	declared, carried, observed, owned := field.Clone(p.Declared), c.Derive(p.Name, old), c.Observe(old), c.Resolve(p.Name, p.Owned)
	was := field.Clone(carried)
	c.Displace(carried, declared)
	carry(c.cluster, &Inheritance[*slipwayv1.ClusterSpec]{p, declared, carried, observed, owned, "", false, declared, observed})

	// What was ours is either declared again, or meant to go.
	released := ownedFields(c.cluster, "")
	declaredPools, observedPools, ownedPools := spec.PoolsByName(declared), spec.PoolsByName(observed), spec.PoolsByName(owned)
	for _, pool := range carried.GetNodePools() {
		name := pool.GetName()
		if declaredPools[name] == nil {
			released = append(released, field.Pool(name))
			continue
		}
		carry(c.pool, &Inheritance[*slipwayv1.NodePool]{p, declaredPools[name], pool, observedPools[name], ownedPools[name], name, false, declared, observed})
		released = append(released, ownedFields(c.pool, name)...)
	}
	released = where(wholeEntries(field.Leaves(owned).Within(released)), func(path field.Path) bool {
		return !path.InObject() || c.IsEntry(path)
	})

	s := p.mergeWhatFits(field.Overlay(carried, nil, released), declared)
	p.warnOfLosses(field.Overlay(field.Merge(carried, was), nil, released), s)
	return s
}

// mergeWhatFits lays declared over carried, less what does not go with it.
func (p *Planner) mergeWhatFits(carried, declared *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	for c := p.Catalog; ; {
		s := c.Resolve(p.Name, field.Merge(carried, declared))
		whole := c.forCreation(s)
		var refused field.Set
		for _, conflict := range c.Conflicts(p.Name, field.Merge(c.Observe(c.project(p.Name, whole)), whole), spec.AsCreated, p.Now) {
			// Nobody asked for a carried value, so one that Autopilot may refuse is not worth trying.
			if (conflict.Verdict != spec.Doubtful || conflict.With.Covers(spec.Mode.Path())) && conflict.Field != spec.Mode.Path() {
				refused = append(refused, conflict.Field)
			}
		}
		unfit := field.Select(carried, refused)
		if len(unfit) == 0 {
			return s
		}
		carried = field.Overlay(carried, nil, wholeEntries(mapped(unfit, func(leaf field.Leaf) field.Path { return leaf.Path })))
	}
}

// warnOfLosses names what the old cluster had and the new one will not.
func (p *Planner) warnOfLosses(was, kept *slipwayv1.ClusterSpec) {
	lost := field.Additions(kept, was)
	// GKE ignores these at creation, and afterwards only what is declared is applied.
	for _, set := range where(p.Catalog.cluster, func(set *ClusterSetting) bool { return set.Late }) {
		for _, f := range set.Fields {
			if !f.IsObject() && f.IsSet(was) && !f.IsSet(p.Declared) {
				lost = append(lost, field.Change{Path: f.Path(), To: f.Text(was)})
			}
		}
	}
	byDefault := field.FlattenSpec(p.Catalog.WithGKEDefaults(p.Name, &slipwayv1.ClusterSpec{Mode: kept.GetMode()}))
	for _, c := range lost {
		if c.To != cmp.Or(byDefault[c.Path], "false") {
			p.Warnf(c.Path, "the old cluster has %s, which is not carried over", c.To)
		}
	}
}
