package plan

import (
	"cmp"
	"maps"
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
	// before. target, which aim cannot see yet, is got with the differences made.
	want, got, owned, target S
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
	return d.field == field.Pool(pool) && d.to == ""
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
	s.removals = append(s.removals, children(s.at, fields)...)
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

// compare finds the differences and the target.
func (p *planner) compare() {
	c := &clusterSubject{
		planner: p, at: field.Spec, gke: p.Live.Cluster,
		want: proto.CloneOf(p.declared), got: Observe(p.Name, p.Live), owned: spec.Resolve(p.Name, p.Owned),
	}
	p.cluster = c
	p.versions = newUpgrades(c.gke)
	for _, want := range c.want.GetNodePools() {
		name := want.GetName()
		if got := named(c.got.GetNodePools(), name); got != nil && !p.failedAtCreation(name) {
			p.pools = append(p.pools, &poolSubject{
				planner: p, at: field.Pool(name), pool: name, gke: named(c.gke.GetNodePools(), name),
				want: want, got: got, owned: named(c.owned.GetNodePools(), name),
			})
		}
	}

	p.forgetFixed()
	c.aim(clusterSettings)
	for _, pool := range p.pools {
		pool.aim(poolSettings)
	}

	sides := sides{
		want: field.FlattenSpec(c.want), got: field.FlattenSpec(c.got),
		declared: field.Leaves(p.declared), owned: field.Leaves(c.owned),
	}
	sides.wanted = sides.want.Paths()
	c.compare(clusterSettings, sides)
	for _, pool := range p.pools {
		pool.compare(poolSettings, sides)
	}
	p.comparePools(sides)

	c.target = field.Overlay(c.got, c.want, fieldsOf(p.differences))
	declinesPolicy := sides.want[networkPolicyPath] == "false"
	if n := c.target.GetNetworking(); n.GetDataplane() == slipwayv1.Networking_V2 && !declinesPolicy {
		n.NetworkPolicy = new(true) // a migration brings it, whether or not the request names it
	}
	for _, pool := range p.pools {
		pool.target = named(c.target.GetNodePools(), pool.pool)
	}
}

// sides holds the specs that are compared, flattened once for all settings.
type sides struct {
	want, got               field.Values
	wanted, declared, owned field.Set
}

// forgetFixed accepts what Autopilot fixes, without ever writing it.
func (p *planner) forgetFixed() {
	if !p.autopilot() {
		return
	}
	want, got := field.FlattenSpec(p.cluster.want), field.FlattenSpec(p.cluster.got)
	for _, rule := range spec.AutopilotRules() {
		if rule.Fixed == "" || want[rule.Field] != rule.Fixed {
			continue
		}
		if got[rule.Field] != rule.Fixed && p.Scope.Overlaps(rule.Field) {
			p.warn(rule.Field, "it has no effect: on Autopilot GKE decides it, and has not made it %s in this cluster", rule.Fixed)
		}
		p.cluster.forget(relative(rule.Field))
	}
}

// relative returns a path below the spec as settings declare it.
func relative(path field.Path) string { return strings.TrimPrefix(string(path), "spec.") }

func (s *subject[S, G]) aim(settings []setting[S, G]) {
	for _, set := range settings {
		if set.aim != nil && set.legible(s.gke) {
			set.aim(s)
		}
	}
}

func (s *subject[S, G]) compare(settings []setting[S, G], sides sides) {
	for _, set := range settings {
		inScope := func(d difference) bool {
			unit, _ := set.unit(s.at, d.field)
			return s.Scope.Overlaps(unit) || slices.ContainsFunc(set.follows, s.Scope.Overlaps)
		}
		found := where(s.differencesIn(set, sides), inScope)
		if !set.legible(s.gke) {
			s.cannotJudge(found)
			continue
		}
		immutable := len(found) > 0 && (set.change == nil || set.oneWay != nil && set.oneWay(s))
		for _, d := range found {
			if immutable && d.from == "" && s.incomplete() {
				continue
			}
			d.immutable = immutable
			s.differences = append(s.differences, d)
			if immutable {
				s.cannotChange(s.pool, d)
			}
		}
	}
}

func (s *subject[S, G]) differencesIn(set setting[S, G], sides sides) []difference {
	paths := set.paths(s.at)
	found := map[field.Path]difference{}
	for _, path := range sides.wanted.Within(paths) {
		unit, _ := set.unit(s.at, path)
		_, isNamed := sides.want[unit.Child("name")]
		switch from, present := sides.got[path]; {
		case isNamed && sides.got.Text(unit) == "":
			found[unit] = addition(unit, sides.want)
		case !present || from != sides.want[path]:
			found[path] = difference{field: path, from: from, to: sides.want[path]}
		}
	}
	removals := s.removals.Within(paths)
	for _, path := range sides.owned.Within(children(s.at, set.owns)) {
		if unit, _ := set.unit(s.at, path); strings.HasSuffix(string(unit), "]") && !sides.declared.Overlaps(unit) {
			removals = append(removals, unit)
		}
	}
	for _, removal := range removals {
		for path, from := range sides.got {
			if name, isNamed := sides.got[removal.Child("name")]; isNamed {
				found[removal] = difference{field: removal, from: name}
			} else if removal.Covers(path) {
				found[path] = difference{field: path, from: from}
			}
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b difference) int { return cmp.Compare(a.field, b.field) })
}

// addition is the difference that a whole new pool or exclusion makes.
func addition(at field.Path, want field.Values) difference {
	d := difference{field: at, to: want.Text(at)}
	for _, path := range want.Paths().Within(field.Set{at}).Without(field.Set{at.Child("name")}) {
		d.details = append(d.details, fieldChange(path, "", want[path]))
	}
	return d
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
	applied := field.FlattenSpec(spec.Resolve(p.Name, p.Applied))
	for _, d := range wanted {
		switch {
		case migrating(p.Live.Cluster) && (d.field == dataplanePath && d.to == "V2" || d.field == networkPolicyPath && d.to == "true"):
			p.plan.Migrating = append(p.plan.Migrating, d.field)
		case applied.Text(d.field) == d.to:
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
