package admission

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// inherited returns what a cluster's own spec is merged over.
func inherited(class *slipwayv1.ClusterSpec, c *slipwayv1.Cluster) *slipwayv1.ClusterSpec {
	return settings.All.Inherited(class, c.GetSpec(), c.GetSuccessions())
}

// lastPredecessor returns the pool that a successor replaced itself.
func lastPredecessor(s *slipwayv1.Succession) string {
	return s.GetPredecessors()[len(s.GetPredecessors())-1]
}

func byPredecessor(successions []*slipwayv1.Succession) map[string]*slipwayv1.Succession {
	index := map[string]*slipwayv1.Succession{}
	for _, s := range successions {
		for _, name := range s.GetPredecessors() {
			index[name] = s
		}
	}
	return index
}

func bySuccessor(successions []*slipwayv1.Succession) map[string]*slipwayv1.Succession {
	index := make(map[string]*slipwayv1.Succession, len(successions))
	for _, s := range successions {
		index[s.GetPool()] = s
	}
	return index
}

// recordSuccessions gives next the successions of its pools: those that they had, and
// those that the edit begins. Its own spec loses the pools that were replaced, and
// says `replaces` in each successor, so that leaving that out changes nothing.
func (d *decider) recordSuccessions(e edit, old, next *slipwayv1.Cluster) (problems fault.List) {
	own := spec.PoolsByName(next.GetSpec())
	switch {
	case d.is(changev1.Change_ROLLBACK):
		next.Successions = restoreSuccessions(e.patch.GetSuccessions(), own)
	case len(old.GetSuccessions()) == 0 && !slices.ContainsFunc(next.GetSpec().GetNodePools(), func(p *slipwayv1.NodePool) bool { return p.GetReplaces() != "" }):
		return nil
	default:
		s := d.newSuccessors(e, old, next)
		next.Successions = s.decide()
		problems = s.problems
	}
	for _, s := range next.GetSuccessions() {
		own[s.GetPool()].Replaces = lastPredecessor(s)
	}
	replaced := byPredecessor(next.GetSuccessions())
	next.Spec.NodePools = slices.DeleteFunc(next.GetSpec().GetNodePools(), func(p *slipwayv1.NodePool) bool { return replaced[p.GetName()] != nil })
	return problems
}

// restoreSuccessions returns those of an earlier revision that a rollback brings back. A replaced
// pool is among own only if its removal failed, which is not retried, so its successor stops being one.
func restoreSuccessions(earlier []*slipwayv1.Succession, own map[string]*slipwayv1.NodePool) (restored []*slipwayv1.Succession) {
	for _, s := range earlier {
		switch pool := own[s.GetPool()]; {
		case pool == nil:
		case own[lastPredecessor(s)] != nil:
			pool.Replaces = ""
		default:
			restored = append(restored, s)
		}
	}
	return restored
}

// successors decides on the successions of one edit.
type successors struct {
	*decider
	edit     edit
	problems fault.List
	next     *slipwayv1.Cluster

	// Pools, by name.
	own       map[string]*slipwayv1.NodePool // in next's own spec
	class     map[string]*slipwayv1.NodePool // in its class
	sent      map[string]*slipwayv1.NodePool // in the request
	ownBefore map[string]*slipwayv1.NodePool // in the old revision's own spec
	before    map[string]*slipwayv1.NodePool // in its effective spec
	undeleted map[string]*slipwayv1.NodePool // declared at some time, and not yet seen deleted

	// The old revision's successions.
	had        map[string]*slipwayv1.Succession // by successor
	replacedBy map[string]*slipwayv1.Succession // by predecessor

	inGKE map[string]bool
	// leftOver is the pools that are still to be made or deleted, and that no open operation answers for.
	leftOver map[string]bool
	copies   poolCopies
}

func (d *decider) newSuccessors(e edit, old, next *slipwayv1.Cluster) *successors {
	r := d.Record
	if gke := d.facts.GKE; gke != nil && gke.Reading != nil && d.before != nil {
		if observed, err := r.Observed(*gke.Reading); err == nil {
			r = observed
		}
	}
	d.copiedFrom = map[string]string{}
	s := &successors{
		decider: d, edit: e, next: next,
		own: spec.PoolsByName(next.GetSpec()), class: spec.PoolsByName(r.ClassSpec), sent: spec.PoolsByName(e.asks(e.patch.GetSpec())),
		ownBefore: spec.PoolsByName(old.GetSpec()), before: spec.PoolsByName(old.GetEffectiveSpec()), undeleted: spec.PoolsByName(r.Owned),
		had: bySuccessor(old.GetSuccessions()), replacedBy: byPredecessor(old.GetSuccessions()),
		inGKE: map[string]bool{}, leftOver: map[string]bool{}, copies: d.newPoolCopies(r, next),
	}
	for _, g := range r.Live.Pools() {
		s.inGKE[g.GetName()] = true
	}
	for _, path := range r.WithoutQueued(r.Unapplied()) {
		if name, _ := path.PoolName(); path == field.Pool(name) {
			s.leftOver[name] = true
		}
	}
	return s
}

