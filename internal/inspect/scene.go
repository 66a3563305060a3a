package inspect

import (
	"iter"
	"slices"
)

// A scene is a change together with the objects that it is judged by. It evaluates their policies.
type scene struct {
	Change
	*index
	objects *Objects

	policies []selectingPolicy // those that select a pod, by namespace and name
	// podNetwork is the pods that are not on the host's network. Policies apply to no others.
	podNetwork podSet
	// portless is the pods that declare no port.
	portless podSet
	// restricted is the pods that some policy isolates and none opens up again.
	restricted [len(directions)]podSet
}

type selectingPolicy struct {
	*policy
	pods podSet
}

func newScene(c Change, o *Objects) *scene {
	s := &scene{Change: c, index: newIndex(o), objects: o}
	s.podNetwork = s.where(func(p *pod) bool { return !p.hostNetwork })
	s.portless = s.where(func(p *pod) bool { return len(p.ports) == 0 })
	for _, p := range o.policies {
		selected := s.selected(peerSelector{namespaceNamed(p.namespace), p.selector})
		if selected.keep(s.podNetwork); !selected.empty() {
			s.policies = append(s.policies, selectingPolicy{p, selected})
		}
	}
	slices.SortFunc(s.policies, func(a, b selectingPolicy) int { return a.compare(b.ref) })
	for _, d := range directions {
		// GKE answers for its own policies, so they can allow a connection but are never blamed for cutting one.
		s.restricted[d] = s.under(func(p *policy) bool { return p.isolates[d] && !p.managed })
		s.restricted[d].remove(s.under(func(p *policy) bool { return p.opens(d) }))
	}
	return s
}

// under returns the pods that the matching policies select.
func (s *scene) under(matches func(*policy) bool) podSet {
	selected := s.none()
	for _, p := range s.policies {
		if matches(p.policy) {
			selected.add(p.pods)
		}
	}
	return selected
}

// cutOff returns the pods that cannot connect to a port of the destination.
func (s *scene) cutOff(by enforcer, to destination, at port) podSet {
	if by == noEnforcer {
		return s.none()
	}
	return s.restricted[egress].without(s.under(func(p *policy) bool { return p.allows(to, at) }))
}

// blame groups pods that are cut off by the policy to mend. Each pod is told of once, as one
// allowance in any of its policies is enough. The best place for that is a policy with an
// allowance for the same port, and the worst is one that is there to deny everything.
func (s *scene) blame(cut podSet, at port, what, wayOut string) (problems []problem) {
	left := slices.Clone(cut)
	for _, suits := range []func(*policy) bool{
		func(p *policy) bool { return p.namesPort(at) },
		func(p *policy) bool { return len(p.allowances[egress]) > 0 },
		func(p *policy) bool { return p.isolates[egress] },
	} {
		for _, p := range s.policies {
			if p.managed || !suits(p.policy) || !left.overlaps(p.pods) {
				continue
			}
			its := left.and(p.pods)
			left.remove(its)
			problems = append(problems, problem{
				culprit: p.ref, others: s.otherPolicies(p, its), pods: s.members(its), what: what, wayOut: wayOut,
			})
		}
	}
	return problems
}

// otherPolicies yields those beside p that isolate the egress of any of the pods.
func (s *scene) otherPolicies(p selectingPolicy, pods podSet) iter.Seq[ref] {
	return func(yield func(ref) bool) {
		for _, other := range s.policies {
			if other.policy != p.policy && other.isolates[egress] && !other.managed && other.pods.overlaps(pods) && !yield(other.ref) {
				return
			}
		}
	}
}

// grouped returns the pods of a set by something that they share, such as their workload.
func (s *scene) grouped(set podSet, by func(*pod) ref) map[ref][]*pod {
	groups := map[ref][]*pod{}
	for p := range s.members(set) {
		groups[by(p)] = append(groups[by(p)], p)
	}
	return groups
}

func byWorkload(p *pod) ref { return p.workload }
