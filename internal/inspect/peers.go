package inspect

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// listening narrows the peers of an egress opening to those that it can be meant for: the
// ones that declare its port or, if none does, the ones that declare nothing. A block of
// all addresses with a port that no pod declares is taken to be meant for the outside.
func (s *scene) listening(o opening, peers podSet) podSet {
	if o.direction == ingress || o.ports == everyPort || peers.empty() {
		return peers
	}
	declaring := s.declaring(o.ports)
	declaring.keep(peers)
	if !declaring.empty() || o.ports.name != "" || slices.ContainsFunc(o.blocks, func(b block) bool { return b.cidr.Bits() == 0 }) {
		return declaring
	}
	return peers.and(s.portless)
}

// lostPeers asks lost about each opening of the policies that select an exposed pod. A policy's
// first answer that is not empty becomes its problem.
func (s *scene) lostPeers(exposed [len(directions)]podSet, lost func(opening) (what, wayOut string)) (problems []problem) {
	check := func(p selectingPolicy) {
		for _, d := range directions {
			if p.managed || !p.pods.overlaps(exposed[d]) {
				continue
			}
			for _, o := range p.openings(d) {
				if what, wayOut := lost(o); what != "" {
					problems = append(problems, problem{culprit: p.ref, pods: s.among(p.pods, exposed[d]), what: what, wayOut: wayOut})
					return
				}
			}
		}
	}
	for _, p := range s.policies {
		check(p)
	}
	return problems
}

// example returns one of the peers, a user's if it can.
func (s *scene) example(peers podSet) (found *pod) {
	for p := range s.members(peers) {
		if !p.system {
			return p
		}
		found = cmp.Or(found, p)
	}
	return found
}

// words returns the names of a direction's list in a policy, and of a rule's peers.
func (d direction) words() (list, peers string) {
	if d == ingress {
		return "ingress", "from"
	}
	return "egress", "to"
}

func (a allowance) admitsAllPods() bool {
	return len(a.ports) == 0 && slices.ContainsFunc(a.selectors, func(s peerSelector) bool { return s.namespaces.Empty() && s.pods.Empty() })
}

func (a allowance) hasBlockOver(ranges []netip.Prefix) bool {
	return slices.ContainsFunc(a.blocks, func(b block) bool { return b.overlaps(ranges) })
}

var ipBlockRule = &Rule{
	Name: "ip-block", Severity: risk, When: whenMovingToV2,
	Finds:    "An `ipBlock` over pods or Services, where no selector admits the same pods. On V2 no block matches a pod, not even `0.0.0.0/0`",
	Sureness: documented,
	concerns: Change.movesToV2, kinds: []Kind{namespaces, pods, policies},
	check: func(s *scene) []problem {
		var exposed [len(directions)]podSet
		for _, d := range directions {
			exposed[d] = s.restricted[d].without(s.under(func(p *policy) bool { return slices.ContainsFunc(p.allowances[d], allowance.admitsAllPods) }))
		}
		admitted := s.peerIndexFor(dataplaneV2)
		return s.lostPeers(exposed, func(o opening) (what, wayOut string) {
			if len(o.blocks) == 0 {
				return "", ""
			}
			peers := s.inBlocks(o.blocks)
			peers.keep(s.podNetwork)
			if o.direction == egress && o.hasBlockOver(s.addresses.services) && peers.empty() {
				peers = s.podNetwork // any may be behind a Service
			}
			lost := s.example(admitted.refused(o, s.listening(o, peers)))
			if lost == nil {
				return "", ""
			}
			list, side := o.direction.words()
			return fmt.Sprintf("allows %s %s pods such as %s only by an ipBlock, which on Dataplane V2 never matches a pod", list, side, lost.ref),
				fmt.Sprintf("If that traffic is meant, add a selector beside the block, such as:\n- namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %.63q}}",
					lost.namespace)
		})
	},
}

var hostPeerRule = &Rule{
	Name: "host-network-peer", Severity: risk, When: "Enforcement starts or moves to V2",
	Finds:    "A rule that is meant for nodes or for pods with `hostNetwork`. No selector matches those, and on V2 no block does",
	Sureness: documented + "; for nodes, only of Cilium",
	concerns: Change.changesEnforcer, kinds: []Kind{namespaces, nodes, pods, policies},
	check: func(s *scene) []problem {
		admitted, nodeAddresses := s.peerIndexFor(s.after.enforcer), s.objects.nodeAddresses()
		hosts := s.where(func(p *pod) bool { return p.hostNetwork && !p.system })
		return s.lostPeers(s.restricted, func(o opening) (what, wayOut string) {
			list, side := o.direction.words()
			wayOut = "If that traffic is meant, allow its ports in a rule without `" + side + "`:\n- ports: [{protocol: TCP, port: PORT}]"
			meant := s.hostsMeantBy(o.allowance)
			meant.keep(hosts)
			if lost := s.example(admitted.refused(o, s.listening(o, meant))); lost != nil {
				return fmt.Sprintf("is meant to allow %s %s %s, but will not match that pod, as it is on the host's network", list, side, lost.ref), wayOut
			}
			// A block that also spans the pods is about private addresses at large, and not about nodes.
			forNodes := func(b block) bool {
				return b.cidr.Bits() > 0 && !b.overlaps(s.addresses.pods) && b.holdsAny(nodeAddresses)
			}
			if s.movesToV2() && slices.ContainsFunc(o.blocks, forNodes) && !admitted.admitsAnyone(o) {
				return fmt.Sprintf("allows %s %s nodes by an ipBlock, which on Dataplane V2 may not match them", list, side), wayOut
			}
			return "", ""
		})
	},
}

// hostsMeantBy returns the pods that an allowance points at, and that get through today if they are on the host's network.
func (s *scene) hostsMeantBy(allowed *allowance) podSet {
	meant := s.inBlocks(allowed.blocks)
	for _, selector := range allowed.selectors {
		// A selector of a whole namespace says nothing of any one pod in it.
		if !s.before.enforces() && !selector.pods.Empty() {
			s.addSelected(meant, selector)
		}
	}
	return meant
}

// nodeAddresses returns them sorted.
func (o *Objects) nodeAddresses() (all []netip.Prefix) {
	for _, n := range o.nodes {
		all = append(all, n.addresses...)
	}
	slices.SortFunc(all, func(a, b netip.Prefix) int { return a.Addr().Compare(b.Addr()) })
	return all
}
