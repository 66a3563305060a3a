package inspect

import (
	"slices"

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
	for name, p := range c.before.pools {
		if slices.ContainsFunc(p.zones, func(zone string) bool { return c.drains(node{pool: name, zone: zone}) }) {
			return true
		}
	}
	return c.drainsAll || len(c.drainedPools) > 0 || slices.ContainsFunc(c.before.zones, func(zone string) bool { return c.drains(node{zone: zone}) })
}

// drains reports whether GKE drains the node, or may pick it when it shrinks the pool.
func (c Change) drains(n node) bool {
	before, after := c.before.pools[n.pool].zones, c.after.pools[n.pool].zones
	if c.before.autopilot {
		before, after = c.before.zones, c.after.zones
	}
	_, stays := c.after.pools[n.pool]
	losesZone := (stays || c.before.autopilot) && slices.Contains(before, n.zone) && !slices.Contains(after, n.zone)
	return c.drainsAll || c.drainedPools[n.pool] || losesZone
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
					wayOut: "Add a replica, mend those that are not ready, or put in its spec, in place of minAvailable:\nmaxUnavailable: 1",
				})
			}
		}
		return problems
	},
}
