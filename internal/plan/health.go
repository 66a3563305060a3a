package plan

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
)

// noteSettling notes the work of GKE's that the plan must wait for.
func (p *planner) noteSettling() {
	if settling(p.Live.Cluster) {
		p.settle("the cluster is %s", p.Live.Cluster.GetStatus())
	}
	for _, g := range visiblePools(p.Live.Cluster) {
		if busy(g) && p.Scope.Overlaps(field.Pool(g.GetName())) && p.ours(g.GetName()) {
			p.settle("pool %s is %s", g.GetName(), g.GetStatus())
		}
	}
}

// noteHealth notes what is wrong and no step mends. Only RUNNING is healthy, so
// a status that our client does not know is not.
func (p *planner) noteHealth() {
	c := p.Live.Cluster
	if c.GetStatus() != containerpb.Cluster_RUNNING && !settling(c) {
		words := complaint(c.GetConditions(), c.GetStatusMessage()) //nolint:staticcheck // GKE still fills it in
		p.plan.Unhealthy.Addf(fault.GKEFailed, "", "GKE reports the cluster as %s: %s; mend it in GKE and reconcile, or delete it, with deletionProtection off",
			c.GetStatus(), cmp.Or(words, "it gives no reason"))
	}
	mended := setOf(mapped(p.drafts, func(d *draft) string { return d.Pool }))
	for _, pool := range p.pools {
		switch {
		case mended[pool.pool] || !p.Scope.Overlaps(pool.at):
		case broken(pool.gke):
			p.plan.Unhealthy.Addf(fault.GKEFailed, pool.at, "GKE reports the pool as %s: %s; mend it in GKE and reconcile, or remove or rename it, with maxImpact=DELETE_NODE_POOL",
				pool.gke.GetStatus(), cmp.Or(poolComplaint(pool.gke), "it gives no reason"))
		case !busy(pool.gke) && !hasGroups(p.Live, pool.gke) && (p.Repairs || p.changesPool(pool.pool)):
			p.plan.Unhealthy.Addf(fault.GKEFailed, pool.at, "%s; try again, or give the pool a new name to have it made anew", noGroups)
		}
	}
}

// changesPool reports whether the pool is wanted otherwise than it was applied.
func (p *planner) changesPool(name string) bool {
	return !proto.Equal(p.appliedPools[name], p.wantPools[name])
}

const noGroups = "Compute Engine does not show the pool's instance groups"

// PoolTrouble returns why the named pool cannot be counted on to run pods: one
// word for programs, and a sentence. Both are empty if it can.
func PoolTrouble(live Live, name string) (reason, message string) {
	switch g := named(live.Cluster.GetNodePools(), name); {
	case live.Cluster.GetAutopilot().GetEnabled() || busy(g):
		return "", ""
	case g == nil:
		return "PoolAbsent", "GKE does not have pool " + name + ". Reconcile to create it."
	case broken(g):
		return "PoolUnhealthy", "Pool " + name + " is " + g.GetStatus().String() + ". " + poolComplaint(g)
	case !hasGroups(live, g):
		return "PoolUnhealthy", "Pool " + name + " may have no nodes: " + noGroups + "."
	default:
		return "", ""
	}
}

func settling(c *containerpb.Cluster) bool {
	status := c.GetStatus()
	return status == containerpb.Cluster_PROVISIONING || status == containerpb.Cluster_RECONCILING || status == containerpb.Cluster_STOPPING
}

func busy(g *containerpb.NodePool) bool {
	status := g.GetStatus()
	return status == containerpb.NodePool_PROVISIONING || status == containerpb.NodePool_RECONCILING || status == containerpb.NodePool_STOPPING
}

func broken(g *containerpb.NodePool) bool {
	return g != nil && g.GetStatus() != containerpb.NodePool_RUNNING && !busy(g)
}

func hasGroups(live Live, g *containerpb.NodePool) bool { return len(groupSizes(live, g)) > 0 }

func poolComplaint(g *containerpb.NodePool) string {
	return complaint(g.GetConditions(), g.GetStatusMessage()) //nolint:staticcheck // GKE still fills it in
}

// complaint returns GKE's own words for what is wrong.
func complaint(conditions []*containerpb.StatusCondition, statusMessage string) string {
	return cmp.Or(strings.Join(slices.Compact(mapped(conditions, (*containerpb.StatusCondition).GetMessage)), "; "), statusMessage)
}
