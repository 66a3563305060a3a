package plan

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// compare finds the differences and the target, given the live cluster as
// Observe shows it. It changes that spec.
func (p *Planner) compare(observed *slipwayv1.ClusterSpec) {
	c := &clusterSubject{
		Planner: p, at: field.Spec, GKE: p.Live.Cluster,
		Want: field.Clone(p.Declared), Got: observed, Owned: p.Catalog.Resolve(p.Name, p.Owned),
	}
	p.Cluster = c
	got, owned := spec.PoolsByName(c.Got), spec.PoolsByName(c.Owned)
	for _, want := range c.Want.GetNodePools() {
		if name := want.GetName(); got[name] != nil && !p.failedAtCreation(name) {
			p.pools = append(p.pools, &poolSubject{
				Planner: p, at: field.Pool(name), Pool: name, GKE: p.livePools[name],
				Want: want, Got: got[name], Owned: owned[name],
			})
		}
	}

	c.adjustWant(p.Catalog.cluster)
	for _, pool := range p.pools {
		pool.adjustWant(p.Catalog.pool)
	}
	p.noteDropped()

	all := slices.Concat(p.unmet(), p.unwanted())
	slices.SortFunc(all, byField)
	p.differences = slices.Grow(p.differences, len(all))
	c.judge(p.Catalog.cluster, all)
	for _, pool := range p.pools {
		pool.judge(p.Catalog.pool, all)
	}
	p.comparePools()
	p.findTarget()
}

func (p *Planner) findTarget() {
	c := p.Cluster
	c.Target = c.Got
	if len(p.differences) > 0 {
		c.Target = field.Overlay(c.Got, c.Want, fieldsOf(p.differences))
	}
	targets := spec.PoolsByName(c.Target)
	for _, pool := range p.pools {
		pool.Target = targets[pool.Pool]
	}
}

// noteDropped sorts what was declared before, and is no longer, into the entries
// to remove and the fields to leave as they are.
func (p *Planner) noteDropped() {
	dropped := field.Additions(p.Declared, p.Cluster.Owned)
	if len(dropped) == 0 {
		return
	}
	owned := ownedFields(p.Catalog.cluster, "").Index()
	for _, pool := range p.pools {
		owned.Add(ownedFields(p.Catalog.pool, pool.Pool)...)
	}
	for _, c := range dropped {
		switch {
		case !owned.Covers(c.Path):
			p.unmanaged = append(p.unmanaged, c.Path)
		case p.Catalog.IsEntry(c.Path):
			p.removals = append(p.removals, c.Path)
		case c.Path.InObject():
			p.unmanaged = append(p.unmanaged, c.Path)
		}
	}
}

// unmet returns what is wanted and GKE does not have, in scope or not.
func (p *Planner) unmet() []difference {
	changes := field.Changes(p.Cluster.Got, p.Cluster.Want)
	found := make([]difference, 0, len(changes))
	var exclusions field.Set
	for _, c := range changes {
		if _, inElement := c.Path.Element(); field.Exclusions.Covers(c.Path) && !inElement {
			exclusions = append(exclusions, c.Path)
		} else {
			found = append(found, difference{field: c.Path, from: c.From, to: c.To})
		}
	}
	return append(found, additions(p.Cluster.Want, exclusions)...)
}

// unwanted returns what GKE has and must lose, in scope or not.
func (p *Planner) unwanted() []difference {
	leaves := field.Select(p.Cluster.Got, p.removals)
	found := make([]difference, 0, len(leaves))
	for _, leaf := range leaves {
		if !field.Exclusions.Covers(leaf.Path) {
			found = append(found, difference{field: leaf.Path, from: leaf.Text})
		} else if exclusion, ok := namedBy(leaf.Path); ok {
			found = append(found, difference{field: exclusion, from: leaf.Text})
		}
	}
	return found
}

// judge takes from a sorted list the subject's differences that are in scope,
// and refuses those that GKE cannot make.
func (s *Subject[S, G]) judge(settings []*Setting[S, G], all []difference) {
	if i, _ := slices.BinarySearchFunc(all, difference{field: s.at}, byField); i == len(all) || !s.at.Covers(all[i].field) {
		return
	}
	s.toChange = map[*Setting[S, G]][]difference{}
	for _, set := range settings {
		found := inside(all, spec.Paths(s.Pool, set.Fields...)...)
		if len(found) > 0 && !s.InScope(set.UnsettledBy...) {
			found = slices.DeleteFunc(found, func(d difference) bool {
				unit, _ := set.unit(s.at, d.field)
				return !s.scope.Overlaps(unit)
			})
		}
		switch found = slices.DeleteFunc(found, s.setAside); {
		case len(found) == 0:
		case !set.legible(s.GKE):
			s.cannotJudge(found)
		case set.Change != nil && (set.OneWay == nil || !set.OneWay(s)):
			s.toChange[set] = make([]difference, 0, len(found))
			for _, d := range found {
				if set.Immutable != nil && set.Immutable(s, d.field) {
					s.cannotChange(set, d)
				} else {
					s.toChange[set], s.differences = append(s.toChange[set], d), append(s.differences, d)
				}
			}
		default:
			for _, d := range found {
				s.cannotChange(set, d)
			}
		}
	}
}

// setAside reports whether a difference must not be acted on, and says why.
func (p *Planner) setAside(d difference) bool {
	feature, isSwitch := strings.CutSuffix(string(d.field), ".enabled")
	switch {
	case p.excused(d):
		p.Warnf(d.field, "it has no effect: an earlier version of Slipway stored it, and GKE has not made it %s; send it alone to have it applied, or remove it", d.to)
	case isSwitch && d.to == "false" && !p.scope.Overlaps(d.field) && p.scope.Overlaps(field.Path(feature)):
		// A request for a detail must not turn its feature off.
		p.Refusef(fault.WrongState, d.field, "the record has it false, but GKE has it on, and the request names only a detail: send `enabled` too")
	default:
		return false
	}
	return true
}

// incomplete reports whether an empty value may mean that GKE has yet to choose one.
func (p *Planner) incomplete() bool {
	return p.Live.projected || p.Live.Cluster.GetStatus() == containerpb.Cluster_PROVISIONING
}

func (s *Subject[S, G]) cannotChange(set *Setting[S, G], d difference) {
	if d.from == "" && s.incomplete() {
		return
	}
	d.immutable = true
	s.differences = append(s.differences, d)
	change := "from " + cmp.Or(d.from, "unset") + " to " + cmp.Or(d.to, "unset")
	if s.Pool != "" {
		s.Refusef(fault.Immutable, d.field, "GKE cannot change it %s in an existing pool: %s", change, s.adviseSuccessor(s.Pool))
		return
	}
	advice := "leave it unset or as GKE has it, or"
	if set.Advice != nil && set.Advice(s) != "" {
		advice = "either " + set.Advice(s) + "; or"
	}
	s.plan.immutable.Addf(fault.ImpactExceeded, d.field,
		"an ordinary update cannot change it %s: %s replace the cluster, losing everything in it, with maxImpact=REPLACE_CLUSTER after an earlier request has turned deletionProtection off", change, advice)
}

// cannotJudge deals with what is wanted of a setting that we cannot read.
func (p *Planner) cannotJudge(wanted []difference) {
	const unknown = "GKE reports a value that this version of Slipway does not know"
	for _, d := range wanted {
		if p.unasked(d.field) {
			p.Warnf(d.field, "it is left as it is: %s", unknown)
		} else {
			p.Refusef(fault.WrongState, d.field, "%s, so it can be neither changed nor verified: try again later, or upgrade Slipway", unknown)
		}
	}
}
