package settings

import (
	"cmp"
	"path"
	"regexp"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	// Network is the cluster's VPC network.
	Network    = spec.ClusterField("networking.network")
	subnetwork = spec.ClusterField("networking.subnetwork")
	ipMode     = spec.ClusterField("networking.ipMode")
	intranode  = spec.ClusterField("networking.intranodeVisibility")
	subsetting = spec.ClusterField("networking.l4IlbSubsetting")

	needsVPCNative = spec.Need{State: spec.With(ipMode, slipwayv1.Networking_VPC_NATIVE), Name: "a VPC-native cluster"}

	computeURL = regexp.MustCompile(`^(https:)?//(www|compute)\.googleapis\.com/(compute/\w+/)?projects/`)
)

var networkSetting = clusterValue[string]{
	Rule: spec.Rule{
		Field: Network, Spelling: withoutComputeURL,
		Resolve: func(p spec.Part) { p.Cluster.Networking.Network = NetworkOf(p.Name, p.Cluster) },
		Format:  spec.NewFormat(projectPath+`/global/networks/`+rfc1035, "write the network's name, or projects/P/global/networks/N"),
	},
	Read:   readNetwork,
	Create: func(c *containerpb.Cluster, network string) { c.Network = network },
	Same:   sameResource,
}.setting()

var subnetworkSetting = clusterValue[string]{
	Rule: spec.Rule{
		Field: subnetwork, Spelling: withoutComputeURL,
		Resolve: func(p spec.Part) {
			p.Cluster.Networking.Subnetwork = subnetworkIn(p.Name, Network.Text(p.Cluster), subnetwork.Text(p.Cluster))
		},
		Format: spec.NewFormat(projectPath+`/regions/[a-z0-9-]+/subnetworks/`+rfc1035, "write the subnetwork's name, or projects/P/regions/R/subnetworks/S"),
		Check: func(c spec.Checker) {
			if region := locationOf(subnetwork.Text(c.Cluster)); region != c.Name.Region() {
				c.Refusef("it is in %s: use one in the cluster's region, %s", region, c.Name.Region())
			}
		},
		Conflicts: func(c spec.Checker) {
			host, own := spec.ProjectOf(NetworkOf(c.Name, c.Cluster)), spec.ProjectOf(subnetwork.Text(c.Cluster))
			if (Network.IsSet(c.Cluster) || c.Stage == spec.AsCreated) && host != "" && own != "" && host != own {
				c.With(Network).Refusef("it is in project %q but the network is in %q: write both as paths in the project that owns them", own, host)
			}
		},
	},
	Read: func(c *containerpb.Cluster) string {
		return cmp.Or(c.GetNetworkConfig().GetSubnetwork(), c.GetSubnetwork())
	},
	Create:     func(c *containerpb.Cluster, subnetwork string) { c.Subnetwork = subnetwork },
	Same:       sameResource,
	AdjustWant: func(s *clusterSubject) { placeSubnetwork(s.Input, s.Want, s.Got) },
	Carry: func(s *clusterInheritance) {
		placeSubnetwork(s.Input, s.Declared, s.Observed)
		s.DropWith(subnetwork, Network)
	},
}.setting()

// NetworkOf returns the full name of the network that s puts a new cluster in.
func NetworkOf(name spec.Name, s *slipwayv1.ClusterSpec) string {
	return qualify("projects/"+name.Project+"/global/networks/", cmp.Or(s.GetNetworking().GetNetwork(), "default"))
}

// readNetwork prefers the path: the top-level field holds a short name, which would hide a Shared VPC's project.
func readNetwork(c *containerpb.Cluster) string {
	return cmp.Or(c.GetNetworkConfig().GetNetwork(), c.GetNetwork())
}

func withoutComputeURL(link string) string { return computeURL.ReplaceAllString(link, "projects/") }

// subnetworkIn returns a subnetwork's path. It lies in its network's project, which under Shared VPC is not the cluster's.
func subnetworkIn(name spec.Name, network, subnetwork string) string {
	return qualify("projects/"+cmp.Or(spec.ProjectOf(network), name.Project)+"/regions/"+name.Region()+"/subnetworks/", subnetwork)
}

// placeSubnetwork resolves a short name again, if only the live cluster knows its network.
func placeSubnetwork(in plan.Input, resolved, observed *slipwayv1.ClusterSpec) {
	if subnetwork.IsSet(in.Want) && !Network.IsSet(in.Want) {
		resolved.Networking.Subnetwork = subnetworkIn(in.Name, Network.Text(observed), withoutComputeURL(subnetwork.Text(in.Want)))
	}
}

// inSharedVPC reports whether the spec names a network in another project.
func inSharedVPC(p spec.Part) bool {
	host := spec.ProjectOf(Network.Text(p.Cluster))
	return host != "" && host != p.Name.Project
}

