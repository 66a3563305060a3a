package settings

import (
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/spec"
)

var poolName = spec.PoolField("name")

// poolRules are about the pools as a whole. The planner adds and removes pools itself.
var poolRules = rules{
	{
		Field: spec.NodePools, Autopilot: spec.Forbidden, Conflicts: checkAnOrdinaryPoolRemains,
		Check: func(c spec.Checker) {
			spec.Distinct(c, c.Cluster.GetNodePools(), "name", (*slipwayv1.NodePool).GetName)
		},
	},
	{Field: poolName, Format: spec.ShortName, Note: "The new pool runs before the old one is drained."},
}

// checkAnOrdinaryPoolRemains looks for a pool that can run GKE's own pods. A spec as
// written cannot tell, as the cluster may have pools that it does not name.
func checkAnOrdinaryPoolRemains(c spec.Checker) {
	linux := where(c.Cluster.GetNodePools(), func(p *slipwayv1.NodePool) bool { return !isWindows(p) })
	switch {
	case c.Stage == spec.AsWritten:
	case len(linux) == 0:
		c.Refusef("GKE requires a Linux pool beside Windows pools, to run its own pods: keep one, or add one")
	case !slices.ContainsFunc(linux, func(p *slipwayv1.NodePool) bool { return !p.GetGvisor() }):
		c.Warnf("every Linux pool has gVisor, and GKE documents that it needs one without, to run its own pods")
	}
}
