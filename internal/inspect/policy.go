package inspect

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

type direction int

const (
	ingress direction = iota
	egress
)

var directions = [...]direction{ingress, egress}

// A policy is a NetworkPolicy. Once one isolates a pod in a direction, the pod
// has only what the allowances of all its policies add up to.
type policy struct {
	ref
	selector   labels.Selector
	isolates   [len(directions)]bool
	allowances [len(directions)][]allowance
	managed    bool // by GKE
}

// An allowance is one of a policy's ingress or egress rules.
type allowance struct {
	anyPeer   bool
	selectors []peerSelector
	blocks    []block
	ports     []portRange // none means all
}

type peerSelector struct{ namespaces, pods labels.Selector }

const (
	tcp = corev1.ProtocolTCP
	udp = corev1.ProtocolUDP
)

type port struct {
	protocol corev1.Protocol
	number   int32
}

// A portRange is numbers, or a name that the pod at the receiving end gives a number. With neither, it is every port.
type portRange struct {
	protocol    corev1.Protocol
	first, last int32
	name        string
}

func (r portRange) wholeProtocol() bool { return r.first == 0 && r.name == "" }

// covers reports whether r is sure to hold all of s.
func (r portRange) covers(s portRange) bool {
	return r.protocol == s.protocol && (r.wholeProtocol() || r.name == s.name && r.first <= s.first && s.last <= r.last)
}

// holds reports whether the range has a port of a receiver that declares the given ones.
func (r portRange) holds(p port, declared []containerPort) bool {
	if r.name == "" {
		return r.covers(portRange{protocol: p.protocol, first: p.number, last: p.number})
	}
	return r.protocol == p.protocol && slices.ContainsFunc(declared, func(d containerPort) bool { return d.name == r.name && d.port == p })
}

func (o *Objects) addPolicy(n *networkingv1.NetworkPolicy) {
	p := &policy{ref: refOf("NetworkPolicy", &n.ObjectMeta), selector: selectorOf(&n.Spec.PodSelector), managed: managedByGKE(&n.ObjectMeta)}
	types := n.Spec.PolicyTypes
	p.isolates[ingress] = len(types) == 0 || slices.Contains(types, networkingv1.PolicyTypeIngress)
	p.isolates[egress] = len(types) == 0 && len(n.Spec.Egress) > 0 || slices.Contains(types, networkingv1.PolicyTypeEgress)
	if p.isolates[ingress] {
		for _, r := range n.Spec.Ingress {
			p.allowances[ingress] = append(p.allowances[ingress], allowanceOf(n.Namespace, r.From, r.Ports))
		}
	}
	if p.isolates[egress] {
		for _, r := range n.Spec.Egress {
			p.allowances[egress] = append(p.allowances[egress], allowanceOf(n.Namespace, r.To, r.Ports))
		}
	}
	for _, a := range slices.Concat(p.allowances[:]...) {
		peers := len(a.selectors)
		for _, b := range a.blocks {
			peers += 1 + len(b.except)
		}
		o.peerPorts += max(peers, 1) * max(len(a.ports), 1)
	}
	o.policies = append(o.policies, p)
}

// PeerPorts returns how many pairs of a peer and a port the policies have. Judging takes time for each.
func (o *Objects) PeerPorts() int { return o.peerPorts }

func allowanceOf(namespace string, peers []networkingv1.NetworkPolicyPeer, ports []networkingv1.NetworkPolicyPort) allowance {
	a := allowance{anyPeer: len(peers) == 0}
	for _, peer := range peers {
		switch {
		case peer.IPBlock != nil:
			for _, cidr := range parsePrefixes(peer.IPBlock.CIDR) {
				a.blocks = append(a.blocks, block{cidr, parsePrefixes(peer.IPBlock.Except...)})
			}
		case peer.NamespaceSelector != nil:
			a.selectors = append(a.selectors, peerSelector{selectorOf(peer.NamespaceSelector), selectorOrAll(peer.PodSelector)})
		default:
			a.selectors = append(a.selectors, peerSelector{namespaceNamed(namespace), selectorOf(peer.PodSelector)})
		}
	}
	for _, p := range ports {
		a.ports = append(a.ports, portRangeOf(p))
	}
	return a
}

func portRangeOf(p networkingv1.NetworkPolicyPort) portRange {
	r := portRange{protocol: tcp}
	if p.Protocol != nil {
		r.protocol = *p.Protocol
	}
	switch {
	case p.Port == nil:
	case p.Port.Type == intstr.String:
		r.name = p.Port.StrVal
	case p.EndPort != nil:
		r.first, r.last = p.Port.IntVal, *p.EndPort
	default:
		r.first, r.last = p.Port.IntVal, p.Port.IntVal
	}
	return r
}

// selectorOf returns a selector that matches nothing if s is nil or invalid.
func selectorOf(s *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

func selectorOrAll(s *metav1.LabelSelector) labels.Selector {
	if s == nil {
		return labels.Everything()
	}
	return selectorOf(s)
}

func namespaceNamed(name string) labels.Selector {
	return labels.SelectorFromValidatedSet(labels.Set{corev1.LabelMetadataName: name})
}

// A destination is something that pods connect to, as an enforcer sees it.
type destination struct {
	// pods are what a selector can match, any one of which will do. namespace has the labels of theirs.
	pods      []*pod
	namespace labels.Set
	// addresses are what a block can match, any one of which will do.
	addresses []netip.Prefix
}

// anyAddress stands for an address that is unknown, so that any block may be the right one.
var anyAddress = parsePrefixes("0.0.0.0/0")

func orAnyAddress(addresses []netip.Prefix) []netip.Prefix {
	if len(addresses) == 0 {
		return anyAddress
	}
	return addresses
}

// allows reports whether the policy lets its pods connect to a port of the destination.
func (p *policy) allows(to destination, at port) bool {
	return slices.ContainsFunc(p.allowances[egress], func(a allowance) bool { return a.allows(to, at) })
}

func (a allowance) allows(to destination, at port) bool {
	byAddress := a.anyPeer || slices.ContainsFunc(a.blocks, func(b block) bool { return b.overlaps(to.addresses) })
	return byAddress && a.hasPort(at, nil) || slices.ContainsFunc(to.pods, func(p *pod) bool {
		selects := func(s peerSelector) bool { return s.namespaces.Matches(to.namespace) && s.pods.Matches(p.labels) }
		return a.hasPort(at, p.ports) && (byAddress || slices.ContainsFunc(a.selectors, selects))
	})
}

func (a allowance) hasPort(p port, declared []containerPort) bool {
	return len(a.ports) == 0 || slices.ContainsFunc(a.ports, func(r portRange) bool { return r.holds(p, declared) })
}

// opens reports whether the policy allows everything in a direction.
func (p *policy) opens(d direction) bool {
	return slices.ContainsFunc(p.allowances[d], func(a allowance) bool { return a.anyPeer && len(a.ports) == 0 })
}

func (p *policy) hasPortRange(d direction, is func(portRange) bool) bool {
	return slices.ContainsFunc(p.allowances[d], func(a allowance) bool { return slices.ContainsFunc(a.ports, is) })
}

// namesPort reports whether an egress allowance has an entry for the port.
func (p *policy) namesPort(at port) bool {
	return p.hasPortRange(egress, func(r portRange) bool { return r.holds(at, nil) })
}
