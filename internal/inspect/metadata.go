package inspect

import (
	"fmt"
	"net/netip"
	"slices"
)

var metadataAddress = parseAddresses("169.254.169.254")

// A metadataServer is one as an enforcer sees it. Tokens need only the first port.
type metadataServer struct {
	address []netip.Prefix
	ports   []port
}

var (
	usualMetadata  = metadataServer{metadataAddress, []port{{tcp, 80}, {tcp, 8080}}}
	calicoMetadata = metadataServer{parseAddresses("169.254.169.252"), []port{{tcp, 988}, {tcp, 987}}}
)

// gkeMetadataServer differs on Calico, which sees a connection after the node has redirected it.
func gkeMetadataServer(by enforcer) metadataServer {
	if by == calico {
		return calicoMetadata
	}
	return usualMetadata
}

func (s *scene) withoutMetadata(by enforcer, server metadataServer) podSet {
	return s.cutOff(by, destination{addresses: server.address}, server.ports[0])
}

// onGKEMetadata returns the pods that get their identity from GKE's metadata server, before and after.
func (s *scene) onGKEMetadata() (before, after podSet) {
	before, after = s.none(), s.none()
	byPool := map[string][2]bool{}
	for i := range s.podNetwork.positions() {
		pool := s.objects.nodes[s.pods[i].node].pool
		has, known := byPool[pool]
		if !known {
			has[0], has[1] = s.gkeMetadata(pool)
			byPool[pool] = has
		}
		if has[0] {
			before.put(i)
		}
		if has[1] {
			after.put(i)
		}
	}
	return before, after
}

// losingMetadata returns the pods that reach a metadata server before the change, and not GKE's after it.
// On Calico, allowing the usual address has been reported to be enough, so those pods only perhaps lose it.
func (s *scene) losingMetadata() (surely, perhaps podSet) {
	was, is := s.onGKEMetadata()
	lost := s.withoutMetadata(s.after.enforcer, gkeMetadataServer(s.after.enforcer)).and(is)
	lost.remove(s.withoutMetadata(s.before.enforcer, gkeMetadataServer(s.before.enforcer)).and(was))
	lost.remove(s.withoutMetadata(s.before.enforcer, usualMetadata).without(was))
	surely = lost.and(s.withoutMetadata(s.after.enforcer, usualMetadata))
	return surely, lost.without(surely)
}

func (s *scene) blameForMetadata(cut podSet, verb string) []problem {
	server := gkeMetadataServer(s.after.enforcer)
	return s.blame(cut, server.ports[0],
		fmt.Sprintf("%s cut pods off from the metadata server, and so from Workload Identity's tokens: no egress rule allows TCP %d to %s",
			verb, server.ports[0].number, server.address[0].Addr()),
		allowEgress(blockPeer(server.address), server.ports...))
}

func (c Change) reroutesMetadata() bool {
	return c.changesEnforcer() && c.after.hasGKEMetadata() || c.after.enforcer == calico && c.startsGKEMetadata()
}

func (s *state) hasGKEMetadata() bool {
	for _, p := range s.pools {
		if p.gkeMetadata {
			return true
		}
	}
	return s.autopilot
}

var metadataKinds = []Kind{nodes, pods, policies}

var metadataRule = &Rule{
	Name: "metadata-server", Severity: breaks, When: "Enforcement starts or moves to V2, with Workload Identity",
	Finds:    "Egress that misses the metadata server: `169.254.169.254` on TCP 80 with V2, and `169.254.169.252` on TCP 988 with Calico",
	Sureness: documented,
	concerns: Change.reroutesMetadata, kinds: metadataKinds,
	check: func(s *scene) []problem {
		surely, _ := s.losingMetadata()
		return s.blameForMetadata(surely, "will")
	},
}

var metadataUnsureRule = &Rule{
	Name: "metadata-server-unsure", Severity: risk, When: "Calico and Workload Identity come together",
	Finds:    "Egress that allows `169.254.169.254` on TCP 80, but not the address that Google gives for Calico",
	Sureness: disputed,
	concerns: Change.reroutesMetadata, kinds: metadataKinds,
	check: func(s *scene) []problem {
		_, perhaps := s.losingMetadata()
		return s.blameForMetadata(perhaps, "may")
	},
}

var identityRule = &Rule{
	Name: "node-identity", Severity: risk, When: "Pods move to `GKE_METADATA`",
	Finds:    "Pods that stop acting as the node's account, and have neither a key nor a linked Google service account",
	Sureness: documented + ", but IAM grants and real use cannot be seen",
	concerns: Change.startsGKEMetadata, kinds: []Kind{nodes, pods, serviceAccounts},
	check: func(s *scene) (problems []problem) {
		was, is := s.onGKEMetadata()
		unprovided := s.where(func(p *pod) bool { return !p.system && !p.hasKey && !s.objects.accounts[p.accountRef()].linked })
		for account, its := range s.grouped(is.without(was).and(unprovided), (*pod).accountRef) {
			problems = append(problems, problem{
				culprit: account, pods: slices.Values(its),
				what: "is linked to no Google service account, so its pods may lose access to Google's APIs when they stop acting as the node's",
				wayOut: "If they call any, grant roles to it directly, or add under its metadata.annotations:\n" +
					googleAccountAnnotation + ": NAME@PROJECT.iam.gserviceaccount.com",
			})
		}
		return problems
	},
}
