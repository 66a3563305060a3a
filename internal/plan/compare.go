package plan

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// A subject is the cluster or one pool, as its settings see it.
type subject[S, G proto.Message] struct {
	*planner
	at   field.Path
	pool string // its name, if it is a pool
	gke  G
	// want is what was asked for, got what is there and owned what was declared
	// before. target, which adjustWant cannot see yet, is got with the differences made.
	want, got, owned, target S
	// toChange holds the differences that a step can make, by their setting's first field.
	toChange map[string][]difference
}

// A difference is a field in scope that GKE does not have as wanted.
type difference struct {
	field     field.Path
	from, to  string
	details   []*slipwayv1.FieldChange // the fields of a new pool or exclusion
	immutable bool
}

func (d difference) removesPool() bool {
	pool, _ := d.field.PoolName()
	return d.to == "" && d.field == field.Pool(pool)
}

func byField(a, b difference) int { return strings.Compare(string(a.field), string(b.field)) }

// inside returns the differences of a sorted list that any of the paths covers, sorted.
func inside(sorted []difference, paths ...field.Path) (found []difference) {
	for _, path := range paths {
		i, _ := slices.BinarySearchFunc(sorted, difference{field: path}, byField)
		for ; i < len(sorted) && strings.HasPrefix(string(sorted[i].field), string(path)); i++ {
			if path.Covers(sorted[i].field) {
				found = append(found, sorted[i])
			}
		}
	}
	slices.SortFunc(found, byField)
	return found
}

func fieldsOf(differences []difference) field.Set {
	return mapped(differences, func(d difference) field.Path { return d.field })
}

func changesOf(differences []difference) []*slipwayv1.FieldChange {
	var changes []*slipwayv1.FieldChange
	for _, d := range differences {
		changes = append(append(changes, fieldChange(d.field, d.from, d.to)), d.details...)
	}
	return changes
}

func fieldChange(at field.Path, from, to string) *slipwayv1.FieldChange {
	return &slipwayv1.FieldChange{Field: string(at), OldValue: from, NewValue: to}
}

// forget stops the fields from being compared.
func (s *subject[S, G]) forget(fields ...string) { unset(s.want, fields...) }

// remove makes it a difference for the fields to have any value.
func (s *subject[S, G]) remove(fields ...string) {
	for _, name := range fields {
		if has(s.got, name) {
			s.removals = append(s.removals, s.at.Child(name))
		}
	}
}

// inapplicable forgets a field that cannot apply to this cluster, and says why.
func (s *subject[S, G]) inapplicable(name, reason string) {
	if at := s.at.Child(name); has(s.want, name) && s.Scope.Overlaps(at) {
		s.warn(at, "it has no effect: %s", reason)
	}
	s.forget(name)
}

// willBe returns the value that a cluster's switch has once this plan is done.
func (p *planner) willBe(name string) bool {
	if has(p.declared, name) && p.Scope.Overlaps(field.Spec.Child(name)) {
		return get[bool](p.declared, name)
	}
	return get[bool](p.cluster.got, name)
}

func (p *planner) autopilot() bool { return p.Live.Cluster.GetAutopilot().GetEnabled() }

// compare finds the differences and the target, given the live cluster as
// Observe shows it. It changes that spec.
func (p *planner) compare(observed *slipwayv1.ClusterSpec) {
	c := &clusterSubject{
		planner: p, at: field.Spec, gke: p.Live.Cluster,
		want: field.Clone(p.declared), got: observed, owned: spec.Resolve(p.Name, p.Owned),
	}
	p.cluster = c
	p.versions = newUpgrades(c.gke)
	got, owned := byName(c.got.GetNodePools()), byName(c.owned.GetNodePools())
	for _, want := range c.want.GetNodePools() {
		if name := want.GetName(); got[name] != nil && !p.failedAtCreation(name) {
			p.pools = append(p.pools, &poolSubject{
				planner: p, at: field.Pool(name), pool: name, gke: p.livePools[name],
				want: want, got: got[name], owned: owned[name],
			})
		}
	}

	p.forgetFixed()
	c.adjustWant(clusterSettings)
	for _, pool := range p.pools {
		pool.adjustWant(poolSettings)
	}
	p.noteDropped()

	all := slices.Concat(p.unmet(), p.unwanted())
	slices.SortFunc(all, byField)
	c.judge(clusterSettings, all)
	for _, pool := range p.pools {
		pool.judge(poolSettings, all)
	}
	p.comparePools()
	p.findTarget()
}

