package inspect

const whenDeleting = "The cluster is deleted or replaced"

func (c Change) deletesCluster() bool { return c.deletes }

var orphanedVolumeRule = &Rule{
	Name: "orphaned-volume", Severity: risk, When: whenDeleting,
	Finds:    "Any PersistentVolume, as its disk outlives the cluster",
	Sureness: documented,
	concerns: Change.deletesCluster, kinds: []Kind{pods, volumes},
	check: func(s *scene) (problems []problem) {
		users, _ := s.claimants()
		for _, v := range s.objects.volumes {
			problems = append(problems, v.problem(users, "goes with the cluster, but its storage stays, and is billed with nothing to claim it",
				"Note its disk if you need the data. If not, delete its claim first, and then any disk that is left."))
		}
		return problems
	},
}

var loadBalancerRule = &Rule{
	Name: "load-balancer", Severity: risk, When: whenDeleting,
	Finds:    "Any Service of type `LoadBalancer`",
	Sureness: documented + "; the loss of the address is inferred",
	concerns: Change.deletesCluster, kinds: []Kind{services},
	check: func(s *scene) (problems []problem) {
		for _, service := range s.objects.loadBalancers {
			problems = append(problems, problem{
				culprit: service, what: "has a load balancer, of which GKE may leave parts behind, and may lose its address unless that is reserved",
				wayOut: "Reserve the address if you need it, and delete the Service first.",
			})
		}
		return problems
	},
}
