package inspect

import "slices"

// A peerIndex tells whom policies let through under an enforcer. Beside a policy it counts those of the same
// selector and those for the whole namespace: weighing every pair of policies would cost too much.
type peerIndex struct {
	*scene
	by     enforcer
	groups map[policyGroup]*portIndex
}

type policyGroup struct {
	namespace, selector string
	direction           direction
}

// A portIndex is the allowances of a group of policies, by their ports.
type portIndex struct {
	byPorts map[portRange]*portEntry
	ranges  []*portEntry // those for more than one port
}

// A portEntry is the allowances that name one range of ports.
type portEntry struct {
	ports      portRange
	allowances []*allowance
	anyPeer    bool
	peers      podSet // kept once it is worked out, if there are many allowances
}

func (s *scene) peerIndexFor(by enforcer) peerIndex {
	x := peerIndex{s, by, map[policyGroup]*portIndex{}}
	for _, p := range s.policies {
		for _, d := range directions {
			group := policyGroup{p.namespace, p.selector.String(), d}
			if x.groups[group] == nil {
				x.groups[group] = &portIndex{byPorts: map[portRange]*portEntry{}}
			}
			for _, o := range p.openings(d) {
				x.groups[group].add(o)
			}
		}
	}
	return x
}

// maxRanges bounds the ranges of ports that each opening is compared with. A range past it counts only for itself.
const maxRanges = 32

func (all *portIndex) add(o opening) {
	e := all.byPorts[o.ports]
	if e == nil {
		e = &portEntry{ports: o.ports}
		all.byPorts[o.ports] = e
		if isRange := o.ports.wholeProtocol() || o.ports.first < o.ports.last; isRange && len(all.ranges) < maxRanges {
			all.ranges = append(all.ranges, e)
		}
	}
	e.allowances, e.anyPeer = append(e.allowances, o.allowance), e.anyPeer || o.anyPeer
}

// entriesFor returns the entries that are open on all the ports of an opening, to all the pods of its policy.
func (x peerIndex) entriesFor(o opening) (open []*portEntry) {
	for _, selector := range slices.Compact([]string{o.policy.selector.String(), ""}) {
		all := x.groups[policyGroup{o.policy.namespace, selector, o.direction}]
		if all == nil {
			continue
		}
		for _, ports := range slices.Compact([]portRange{o.ports, everyPort}) {
			if e := all.byPorts[ports]; e != nil {
				open = append(open, e)
			}
		}
		for _, e := range all.ranges {
			if e.ports.covers(o.ports) && e.ports != o.ports {
				open = append(open, e)
			}
		}
	}
	return open
}

// admitsAnyone reports whether an opening's ports are open to every peer, also one that is not a pod.
func (x peerIndex) admitsAnyone(o opening) bool {
	return slices.ContainsFunc(x.entriesFor(o), func(e *portEntry) bool { return e.anyPeer })
}

// refused returns those of the peers that nothing lets through on an opening's ports.
func (x peerIndex) refused(o opening, peers podSet) podSet {
	if peers.empty() || x.admitsAnyone(o) {
		return nil
	}
	left := slices.Clone(peers)
	for _, e := range x.entriesFor(o) {
		if left.remove(x.through(e)); left.empty() {
			break
		}
	}
	return left
}

// through returns the pods that an entry's selectors and blocks match. No selector matches
// a pod on the host's network, and on Dataplane V2 no block matches any pod.
func (x peerIndex) through(e *portEntry) podSet {
	if e.peers != nil {
		return e.peers
	}
	peers := x.none()
	for _, allowed := range e.allowances {
		for _, selector := range allowed.selectors {
			x.addSelected(peers, selector)
		}
	}
	peers.keep(x.podNetwork)
	if x.by == calico {
		for _, allowed := range e.allowances {
			peers.add(x.inBlocks(allowed.blocks))
		}
	}
	if len(e.allowances) > 1 {
		e.peers = peers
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
