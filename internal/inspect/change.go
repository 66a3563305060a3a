// Package inspect says, without I/O, what a change to a cluster would break inside it.
// A Change names the kinds of object that its rules need, the caller reads those into
// Objects, and the Change judges them.
package inspect

import (
	"maps"
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

// A Change is what is about to be done to a cluster, as the rules see it. The zero value changes nothing.
type Change struct {
	before, after state
	addresses     addresses

	// asItIs is set if nothing is about to be done. after is then the cluster with its policies enforced.
	asItIs    bool
	deletes   bool
	upgrades  bool
	policyGap bool // Calico goes off some time before Dataplane V2 comes on

	drainsAll     bool
	drainedPools  map[string]bool
	drainedPlaces map[place]bool    // also those that a later step fills again
	successors    map[string]string // by the pool that each replaces
}

// Of returns what a plan's steps change. actual is the cluster as GKE last showed
// it, or nil. It supplies what in.Live lacks if that is only a projection of a spec.
// ahead is the steps that other operations will take first, if in.Live does not show them.
func Of(in plan.Input, p plan.Plan, actual *containerpb.Cluster, ahead ...plan.Step) Change {
	creates := func(s plan.Step) bool {
		_, ok := s.Request.GKE.(*containerpb.CreateClusterRequest)
		return ok
	}
	switch {
	case p.Replaces:
		return Deleting(in.Live)
	case in.Live.Cluster == nil || len(p.Steps) == 0 || slices.ContainsFunc(p.Steps, creates):
		return Change{}
	}
	if actual == nil {
		actual = in.Live.Cluster
	}
	c := Change{
		before: stateOf(in.Live), addresses: addressesOf(actual),
		drainedPools: map[string]bool{}, drainedPlaces: map[place]bool{}, successors: map[string]string{},
	}
	if in.Live.Projected() {
		c.before.complete(stateOf(plan.Live{Cluster: actual}), in)
	}
	for _, step := range ahead {
		c.before.apply(step)
	}
	c.after = c.before
	c.after.pools = maps.Clone(c.before.pools)
	for _, step := range p.Steps {
		c.take(step)
	}
	for _, g := range in.Want.GetNodePools() {
		if g.GetReplaces() != "" {
			c.successors[g.GetReplaces()] = g.GetName()
		}
	}
	return c
}

// Deleting returns the deletion of a cluster.
func Deleting(live plan.Live) Change { return Change{deletes: live.Cluster != nil} }

// AsItIs returns no change at all. Its findings are what is amiss already, and what
// would break if policies that nothing enforces were enforced. None of them is BREAKS.
func AsItIs(live plan.Live) Change {
	if live.Cluster == nil {
		return Change{}
	}
	now := stateOf(live)
	c := Change{before: now, after: now, addresses: addressesOf(live.Cluster), asItIs: true}
	switch {
	case now.enforces():
	case now.autopilot:
		c.after.enforcer = dataplaneV2 // Autopilot has no Calico
	default:
		c.after.enforcer = calico
	}
	return c
}

// take goes by a step's request, as that is all that GKE acts on.
func (c *Change) take(step plan.Step) {
	had := c.after.places()
	c.after.apply(step)
	has := c.after.places()
	for p := range had {
		if _, stays := c.after.pools[p.pool]; !has[p] && (stays || c.after.autopilot) {
			c.drainedPlaces[p] = true
		}
	}
	c.policyGap = c.policyGap || step.Key == settings.OpensPolicyGap
	drains := step.Impact >= slipwayv1.Plan_RECREATE_NODES
	// A change of zones drains only the nodes of those that go, which drainedPlaces now has.
	switch r := step.Request.GKE.(type) {
	case *containerpb.UpdateClusterRequest:
		c.upgrades = c.upgrades || r.GetUpdate().GetDesiredMasterVersion() != ""
		drains = drains && len(r.GetUpdate().GetDesiredLocations()) == 0
	case *containerpb.UpdateNodePoolRequest:
		c.upgrades = c.upgrades || r.GetNodeVersion() != ""
		drains = drains && len(r.GetLocations()) == 0
	case *containerpb.SetNodePoolSizeRequest, *containerpb.SetNodePoolAutoscalingRequest:
		drains = step.Evicts
	}
	switch {
	case drains && step.Pool == "":
		c.drainsAll = true
	case drains:
		c.drainedPools[step.Pool] = true
	}
}

func (c Change) startsEnforcing() bool { return !c.before.enforces() && c.after.enforces() }

func (c Change) changesEnforcer() bool {
	return c.after.enforces() && c.before.enforcer != c.after.enforcer
}

func (c Change) movesToV2() bool { return c.changesEnforcer() && c.after.enforcer == dataplaneV2 }

// gkeMetadata reports whether the pods that are now on a pool have GKE's metadata server, before and after.
func (c Change) gkeMetadata(pool string) (before, after bool) {
	before = c.before.gkeMetadata(pool)
	if _, stays := c.after.pools[pool]; !stays {
		pool = c.successors[pool]
	}
	return before, c.after.gkeMetadata(pool)
}

func (c Change) startsGKEMetadata() bool {
	for name := range c.before.pools {
		if before, after := c.gkeMetadata(name); after && !before {
			return true
		}
	}
	return false
}
