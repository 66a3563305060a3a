package inspect

import (
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

const (
	kubeDNS      = "kube-dns"
	nodeLocalDNS = "node-local-dns"
)

var (
	dnsUDP, dnsTCP = port{udp, 53}, port{tcp, 53}
	dnsPorts       = []containerPort{{port: dnsUDP, name: "dns"}, {port: dnsTCP, name: "dns-tcp"}}

	cacheAddress = parseAddresses("169.254.20.10")
	dnsKinds     = []Kind{namespaces, pods, services, policies}
)

// A resolver is where DNS queries go, and so what an egress policy must allow.
type resolver struct {
	destination
	name, peer string
	sure       bool // the sources agree
}

// resolverOf answers for a network that enforces policies.
func (s *scene) resolverOf(n network) resolver {
	at := func(name string, address []netip.Prefix, sure bool) resolver {
		return resolver{destination{addresses: orAnyAddress(address)}, name, blockPeer(address), sure}
	}
	switch v2 := n.enforcer == dataplaneV2; {
	case n.cloudDNS && n.dnsCache:
		return at("the node's DNS cache", cacheAddress, false)
	case n.cloudDNS:
		return at("Cloud DNS", metadataAddress, v2)
	case n.dnsCache && v2:
		return s.resolverPods(nodeLocalDNS, n.enforcer, false)
	case n.dnsCache:
		return at("the node's DNS cache, which answers at the address of the kube-dns Service", s.dnsServiceAddress(), true)
	default:
		return s.resolverPods(kubeDNS, n.enforcer, true)
	}
}

// resolverPods returns the pods of kube-system with a k8s-app label.
func (s *scene) resolverPods(app string, by enforcer, sure bool) resolver {
	r := resolver{name: "the " + app + " pods", peer: selectorPeer(kubeSystem, "k8s-app: "+app), sure: sure}
	r.namespace = s.objects.namespaceLabels(kubeSystem)
	own := labels.Set{"k8s-app": app}
	for p := range s.members(s.selected(peerSelector{namespaceNamed(kubeSystem), own.AsSelector()})) {
		// The cache runs on every node, and its replicas are alike.
		if !slices.ContainsFunc(r.pods, func(q *pod) bool { return q.workload == p.workload }) {
			r.pods = append(r.pods, p)
		}
		// The kube-dns Service has only the primary family.
		r.addresses = append(r.addresses, p.addresses[:min(1, len(p.addresses))]...)
	}
	if len(r.pods) == 0 { // they do not run until the change is made
		r.pods = []*pod{{labels: own, ports: dnsPorts}}
	}
	switch {
	case by == dataplaneV2:
		r.addresses = nil // no block matches a pod
	case len(r.addresses) == 0:
		r.addresses = orAnyAddress(s.addresses.pods)
	}
	return r
}

// dnsServiceAddress falls back on GKE's habit, which is the tenth address of the range.
func (s *scene) dnsServiceAddress() []netip.Prefix {
	if len(s.objects.dnsService) > 0 || len(s.addresses.services) == 0 {
		return s.objects.dnsService
	}
	address := s.addresses.services[0].Addr()
	for range 10 {
		address = address.Next()
	}
	return []netip.Prefix{netip.PrefixFrom(address, address.BitLen())}
}

func (s *scene) withoutDNS(n network, at port) podSet {
	return s.cutOff(n.enforcer, s.resolverOf(n).destination, at).and(s.where(func(p *pod) bool { return p.clusterDNS }))
}

// losingDNS returns the pods that reach a port of their resolver before the change and not after it.
func (s *scene) losingDNS(at port) (surely, perhaps podSet) {
	after, before := s.withoutDNS(s.after.network, at), s.withoutDNS(s.before.network, at)
	if was := s.before.network; !s.resolverOf(was).sure {
		// Where the sources disagree, a pod is cut off already only if it misses the other resolvers that may serve it.
		before.keep(s.withoutDNS(network{enforcer: was.enforcer, cloudDNS: was.cloudDNS}, at))
		before.keep(s.withoutDNS(network{enforcer: was.enforcer}, at))
	}
	if s.resolverOf(s.after.network).sure {
		return after.without(before), s.none()
	}
	return s.none(), after.without(before)
}

func (s *scene) blameForDNS(cut podSet, what string) []problem {
	r := s.resolverOf(s.after.network)
	return s.blame(cut, dnsUDP, what+" "+r.name, allowEgress(r.peer, dnsUDP, dnsTCP))
}

func (c Change) reroutesDNS() bool { return c.after.enforces() && c.before.network != c.after.network }

const whenDNSIsRerouted = "Enforcement starts, or the dataplane, DNS provider or DNS cache changes under it"

var dnsRule = &Rule{
	Name: "dns", Severity: breaks, When: whenDNSIsRerouted,
	Finds: "Egress that misses the resolver on UDP 53. That is the `kube-dns` pods, which on V2 only a selector matches; " +
		"their Service's address, with Calico and the cache; or `169.254.169.254`, with V2 and Cloud DNS",
	Sureness: documented + "; for Cloud DNS, reported by users",
	concerns: Change.reroutesDNS, kinds: dnsKinds,
	check: func(s *scene) []problem {
		surely, _ := s.losingDNS(dnsUDP)
		return s.blameForDNS(surely, "will cut pods off from DNS: no egress rule allows UDP 53 to")
	},
}

var dnsUnsureRule = &Rule{
	Name: "dns-unsure", Severity: risk, When: whenDNSIsRerouted,
	Finds: "The same for the other resolvers: the `node-local-dns` pods, with V2 and the cache; " +
		"`169.254.20.10`, with Cloud DNS and the cache; or `169.254.169.254`, with Calico and Cloud DNS",
	Sureness: disputed + " on V2, and inferred for Calico",
	concerns: Change.reroutesDNS, kinds: dnsKinds,
	check: func(s *scene) []problem {
		_, perhaps := s.losingDNS(dnsUDP)
		return s.blameForDNS(perhaps, "may cut pods off from DNS: no egress rule allows UDP 53 to")
	},
}

var dnsTCPRule = &Rule{
	Name: "dns-tcp", Severity: risk, When: whenDNSIsRerouted,
	Finds:    "Egress that reaches the resolver on UDP 53 but not on TCP 53, so that only long answers fail",
	Sureness: "As `dns` and `dns-unsure`",
	concerns: Change.reroutesDNS, kinds: dnsKinds,
	check: func(s *scene) []problem {
		lost, perhaps := s.losingDNS(dnsTCP)
		lost.add(perhaps)
		lost.remove(s.withoutDNS(s.after.network, dnsUDP))
		return s.blameForDNS(lost, "may make lookups fail when the answer is too long for UDP: no egress rule allows TCP 53 to")
	},
}

var dnsIngressRule = &Rule{
	Name: "dns-ingress", Severity: risk, When: "Enforcement starts, with `kube-dns`",
	Finds:    "A policy that isolates the `kube-dns` pods, where none lets UDP 53 in",
	Sureness: "Inferred from how policies work",
	concerns: func(c Change) bool { return c.startsEnforcing() && !c.after.cloudDNS }, kinds: dnsKinds,
	check: func(s *scene) (problems []problem) {
		closed := s.selected(peerSelector{namespaceNamed(kubeSystem), labels.Set{"k8s-app": kubeDNS}.AsSelector()})
		closed.remove(s.under(func(p *policy) bool {
			return slices.ContainsFunc(p.allowances[ingress], func(a allowance) bool { return a.hasPort(dnsUDP, dnsPorts) })
		}))
		for _, p := range s.policies {
			if p.isolates[ingress] && !p.managed && p.pods.overlaps(closed) {
				problems = append(problems, problem{
					culprit: p.ref, pods: s.among(p.pods, closed),
					what:   "may cut the whole cluster off from DNS: no ingress rule lets UDP 53 in to kube-dns",
					wayOut: "Add under its spec.ingress:\n- ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]",
				})
			}
		}
		return problems
	},
}

var dnsMissedRule = &Rule{
	Name: "dns-missed", Severity: risk, When: "`:inspect`, where policies are enforced",
	Finds:    "A policy that opens UDP 53, but not to the resolver that the cluster has",
	Sureness: "As `dns`",
	concerns: func(c Change) bool { return c.asItIs && c.before.enforces() }, ofNow: true, kinds: dnsKinds,
	check: func(s *scene) []problem {
		if !s.resolverOf(s.after.network).sure {
			return nil
		}
		// A pod whose policies never mention DNS may be meant to do without.
		meant := s.under(func(p *policy) bool { return p.namesPort(dnsUDP) })
		return s.blameForDNS(s.withoutDNS(s.after.network, dnsUDP).and(meant), "may be keeping pods from DNS: it allows UDP 53, but not to")
	},
}

var hostDNSRule = &Rule{
	Name: "host-dns", Severity: breaks, When: "Dataplane V2 and the DNS cache come together",
	Finds:    "Pods with `hostNetwork` and `ClusterFirstWithHostNet`, which lose the cluster's DNS whatever the policies",
	Sureness: documented,
	concerns: func(c Change) bool { return c.after.cachesOnV2() && !c.before.cachesOnV2() }, kinds: []Kind{pods},
	check: func(s *scene) (problems []problem) {
		affected := s.where(func(p *pod) bool { return p.hostNetwork && p.clusterDNS && !p.system })
		for workload, its := range s.grouped(affected, byWorkload) {
			problems = append(problems, problem{
				culprit: workload, pods: slices.Values(its),
				what:   "will lose the cluster's DNS, which pods on the host's network cannot reach with Dataplane V2 and the DNS cache",
				wayOut: "Leave addons.dnsCache off or take the pods off the host's network. If they need no names of the cluster, set in their spec:\ndnsPolicy: Default",
			})
		}
		return problems
	},
}

func (n network) cachesOnV2() bool { return n.enforcer == dataplaneV2 && n.dnsCache }