func (s *successors) refusef(reason fault.Reason, pool, format string, args ...any) {
	s.problems.Addf(reason, spec.Replaces.In(pool), format, args...)
}

// decide returns the successions, sorted by successor.
func (s *successors) decide() (all []*slipwayv1.Succession) {
	takenBy := map[string]string{}
	for _, pool := range s.next.GetSpec().GetNodePools() {
		name, old := pool.GetName(), pool.GetReplaces()
		if s.isLongOver(pool) {
			s.successionWarnings = append(s.successionWarnings, warning(spec.Replaces.In(name), "it has no effect, as pool %s runs and there is no pool %s", name, old))
			pool.Replaces = ""
		}
		if !s.begins(pool) || !s.checkSuccessor(name, old) || !s.checkPredecessor(name, old, takenBy[old]) {
			continue
		}
		takenBy[old] = name
		earlier := slices.DeleteFunc(slices.Clone(s.had[old].GetPredecessors()), func(n string) bool { return n == name })
		all = append(all, s.copy(pool, append(earlier, old)))
	}
	for _, had := range s.Record.Resource.GetSuccessions() {
		switch name := had.GetPool(); {
		case takenBy[name] != "":
		case s.own[name] != nil:
			all = append(all, s.carriedOn(had))
		default:
			s.checkGivenUp(had)
		}
	}
	s.checkReplacedPools(all)
	slices.SortFunc(all, func(a, b *slipwayv1.Succession) int { return strings.Compare(a.GetPool(), b.GetPool()) })
	return all
}

// copy returns a pool's succession with a new copy, less what the request's mask leaves out.
func (s *successors) copy(pool *slipwayv1.NodePool, predecessors []string) *slipwayv1.Succession {
	succession, refusals := s.copies.succession(pool, predecessors)
	if s.facts.GKE != nil { // until GKE has been read for it, the copy is only a draft
		s.problems = append(s.problems, refusals...)
	}
	return without(succession, s.edit.masked)
}

// begins reports whether a pool's `replaces` asks for a succession that the record does not have.
func (s *successors) begins(pool *slipwayv1.NodePool) bool {
	name, old := pool.GetName(), pool.GetReplaces()
	chain := s.replacedBy[name]
	isEarlierLink := chain != nil && s.replacedBy[old] == chain // a file may keep every pool of a chain
	return old != "" && !slices.Contains(s.had[name].GetPredecessors(), old) && !isEarlierLink
}

// isLongOver reports whether a pool's `replaces` tells of a succession that is done
// and that the record knows nothing of, as when the cluster was adopted since.
func (s *successors) isLongOver(pool *slipwayv1.NodePool) bool {
	old := pool.GetReplaces()
	return s.begins(pool) && s.inGKE[pool.GetName()] && !s.inGKE[old] && !s.isOurs(old)
}

func (s *successors) isOurs(pool string) bool {
	return s.before[pool] != nil || s.undeleted[pool] != nil || s.class[pool] != nil
}

// checkSuccessor reports whether a pool can become a successor.
func (s *successors) checkSuccessor(name, old string) bool {
	switch heir := s.replacedBy[name].GetPool(); {
	case cmp.Or(s.next.GetSpec().GetMode(), s.Record.ClassSpec.GetMode()) == slipwayv1.ClusterSpec_AUTOPILOT || s.Record.Live.Autopilot():
		s.refusef(fault.InvalidSpec, name, "Autopilot manages its own pools, so there is none to replace: remove it")
	case name == old:
		s.refusef(fault.InvalidSpec, name, "a pool cannot replace itself: give the successor a new name")
	case s.before[name] != nil || s.undeleted[name] != nil || s.inGKE[name]:
		s.refusef(fault.InvalidSpec, name, "pool %s exists already, and a successor starts as a copy: give the successor a new name, or remove this", name)
	case s.sent[heir] != nil || s.own[heir] != nil && heir != old:
		s.refusef(fault.InvalidSpec, name, "pool %s was itself replaced by %s: choose another name, or replace %[2]s and leave it out of the request", name, heir)
	default:
		return true
	}
	return false
}

