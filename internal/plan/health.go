package plan

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	"github.com/slipway/slipway/internal/fault"
)

// noteSettling notes the work of GKE's that the plan must wait for.
func (p *Planner) noteSettling() {
	if settling(p.Live.Cluster) {
		p.Settlef("the cluster is %s", p.Live.Cluster.GetStatus())
	}
	for _, g := range p.Live.Pools() {
		if Busy(g) && p.answersFor(g.GetName()) && p.Ours(g.GetName()) {
			p.Settlef("pool %s is %s", g.GetName(), g.GetStatus())
		}
	}
}

// noteHealth notes what is wrong and no step mends. Only RUNNING is healthy, so
// a status that our client does not know is not.
func (p *Planner) noteHealth() {
	c := p.Live.Cluster
	if c.GetStatus() != containerpb.Cluster_RUNNING && !settling(c) {
		words := complaint(c.GetConditions(), c.GetStatusMessage()) //nolint:staticcheck // GKE still fills it in
		advice := "mend it in GKE and reconcile, or delete it, with deletionProtection off"
		if containerpb.Cluster_Status_name[int32(c.GetStatus())] == "" {
			advice = "this version of Slipway does not know that status, so look at the cluster in GKE, or upgrade Slipway"
		}
		p.plan.Unhealthy.Addf(fault.GKEFailed, "", "GKE reports the cluster as %s: %s; %s", c.GetStatus(), cmp.Or(words, "it gives no reason"), advice)
	}
	seenTo := setOf(mapped(p.drafts, func(d *Draft) string { return d.Pool }))
	for _, v := range p.plan.Unhealthy {
		pool, _ := v.Field.PoolName()
		seenTo[pool] = true
	}
	for _, pool := range p.pools {
		switch {
		case seenTo[pool.Pool] || !p.answersFor(pool.Pool):
		case broken(pool.GKE):
			p.plan.Unhealthy.Addf(fault.GKEFailed, pool.at, "GKE reports the pool as %s: %s; mend it in GKE and reconcile, or remove or rename it, with maxImpact=DELETE_NODE_POOL",
				pool.GKE.GetStatus(), cmp.Or(poolComplaint(pool.GKE), "it gives no reason"))
		case !Busy(pool.GKE) && !p.Live.hasGroups(pool.GKE) && (p.Repairs || p.changesPool(pool.Pool)):
			p.plan.Unhealthy.Addf(fault.GKEFailed, pool.at, "%s; try again, or give the pool a new name to have it made anew", noGroups)
		}
	}
}

// changesPool reports whether the pool is wanted otherwise than it was applied.
func (p *Planner) changesPool(name string) bool {
	return !p.appliedPools[name].EqualVT(p.wantPools[name])
}

const noGroups = "Compute Engine does not show the pool's instance groups"

// PoolTrouble returns why the named pool cannot be counted on to run pods: one
// word for programs, and a sentence. Both are empty if it can.
func PoolTrouble(live Live, name string) (reason, message string) {
	switch g := livePoolsByName(live.Cluster)[name]; {
	case live.Autopilot() || Busy(g):
		return "", ""
	case g == nil:
		return "PoolAbsent", "GKE does not have pool " + name + ". Reconcile to create it."
	case broken(g):
		return "PoolUnhealthy", "Pool " + name + " is " + g.GetStatus().String() + ". " + poolComplaint(g)
	case !live.hasGroups(g):
		return "PoolUnhealthy", "Pool " + name + " may have no nodes: " + noGroups + "."
	default:
		return "", ""
	}
}

func settling(c *containerpb.Cluster) bool {
	status := c.GetStatus()
	return status == containerpb.Cluster_PROVISIONING || status == containerpb.Cluster_RECONCILING || status == containerpb.Cluster_STOPPING
}

// Busy reports whether GKE is working on the pool.
func Busy(g *containerpb.NodePool) bool {
	status := g.GetStatus()
	return status == containerpb.NodePool_PROVISIONING || status == containerpb.NodePool_RECONCILING || status == containerpb.NodePool_STOPPING
}

func broken(g *containerpb.NodePool) bool {
	return g != nil && g.GetStatus() != containerpb.NodePool_RUNNING && !Busy(g)
}

func poolComplaint(g *containerpb.NodePool) string {
	return complaint(g.GetConditions(), g.GetStatusMessage()) //nolint:staticcheck // GKE still fills it in
}

// complaint returns GKE's own words for what is wrong.
func complaint(conditions []*containerpb.StatusCondition, statusMessage string) string {
	return cmp.Or(strings.Join(slices.Compact(mapped(conditions, (*containerpb.StatusCondition).GetMessage)), "; "), statusMessage)
}
