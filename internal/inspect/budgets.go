package inspect

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
)

type budget struct {
	ref
	selector labels.Selector
}

func (o *Objects) addBudget(b *policyv1.PodDisruptionBudget) {
	if b.Status.DisruptionsAllowed == 0 && !managedByGKE(&b.ObjectMeta) {
		o.budgets = append(o.budgets, budget{refOf("PodDisruptionBudget", &b.ObjectMeta), selectorOf(b.Spec.Selector)})
	}
}

func (c Change) drainsNodes() bool {
	return c.drainsAll || len(c.drainedPools) > 0 || len(c.drainedPlaces) > 0
}

// drains reports whether GKE drains the node, or may pick it when it shrinks the pool.
func (c Change) drains(n node) bool {
	return c.drainsAll || c.drainedPools[n.pool] || c.drainedPlaces[place{n.pool, n.zone}] || c.drainedPlaces[place{"", n.zone}]
}

var budgetRule = &Rule{
	Name: "disruption-budget", Severity: risk, When: "Nodes are recreated or removed",
	Finds:    "A PodDisruptionBudget that allows no eviction, and selects a pod on those nodes",
	Sureness: documented,
	concerns: Change.drainsNodes, kinds: []Kind{nodes, pods, budgets},
	check: func(s *scene) (problems []problem) {
		evicted := s.where(func(p *pod) bool { return p.evictable && s.drains(s.objects.nodes[p.node]) })
		for _, b := range s.objects.budgets {
			if its := s.selected(peerSelector{namespaceNamed(b.namespace), b.selector}).and(evicted); !its.empty() {
				problems = append(problems, problem{
					culprit: b.ref, pods: s.members(its),
					what:   "allows no eviction, so it can hold up the drain of a node for an hour, after which GKE removes the pods anyway",
					wayOut: "Mend any of them that are not ready, and give it this, as its only limit:\nmaxUnavailable: 1",
				})
			}
		}
		return problems
	},
}
