package inspect

import (
	"fmt"
	"net/netip"
	"slices"
)

// An admission is the peers that some allowances let through.
type admission struct {
	pods   podSet
	anyone bool // also what is not a pod
}

// admissions tells whom policies let through under an enforcer. Beside a policy it counts those of the same
// selector and those for the whole namespace: weighing every pair of policies would cost too much.
type admissions struct {
	*scene
	by     enforcer
	groups map[policyGroup][]*policy
	known  map[admissionKey]admission
}

type policyGroup struct{ namespace, selector string }

type admissionKey struct {
	policyGroup
	direction direction
	ports     portRange // everyPort, or what the allowances with ports must cover
}

// everyPort stands for an allowance without ports.
var everyPort portRange

func (s *scene) admissionsBy(by enforcer) admissions {
	a := admissions{s, by, map[policyGroup][]*policy{}, map[admissionKey]admission{}}
	for _, p := range s.policies {
		group := policyGroup{p.namespace, p.selector.String()}
		a.groups[group] = append(a.groups[group], p.policy)
	}
	return a
}

func (a admissions) of(p *policy, d direction, ports portRange) admission {
	all := admission{pods: a.none()}
	for _, group := range []policyGroup{{p.namespace, p.selector.String()}, {namespace: p.namespace}} {
		for _, r := range []portRange{ports, everyPort} {
			part := a.ofGroup(admissionKey{group, d, r})
			all.pods.add(part.pods)
			all.anyone = all.anyone || part.anyone
		}
	}
	return all
}

func (a admissions) ofGroup(key admissionKey) admission {
	found, known := a.known[key]
	if known {
		return found
	}
	covers := func(r portRange) bool { return r.covers(key.ports) }
	for _, p := range a.groups[key.policyGroup] {
		for _, allowed := range p.allowances[key.direction] {
			if len(allowed.ports) == 0 && key.ports == everyPort || slices.ContainsFunc(allowed.ports, covers) {
				peers := a.matched(allowed)
				peers.add(found.pods)
				found = admission{peers, found.anyone || allowed.anyPeer}
			}
		}
	}
	a.known[key] = found
	return found
}

// matched returns the pods that an allowance's peers match. No selector matches a pod
// on the host's network, and on Dataplane V2 no block matches any pod.
func (a admissions) matched(allowed allowance) podSet {
	if allowed.anyPeer {
		return slices.Clone(a.all)
	}
	peers := a.none()
	for _, selector := range allowed.selectors {
		peers.add(a.selected(selector))
	}
	peers.keep(a.podNetwork)
	if a.by == calico {
		peers.add(a.inBlocks(allowed))
	}
	return peers
}

func (s *scene) inBlocks(allowed allowance) podSet {
	peers := s.none()
	for _, b := range allowed.blocks {
		peers.add(s.inBlock(b))
	}
	return peers
}

// An opening is one entry of an allowance's ports, or everyPort if it has none.
type opening struct {
	allowance
	policy    *policy
	direction direction
	ports     portRange
}

func (p *policy) openings(d direction) (openings []opening) {
	for _, allowed := range p.allowances[d] {
		if len(allowed.ports) == 0 {
			openings = append(openings, opening{allowed, p, d, everyPort})
		}
		for _, r := range allowed.ports {
			openings = append(openings, opening{allowed, p, d, r})
		}
	}
	return openings
}

// listening narrows the peers of an egress opening to those that it can be meant for: the
// ones that declare its port or, if none does, the ones that declare nothing. A block of
// all addresses with a port that no pod declares is taken to be meant for the outside.
func (s *scene) listening(o opening, peers, undeclared podSet) podSet {
	if o.direction == ingress || o.ports == everyPort {
		return peers
	}
	declaring := s.declaring(o.ports).and(peers)
	if !declaring.empty() || o.ports.name != "" || slices.ContainsFunc(o.blocks, func(b block) bool { return b.cidr.Bits() == 0 }) {
		return declaring
	}
	return peers.and(undeclared)
}