// sameResource allows for a cluster that reports only a short name.
func sameResource(want, got string) bool { return got != "" && path.Base(want) == got }

var ipModeSetting = &clusterSetting{
	Fields: fields{ipMode},
	Rules:  rules{{Field: ipMode, Default: spec.Const(slipwayv1.Networking_VPC_NATIVE), Autopilot: spec.Always(slipwayv1.Networking_VPC_NATIVE)}},
	Read: func(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		ensure(&s.Networking).IpMode = choose(vpcNative(c), slipwayv1.Networking_VPC_NATIVE, slipwayv1.Networking_ROUTES)
	},
	// One of the two is always sent: with neither, GKE chooses.
	Create: func(c *clusterCreation) {
		policy, native := ensure(&c.GKE.IpAllocationPolicy), needsVPCNative.Holds(c.Spec)
		policy.UseRoutes, policy.UseIpAliases = !native, native
	},
}

func vpcNative(c *containerpb.Cluster) bool { return c.GetIpAllocationPolicy().GetUseIpAliases() }

var intranodeSetting = clusterFlag{
	Title: "intranode visibility", Deferred: true,
	Rule:   spec.Rule{Field: intranode, Autopilot: spec.Always(true)},
	Read:   func(c *containerpb.Cluster) bool { return c.GetNetworkConfig().GetEnableIntraNodeVisibility() },
	Create: func(c *containerpb.Cluster, on bool) { ensure(&c.NetworkConfig).EnableIntraNodeVisibility = on },
	Update: func(_ *containerpb.Cluster, on bool) proto.Message {
		return &containerpb.ClusterUpdate{DesiredIntraNodeVisibilityConfig: &containerpb.IntraNodeVisibilityConfig{Enabled: on}}
	},
}.setting()

const (
	cannotBeTurnedOff    = "once it is on, only a new cluster can have it off"
	subsettingForcedFrom = "1.36"
)

var subsettingSetting = clusterFlag{
	Title: "L4 load balancer subsetting", Caution: cannotBeTurnedOff,
	Rule: spec.Rule{
		Field: subsetting, Needs: needs{needsLoadBalancing.Doubted()}, Note: "Turning it off replaces the cluster.",
		Exception: "`false` applies only before " + subsettingForcedFrom + ", from which GKE keeps subsetting on in every cluster",
	},
	Read:   func(c *containerpb.Cluster) bool { return c.GetNetworkConfig().GetEnableL4IlbSubsetting() },
	Create: func(c *containerpb.Cluster, on bool) { ensure(&c.NetworkConfig).EnableL4IlbSubsetting = on },
	Update: func(_ *containerpb.Cluster, on bool) proto.Message {
		return &containerpb.ClusterUpdate{DesiredL4IlbSubsettingConfig: &containerpb.ILBSubsettingConfig{Enabled: on}}
	},
	Derive: func(d *clusterDerivation) {
		if subsetting.Off(d.Spec) && floorMet(subsettingForcedFrom, d.GKE.GetCurrentMasterVersion()) {
			d.Drop(subsetting)
		}
	},
	AdjustWant: func(s *clusterSubject) {
		// A new cluster would have it on too, so replacing this one is no use.
		version := s.GKE.GetCurrentMasterVersion()
		forced := version != "" && floorMet(subsettingForcedFrom, version) || s.NeverRan && subsetting.InUse(s.Got)
		if forced && subsetting.Off(s.Want) {
			s.Inapplicable(subsetting)
		}
	},
	OneWay: func(s *clusterSubject) bool { return subsetting.InUse(s.Got) },
}.setting()

var gatewaySetting = clusterFlag{
	Title: "the Gateway API",
	Rule:  spec.Rule{Field: spec.ClusterField("networking.gatewayApi"), Needs: needs{needsLoadBalancing.Doubted(), needsVPCNative.Doubted()}},
	Enums: oneEnum(gatewayChannel),
	Read: func(c *containerpb.Cluster) bool {
		return gatewayChannel(c) > containerpb.GatewayAPIConfig_CHANNEL_DISABLED
	},
	Create: func(c *containerpb.Cluster, on bool) { ensure(&c.NetworkConfig).GatewayApiConfig = gateway(on) },
	Update: func(_ *containerpb.Cluster, on bool) proto.Message {
		return &containerpb.ClusterUpdate{DesiredGatewayApiConfig: gateway(on)}
	},
}.setting()

func gatewayChannel(c *containerpb.Cluster) containerpb.GatewayAPIConfig_Channel {
	return c.GetNetworkConfig().GetGatewayApiConfig().GetChannel()
}

func gateway(on bool) *containerpb.GatewayAPIConfig {
	return &containerpb.GatewayAPIConfig{Channel: choose(on, containerpb.GatewayAPIConfig_CHANNEL_STANDARD, containerpb.GatewayAPIConfig_CHANNEL_DISABLED)}
}
