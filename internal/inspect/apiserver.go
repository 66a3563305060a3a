package inspect

var apiServerPort = port{tcp, 443}

var apiServerRule = &Rule{
	Name: "api-server", Severity: breaks, When: "Enforcement starts",
	Finds:    "Egress that misses the control plane's private endpoint on TCP 443, for pods that have a service account's token",
	Sureness: documented,
	// Calico and Dataplane V2 match the endpoint alike, so a move from one to the other loses nothing.
	concerns: Change.startsEnforcing, kinds: []Kind{pods, serviceAccounts, policies},
	check: func(s *scene) []problem {
		cut := s.cutOff(s.after.enforcer, destination{addresses: orAnyAddress(s.addresses.apiServer)}, apiServerPort)
		cut.keep(s.where(s.hasToken))
		return s.blame(cut, apiServerPort,
			"will cut pods off from the API server: no egress rule allows TCP 443 to the control plane's private endpoint",
			"Pods that never call it can say so with automountServiceAccountToken: false. "+allowEgress(blockPeer(s.addresses.apiServer), apiServerPort))
	},
}

func (s *scene) hasToken(p *pod) bool {
	if p.token != nil {
		return *p.token
	}
	return !s.objects.accounts[p.accountRef()].tokenless
}