// lostPeers returns a problem for each policy with an opening of which lost says something.
func (s *scene) lostPeers(open [len(directions)]podSet, lost func(opening) (what, wayOut string)) (problems []problem) {
	check := func(p selectingPolicy) {
		for _, d := range directions {
			its := s.restrictedBy(p, func(in direction) bool { return in == d })
			if its.remove(open[d]); its.empty() {
				continue
			}
			for _, o := range p.openings(d) {
				if what, wayOut := lost(o); what != "" {
					problems = append(problems, problem{culprit: p.ref, pods: s.members(its), what: what, wayOut: wayOut})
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
func (s *scene) example(peers, system podSet) *pod {
	if theirs := peers.without(system); !theirs.empty() {
		peers = theirs
	}
	for p := range s.members(peers) {
		return p
	}
	return nil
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
	Sureness: documented, Source: policyDocs,
	concerns: Change.movesToV2, kinds: []Kind{namespaces, pods, policies},
	check: func(s *scene) []problem {
		var open [len(directions)]podSet
		for _, d := range directions {
			open[d] = s.under(func(p *policy) bool { return slices.ContainsFunc(p.allowances[d], allowance.admitsAllPods) })
		}
		admitted := s.admissionsBy(dataplaneV2)
		undeclared, system := s.where(func(p *pod) bool { return len(p.ports) == 0 }), s.where(func(p *pod) bool { return p.system })
		return s.lostPeers(open, func(o opening) (what, wayOut string) {
			if len(o.blocks) == 0 {
				return "", ""
			}
			peers := s.inBlocks(o.allowance).and(s.podNetwork)
			if o.direction == egress && o.hasBlockOver(s.addresses.services) && peers.empty() {
				peers = s.podNetwork // any may be behind a Service
			}
			lost := s.example(s.listening(o, peers, undeclared).without(admitted.of(o.policy, o.direction, o.ports).pods), system)
			if lost == nil {
				return "", ""
			}
			list, side := o.direction.words()
			return fmt.Sprintf("allows %s %s pods such as %s only by an ipBlock, which on Dataplane V2 never matches a pod", list, side, lost.ref),
				fmt.Sprintf("If that traffic is meant, add a selector beside the block, such as:\n- namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}",
					quote(lost.namespace))
		})
	},
}

var hostPeerRule = &Rule{
	Name: "host-network-peer", Severity: risk, When: "Enforcement starts or moves to V2",
	Finds:    "A rule that is meant for nodes or for pods with `hostNetwork`. No selector matches those, and on V2 no block does",
	Sureness: documented + "; for nodes, only of Cilium",
	Source:   policyDocs + ", [Cilium](https://docs.cilium.io/en/stable/network/kubernetes/policy/)",
	concerns: Change.changesEnforcer, kinds: []Kind{namespaces, nodes, pods, policies},
	check: func(s *scene) []problem {
		admitted, nodeAddresses := s.admissionsBy(s.after.enforcer), s.objects.nodeAddresses()
		hosts := s.where(func(p *pod) bool { return p.hostNetwork && !p.system })
		undeclared := s.where(func(p *pod) bool { return len(p.ports) == 0 })
		return s.lostPeers([len(directions)]podSet{}, func(o opening) (what, wayOut string) {
			list, side := o.direction.words()
			wayOut = "If that traffic is meant, allow its ports in a rule without `" + side + "`:\n- ports: [{protocol: TCP, port: PORT}]"
			if meant := s.listening(o, s.hostsMeantBy(o.allowance).and(hosts), undeclared); !meant.empty() {
				if lost := s.example(meant.without(admitted.of(o.policy, o.direction, o.ports).pods), nil); lost != nil {
					return fmt.Sprintf("is meant to allow %s %s %s, but will not match that pod, as it is on the host's network", list, side, lost.ref), wayOut
				}
			}
			// A block that also spans the pods is about private addresses at large, and not about nodes.
			forNodes := func(b block) bool {
				return b.cidr.Bits() > 0 && !b.overlaps(s.addresses.pods) && b.holdsAny(nodeAddresses)
			}
			if s.movesToV2() && slices.ContainsFunc(o.blocks, forNodes) && !admitted.of(o.policy, o.direction, o.ports).anyone {
				return fmt.Sprintf("allows %s %s nodes by an ipBlock, which on Dataplane V2 may not match them", list, side), wayOut
			}
			return "", ""
		})
	},
}

// hostsMeantBy returns the pods that an allowance points at, and that get through today if they are on the host's network.
func (s *scene) hostsMeantBy(allowed allowance) podSet {
	meant := s.inBlocks(allowed)
	for _, selector := range allowed.selectors {
		// A selector of a whole namespace says nothing of any one pod in it.
		if !s.before.enforces() && !selector.pods.Empty() {
			meant.add(s.selected(selector))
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