// checkPredecessor reports whether a pool can be replaced. rival is a successor that the request has given it already.
func (s *successors) checkPredecessor(name, old, rival string) bool {
	heir, isOurs := s.replacedBy[old].GetPool(), s.isOurs(old)
	switch {
	case rival != "":
		s.refusef(fault.InvalidSpec, name, "pool %s has one successor, and %s replaces it too: remove this from one of them", old, rival)
	case s.own[heir] != nil || heir != "" && !s.leftOver[old]:
		s.refusef(fault.InvalidSpec, name, "pool %s has one successor, %s: replace that instead, or if it never ran, remove it in this request", old, heir)
	case !isOurs && s.inGKE[old]:
		s.refusef(fault.InvalidSpec, name, "pool %s is not Slipway's, so it is never deleted: add it to nodePools in an earlier request, or remove this", old)
	case !isOurs:
		s.refusef(fault.InvalidSpec, name, "the cluster has no pool %q: check its name, or remove this", old)
	case s.had[old] != nil && s.leftOver[lastPredecessor(s.had[old])]:
		s.refusef(fault.WrongState, name, "pool %s has yet to take over from %s: reconcile first, or remove %[1]s and replace %[2]s instead", old, lastPredecessor(s.had[old]))
	default:
		return true
	}
	return false
}

// carriedOn returns a succession that the record has, as the edit leaves it.
func (s *successors) carriedOn(had *slipwayv1.Succession) *slipwayv1.Succession {
	name := had.GetPool()
	pool := field.ShallowCopy(s.own[name])
	pool.Replaces = lastPredecessor(had)
	// The copy was made to suit the successor's own fields, and a second try may have others.
	if s.leftOver[name] && s.inGKE[pool.GetReplaces()] && !proto.Equal(pool, s.ownBefore[name]) {
		return s.copy(pool, had.GetPredecessors())
	}
	// What leaves the pool's own spec is not to come back from the copy.
	dropped := field.Leaves(spec.PoolAs(name, s.ownBefore[name])).Without(field.Leaves(spec.PoolAs(name, pool)))
	return without(without(had, dropped), s.edit.masked)
}

// checkGivenUp refuses to remove a successor and say nothing of the pool that still does
// its work, which the next reconcile would then delete.
func (s *successors) checkGivenUp(had *slipwayv1.Succession) {
	copied := slices.Collect(maps.Values(s.copiedFrom))
	for _, old := range had.GetPredecessors() {
		isNamed := s.edit.paths.Covers(field.Pool(old)) || s.own[old] != nil || s.class[old] != nil
		if s.undeleted[old] != nil && !isNamed && !slices.Contains(copied, old) {
			s.problems.Addf(fault.WrongState, field.Pool(had.GetPool()),
				"it has yet to take over from pool %s, which has left the spec: to keep that pool, roll back or add it to this request; to delete both, name both in the mask", old)
		}
	}
}

// checkReplacedPools refuses a request for a pool that was replaced. Beside its
// successor it is only left out, as a file may keep both.
func (s *successors) checkReplacedPools(successions []*slipwayv1.Succession) {
	for _, succession := range successions {
		heir := succession.GetPool()
		for _, name := range succession.GetPredecessors() {
			switch {
			case s.sent[name] == nil:
			case s.sent[heir] != nil:
				s.successionWarnings = append(s.successionWarnings, warning(field.Pool(name), "it is left out, as pool %s replaces it; remove it, or give it another name", heir))
			case s.leftOver[name]:
				s.problems.Addf(fault.WrongState, field.Pool(name), "pool %s has failed to take over from it: to keep and change this pool, roll back first", heir)
			default:
				s.problems.Addf(fault.InvalidSpec, field.Pool(name), "pool %s has replaced it: change that one, or choose another name", heir)
			}
		}
	}
}

// withPredecessors adds to the named fields the pools that a failed operation has left
// undeleted, where the request makes their successor or repeats its `replaces`.
func (d *decider) withPredecessors(named field.Set) field.Set {
	r := d.Record
	if len(r.Resource.GetSuccessions()) == 0 || named.Covers(field.Spec) {
		return named
	}
	leftOver, index := r.WithoutQueued(r.Unapplied()).Index(), named.Index()
	var predecessors field.Set
	for _, s := range r.Resource.GetSuccessions() {
		successor := field.Pool(s.GetPool())
		takesOver := index.Covers(spec.Replaces.In(s.GetPool())) || leftOver.Covers(successor) && index.Overlaps(successor)
		for _, old := range s.GetPredecessors() {
			if takesOver && leftOver.Covers(field.Pool(old)) {
				predecessors = append(predecessors, field.Pool(old))
			}
		}
	}
	return named.Union(predecessors)
}

// inPredecessors returns, for the paths that lie inside a successor, the same paths in each of its predecessors.
func inPredecessors(paths field.Set, successions []*slipwayv1.Succession) (found field.Set) {
	index := bySuccessor(successions)
	for _, path := range paths {
		name, _ := path.PoolName()
		for _, old := range index[name].GetPredecessors() {
			if rest := path[len(field.Pool(name)):]; rest != "" {
				found = append(found, field.Pool(old)+rest)
			}
		}
	}
	return found
}
