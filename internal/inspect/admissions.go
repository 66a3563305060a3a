package inspect

import "slices"

// admissions tells whom policies let through under an enforcer. Beside a policy it counts those of the same
// selector and those for the whole namespace: weighing every pair of policies would cost too much.
type admissions struct {
	*scene
	by     enforcer
	groups map[policyGroup]*gates
}

type policyGroup struct {
	namespace, selector string
	direction           direction
}

// gates is the allowances of a group of policies, by their ports.
type gates struct {
	byPorts map[portRange]*gate
	wide    []*gate // those for more than one port
}

type gate struct {
	ports      portRange
	allowances []*allowance
	anyPeer    bool
	peers      podSet // kept once it is worked out, if there are many allowances
}

func (s *scene) admissionsBy(by enforcer) admissions {
	a := admissions{s, by, map[policyGroup]*gates{}}
	for _, p := range s.policies {
		for _, d := range directions {
			group := policyGroup{p.namespace, p.selector.String(), d}
			if a.groups[group] == nil {
				a.groups[group] = &gates{byPorts: map[portRange]*gate{}}
			}
			for _, o := range p.openings(d) {
				a.groups[group].add(o)
			}
		}
	}
	return a
}

// maxWideGates bounds the ranges of ports that each opening is compared with. A range past it counts only for itself.
const maxWideGates = 32

func (all *gates) add(o opening) {
	g := all.byPorts[o.ports]
	if g == nil {
		g = &gate{ports: o.ports}
		all.byPorts[o.ports] = g
		if isWide := o.ports.wholeProtocol() || o.ports.first < o.ports.last; isWide && len(all.wide) < maxWideGates {
			all.wide = append(all.wide, g)
		}
	}
	g.allowances, g.anyPeer = append(g.allowances, o.allowance), g.anyPeer || o.anyPeer
}

// gatesFor returns the gates that are open on all the ports of an opening, to all the pods of its policy.
func (a admissions) gatesFor(o opening) (open []*gate) {
	for _, selector := range slices.Compact([]string{o.policy.selector.String(), ""}) {
		all := a.groups[policyGroup{o.policy.namespace, selector, o.direction}]
		if all == nil {
			continue
		}
		for _, ports := range slices.Compact([]portRange{o.ports, everyPort}) {
			if g := all.byPorts[ports]; g != nil {
				open = append(open, g)
			}
		}
		for _, g := range all.wide {
			if g.ports.covers(o.ports) && g.ports != o.ports {
				open = append(open, g)
			}
		}
	}
	return open
}

// admitsAnyone reports whether an opening's ports are open to every peer, also one that is not a pod.
func (a admissions) admitsAnyone(o opening) bool {
	return slices.ContainsFunc(a.gatesFor(o), func(g *gate) bool { return g.anyPeer })
}

// refused returns those of the peers that nothing lets through on an opening's ports.
func (a admissions) refused(o opening, peers podSet) podSet {
	if peers.empty() || a.admitsAnyone(o) {
		return nil
	}
	left := slices.Clone(peers)
	for _, g := range a.gatesFor(o) {
		if left.remove(a.through(g)); left.empty() {
			break
		}
	}
	return left
}

// through returns the pods that a gate's selectors and blocks match. No selector matches
// a pod on the host's network, and on Dataplane V2 no block matches any pod.
func (a admissions) through(g *gate) podSet {
	if g.peers != nil {
		return g.peers
	}
	peers := a.none()
	for _, allowed := range g.allowances {
		for _, selector := range allowed.selectors {
			a.addSelected(peers, selector)
		}
	}
	peers.keep(a.podNetwork)
	if a.by == calico {
		for _, allowed := range g.allowances {
			peers.add(a.inBlocks(allowed.blocks))
		}
	}
	if len(g.allowances) > 1 {
		g.peers = peers
	}
	return peers
}

// everyPort stands for the ports of an allowance that names none.
var everyPort portRange

// An opening is one entry of an allowance's ports, or everyPort if it has none.
type opening struct {
	*allowance
	policy    *policy
	direction direction
	ports     portRange
}

func (p *policy) openings(d direction) (openings []opening) {
	for i := range p.allowances[d] {
		allowed := &p.allowances[d][i]
		if len(allowed.ports) == 0 {
			openings = append(openings, opening{allowed, p, d, everyPort})
		}
		for _, r := range allowed.ports {
			openings = append(openings, opening{allowed, p, d, r})
		}
	}
	return openings
}
