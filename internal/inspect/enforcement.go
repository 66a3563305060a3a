package inspect

// restrictingPolicies returns a problem for each policy that restricts a pod in a direction for which in is true.
func (s *scene) restrictingPolicies(in func(*policy, direction) bool, what, wayOut string) (problems []problem) {
	for _, p := range s.policies {
		var restricted []podSet
		for _, d := range directions {
			if !p.managed && p.isolates[d] && in(p.policy, d) && p.pods.overlaps(s.restricted[d]) {
				restricted = append(restricted, s.restricted[d])
			}
		}
		if len(restricted) > 0 {
			problems = append(problems, problem{culprit: p.ref, pods: s.among(p.pods, restricted...), what: what, wayOut: wayOut})
		}
	}
	return problems
}

func anyDirection(*policy, direction) bool { return true }

var policyKinds = []Kind{pods, policies}

var dormantRule = &Rule{
	Name: "dormant-policy", Severity: risk, When: "`:inspect`, where nothing enforces policies",
	Finds:    "Policies that would restrict a pod. The rules for the start of enforcement then say what would break, each as a `RISK`",
	Sureness: documented,
	concerns: func(c Change) bool { return c.asItIs && c.startsEnforcing() }, ofNow: true, kinds: policyKinds,
	check: func(s *scene) []problem {
		return s.restrictingPolicies(anyDirection, "protects nothing, because the cluster does not enforce network policy",
			"To enforce it, set networking.networkPolicy to true, after mending what the other findings say that would break.")
	},
}

var enforcementRule = &Rule{
	Name: "enforcement", Severity: risk, When: "Enforcement starts",
	Finds:    "Policies that have had no effect so far, and that restrict a pod",
	Sureness: documented,
	concerns: func(c Change) bool { return !c.asItIs && c.startsEnforcing() }, kinds: policyKinds,
	check: func(s *scene) []problem {
		return s.restrictingPolicies(anyDirection, "has had no effect so far, and will start to drop the traffic that no policy allows",
			"Check that it allows all that the pods need, or delete it.")
	},
}

var unprotectedRule = &Rule{
	Name: "unprotected", Severity: risk, When: "Calico is turned off, also for a migration",
	Finds:    "Policies that restrict a pod, and no longer will",
	Sureness: documented,
	concerns: func(c Change) bool { return c.policyGap || c.before.enforces() && !c.after.enforces() }, kinds: policyKinds,
	check: func(s *scene) []problem {
		if s.policyGap {
			return s.restrictingPolicies(anyDirection, "will protect nothing until GKE has recreated every node with Dataplane V2",
				"If the pods must not be exposed for that long, stop them first, or move them to a new cluster.")
		}
		return s.restrictingPolicies(anyDirection, "will stop protecting its pods",
			"Leave networking.networkPolicy on if they need it. GKE also removes its IP masquerade agent, so their outbound source addresses may change.")
	},
}