func (p *planner) findTarget() {
	c := p.cluster
	c.target = c.got
	if len(p.differences) > 0 {
		c.target = field.Overlay(c.got, c.want, fieldsOf(p.differences))
	}
	declinesPolicy := field.TextAt(c.want, networkPolicyPath) == "false"
	if n := c.target.GetNetworking(); n.GetDataplane() == slipwayv1.Networking_V2 && !declinesPolicy {
		n.NetworkPolicy = new(true) // a migration brings it, whether or not the request names it
	}
	targets := byName(c.target.GetNodePools())
	for _, pool := range p.pools {
		pool.target = targets[pool.pool]
	}
}

// forgetFixed accepts what Autopilot fixes, without ever writing it.
func (p *planner) forgetFixed() {
	if !p.autopilot() {
		return
	}
	for _, rule := range spec.AutopilotRules() {
		if rule.Fixed == "" || field.TextAt(p.cluster.want, rule.Field) != rule.Fixed {
			continue
		}
		if field.TextAt(p.cluster.got, rule.Field) != rule.Fixed && p.Scope.Overlaps(rule.Field) {
			p.warn(rule.Field, "it has no effect: on Autopilot GKE decides it, and has not made it %s in this cluster", rule.Fixed)
		}
		p.cluster.forget(relative(rule.Field))
	}
}

// relative returns a path below the spec as settings declare it.
func relative(path field.Path) string { return strings.TrimPrefix(string(path), "spec.") }

func (s *subject[S, G]) adjustWant(settings []setting[S, G]) {
	for _, set := range settings {
		if set.adjustWant != nil && set.legible(s.gke) {
			set.adjustWant(s)
		}
	}
}

// noteDropped sorts what was declared before, and is no longer, into the entries
// to remove and the fields to leave as they are.
func (p *planner) noteDropped() {
	dropped := field.Additions(p.declared, p.cluster.owned)
	if len(dropped) == 0 {
		return
	}
	owned := ownedFields(clusterSettings, field.Spec).Index()
	for _, pool := range p.pools {
		owned.Add(ownedFields(poolSettings, pool.at)...)
	}
	for _, c := range dropped {
		switch {
		case !owned.Covers(c.Path):
			p.unmanaged = append(p.unmanaged, c.Path)
		case strings.HasSuffix(string(c.Path), "]"):
			p.removals = append(p.removals, c.Path)
		}
	}
}

// unmet returns what is wanted and GKE does not have, in scope or not.
func (p *planner) unmet() []difference {
	changes := field.Changes(p.cluster.got, p.cluster.want)
	found := make([]difference, 0, len(changes))
	var exclusions field.Set
	for _, c := range changes {
		if _, inElement := c.Path.Element(); exclusionsPath.Covers(c.Path) && !inElement {
			exclusions = append(exclusions, c.Path)
		} else {
			found = append(found, difference{field: c.Path, from: c.From, to: c.To})
		}
	}
	return append(found, additions(p.cluster.want, exclusions)...)
}

// unwanted returns what GKE has and must lose, in scope or not.
func (p *planner) unwanted() (found []difference) {
	for _, leaf := range field.Select(p.cluster.got, p.removals) {
		if !exclusionsPath.Covers(leaf.Path) {
			found = append(found, difference{field: leaf.Path, from: leaf.Text})
		} else if exclusion, ok := namedBy(leaf.Path); ok {
			found = append(found, difference{field: exclusion, from: leaf.Text})
		}
	}
	return found
}

// namedBy returns the pool or exclusion whose name is at the path, if there is one.
func namedBy(path field.Path) (element field.Path, ok bool) {
	if !strings.HasSuffix(string(path), "].name") {
		return "", false
	}
	return path[:len(path)-len(".name")], true
}

