package settings

import (
	"cmp"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	privateNodes     = spec.ClusterField("networking.privateNodes")
	poolPrivateNodes = spec.PoolField("privateNodes")
	controlPlaneCIDR = spec.ClusterField("controlPlane.cidr")

	controlPlaneBlock = AddressBlock{Use: configv1.IpPool_CONTROL_PLANE, Field: controlPlaneCIDR, onlyWith: privateNodes}
)

// All the evidence for this is from before private clusters moved to Private Service Connect.
const publicNodesInDoubt = "GKE has refused public nodes in a cluster that has a controlPlane.cidr; if it still does, only a new cluster can have them"

var privateNodesSetting = clusterFlag{
	Title: "private nodes",
	Rule: spec.Rule{
		Field: privateNodes, Needs: needs{needsVPCNative},
		Note: "Pools in the spec follow, unless they set `privateNodes` themselves; that recreates their nodes.",
		Conflicts: func(c spec.Checker) {
			if c.Stage == spec.AsUpdated && privateNodes.Off(c.Cluster) && controlPlaneCIDR.IsSet(c.Cluster) {
				c.Warnf(publicNodesInDoubt)
			}
		},
	},
	Read: func(c *containerpb.Cluster) bool {
		if n := c.GetNetworkConfig(); n != nil && n.DefaultEnablePrivateNodes != nil {
			return n.GetDefaultEnablePrivateNodes()
		}
		return c.GetPrivateClusterConfig().GetEnablePrivateNodes() //nolint:staticcheck // older clusters have only this
	},
	Create: func(c *containerpb.Cluster, on bool) {
		if on {
			ensure(&c.NetworkConfig).DefaultEnablePrivateNodes = new(true)
		}
	},
	Update: func(_ *containerpb.Cluster, on bool) proto.Message {
		return &containerpb.ClusterUpdate{DesiredDefaultEnablePrivateNodes: &on}
	},
}.setting()

var poolPrivateNodesSetting = &poolSetting{
	Title: "private nodes", Fields: fields{poolPrivateNodes}, Impact: recreateNodes, UnsettledBy: fields{privateNodes}, After: fields{privateNodes},
	Rules: rules{{
		Field: poolPrivateNodes, Needs: needs{needsVPCNative},
		GKEDefault: func(p spec.Part, f *spec.Field) { spec.Put(p.Pool, f, privateNodes.InUse(p.Cluster)) },
		Conflicts: func(c spec.Checker) {
			if poolPrivateNodes.Off(c.Pool) && privateNodes.InUse(c.Cluster) && controlPlaneCIDR.IsSet(c.Cluster) {
				c.With(controlPlaneCIDR).Warnf(publicNodesInDoubt)
			}
		},
	}},
	Read: func(live plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
		// A pool that does not say is as the cluster was when it was made.
		s.PrivateNodes = cmp.Or(copyOf(g.GetNetworkConfig()).EnablePrivateNodes, new(readControlPlaneCIDR(live.Cluster) != ""))
	},
	Derive: func(d *poolDerivation) {
		if d.Spec.GetPrivateNodes() == privateNodes.InUse(d.Observed) {
			d.Drop(poolPrivateNodes)
		}
	},
	Create: func(c *poolCreation) { ensure(&c.GKE.NetworkConfig).EnablePrivateNodes = c.Spec.PrivateNodes },
	AdjustWant: func(s *poolSubject) {
		if on, ok := inherited(s, poolPrivateNodes, privateNodes); ok {
			s.Want.PrivateNodes = &on
		}
	},
	Change: func(e *poolEdit) {
		d := e.Add(&containerpb.UpdateNodePoolRequest{NodeNetworkConfig: &containerpb.NodeNetworkConfig{EnablePrivateNodes: e.Target.PrivateNodes}})
		follow(e, d, poolPrivateNodes, privateNodes)
		if e.Target.GetPrivateNodes() || !controlPlaneCIDR.IsSet(e.Cluster.Got) {
			return
		}
		// GKE may refuse this, so it goes first: else the cluster's default would be left changed.
		d.Follows = nil
		for _, other := range e.Drafts() {
			if other.WorksOn.Covers(privateNodes.Path()) {
				other.Follows = append(other.Follows, e.Path(poolPrivateNodes))
			}
		}
	},
}

var controlPlaneCIDRSetting = &clusterSetting{
	Fields: fields{controlPlaneCIDR}, UnsettledBy: fields{privateNodes},
	Rules: rules{{
		Field: controlPlaneCIDR, Exception: "it applies only with networking.privateNodes", Conflicts: controlPlaneBlock.refuseOverlaps,
		Check: func(c spec.Checker) {
			if block, ok := checkBlock(c, controlPlaneCIDR.Text(c.Cluster)); ok && block.Bits() != 28 {
				c.Refusef("%s is a /%d: GKE needs a /28", block, block.Bits())
			}
		},
	}},
	Read: func(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		ensure(&s.ControlPlane).Cidr = readControlPlaneCIDR(c)
	},
	Create: func(c *clusterCreation) {
		if privateNodes.InUse(c.Spec) {
			//nolint:staticcheck // with a block, Google's own clients send the old field too
			c.GKE.PrivateClusterConfig = &containerpb.PrivateClusterConfig{EnablePrivateNodes: true, MasterIpv4CidrBlock: controlPlaneCIDR.Text(c.Spec)}
		}
	},
	AdjustWant: func(s *clusterSubject) {
		if !s.WillBe(privateNodes) {
			s.Inapplicable(controlPlaneCIDR)
		}
	},
}

func readControlPlaneCIDR(c *containerpb.Cluster) string {
	return c.GetPrivateClusterConfig().GetMasterIpv4CidrBlock()
}