// additions returns the differences that whole new pools or exclusions make.
func additions(want *slipwayv1.ClusterSpec, elements field.Set) []difference {
	names, details := map[field.Path]string{}, map[field.Path][]*slipwayv1.FieldChange{}
	for _, leaf := range field.Select(want, elements) {
		element, _ := leaf.Path.Element()
		if _, isName := namedBy(leaf.Path); isName {
			names[element] = leaf.Text
		} else {
			details[element] = append(details[element], fieldChange(leaf.Path, "", leaf.Text))
		}
	}
	return mapped(elements, func(at field.Path) difference { return difference{field: at, to: names[at], details: details[at]} })
}

// judge takes from a sorted list the subject's differences that are in scope,
// and refuses those that GKE cannot make.
func (s *subject[S, G]) judge(settings []setting[S, G], all []difference) {
	if i, _ := slices.BinarySearchFunc(all, difference{field: s.at}, byField); i == len(all) || !s.at.Covers(all[i].field) {
		return
	}
	s.toChange = map[string][]difference{}
	for _, set := range settings {
		found := inside(all, set.paths(s.at)...)
		if !slices.ContainsFunc(set.follows, s.Scope.Overlaps) {
			found = slices.DeleteFunc(found, func(d difference) bool {
				unit, _ := set.unit(s.at, d.field)
				return !s.Scope.Overlaps(unit)
			})
		}
		switch {
		case len(found) == 0:
		case !set.legible(s.gke):
			s.cannotJudge(found)
		case set.change != nil && (set.oneWay == nil || !set.oneWay(s)):
			s.toChange[set.fields[0]] = found
			s.differences = append(s.differences, found...)
		default:
			for _, d := range found {
				if d.from != "" || !s.incomplete() {
					d.immutable = true
					s.differences = append(s.differences, d)
					s.cannotChange(s.pool, d)
				}
			}
		}
	}
}

// incomplete reports whether an empty value may mean that GKE has yet to choose one.
func (p *planner) incomplete() bool {
	return p.Live.projected || p.Live.Cluster.GetStatus() == containerpb.Cluster_PROVISIONING
}

func (p *planner) cannotChange(pool string, d difference) {
	change := "from " + cmp.Or(d.from, "unset") + " to " + cmp.Or(d.to, "unset")
	if pool != "" {
		p.refuse(fault.Immutable, d.field, "GKE cannot change it %s in an existing pool: give the pool a new name, and the new one will run before the old one is deleted", change)
		return
	}
	advice := "keep it as it is, or replace the cluster"
	if d.field == dataplanePath && d.to == slipwayv1.Networking_V2.String() {
		advice = "either " + p.migrationAdvice() + "; or replace the cluster"
	}
	p.plan.immutable.Addf(fault.ImpactExceeded, d.field,
		"an ordinary update cannot change it %s: %s, losing everything in it, with maxImpact=REPLACE_CLUSTER after an earlier request has turned deletionProtection off", change, advice)
}

// cannotJudge deals with what is wanted of a setting that we cannot read.
func (p *planner) cannotJudge(wanted []difference) {
	const unknown = "GKE reports a value that this version of Slipway does not know"
	if p.applied == nil {
		p.applied = field.FlattenSpec(spec.Resolve(p.Name, p.Applied))
	}
	for _, d := range wanted {
		switch {
		case migrating(p.Live.Cluster) && (d.field == dataplanePath && d.to == "V2" || d.field == networkPolicyPath && d.to == "true"):
			p.plan.Migrating = append(p.plan.Migrating, d.field)
		case migrating(p.Live.Cluster) && (d.field == dataplanePath || d.field == networkPolicyPath):
			p.refuse(fault.WrongState, d.field, "GKE is migrating the cluster to Dataplane V2, which cannot be stopped: ask for V2, or wait until it has ended")
		case p.applied.Text(d.field) == d.to:
			p.warn(d.field, "it is left as it is: %s", unknown)
		default:
			p.refuse(fault.WrongState, d.field, "%s, so it is not safe to change: try again later, or upgrade Slipway", unknown)
		}
	}
}

func ownedFields[S, G proto.Message](settings []setting[S, G], base field.Path) field.Set {
	var owned field.Set
	for _, set := range settings {
		owned = append(owned, children(base, set.owns)...)
	}
	return owned
}
