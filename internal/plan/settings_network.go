package plan

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

var networkSettings = []clusterSetting{
	clusterValue[string]{
		field: "networking.network",
		// The top-level fields hold short names, which would hide a Shared VPC's project.
		read:   func(c *containerpb.Cluster) string { return cmp.Or(c.GetNetworkConfig().GetNetwork(), c.GetNetwork()) },
		create: func(c *containerpb.Cluster, network string) { c.Network = network },
		same:   sameResource,
	}.setting(),
	clusterValue[string]{
		field: "networking.subnetwork",
		read: func(c *containerpb.Cluster) string {
			return cmp.Or(c.GetNetworkConfig().GetSubnetwork(), c.GetSubnetwork())
		},
		create: func(c *containerpb.Cluster, subnetwork string) { c.Subnetwork = subnetwork },
		same:   sameResource,
	}.setting(),
	{
		fields: []string{"networking.ipMode"},
		read: func(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
			ensure(&s.Networking).IpMode = choose(vpcNative(c), slipwayv1.Networking_VPC_NATIVE, slipwayv1.Networking_ROUTES)
		},
		// One of the two is always sent: with neither, GKE chooses.
		create: func(_ spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
			routes := s.GetNetworking().GetIpMode() == slipwayv1.Networking_ROUTES
			policy := ensure(&c.IpAllocationPolicy)
			policy.UseRoutes, policy.UseIpAliases = routes, !routes
		},
	},
	clusterValue[string]{
		field: "networking.podRange",
		read:  func(c *containerpb.Cluster) string { return c.GetIpAllocationPolicy().GetClusterSecondaryRangeName() },
		create: func(c *containerpb.Cluster, name string) {
			ensure(&c.IpAllocationPolicy).ClusterSecondaryRangeName = name
		},
	}.setting(),
	clusterValue[string]{
		field: "networking.serviceRange",
		read:  func(c *containerpb.Cluster) string { return c.GetIpAllocationPolicy().GetServicesSecondaryRangeName() },
		create: func(c *containerpb.Cluster, name string) {
			ensure(&c.IpAllocationPolicy).ServicesSecondaryRangeName = name
		},
	}.setting(),
	clusterValue[string]{
		field: "networking.podCidr",
		read: func(c *containerpb.Cluster) string {
			return cmp.Or(c.GetIpAllocationPolicy().GetClusterIpv4CidrBlock(), c.GetClusterIpv4Cidr())
		},
		create: func(c *containerpb.Cluster, cidr string) {
			if vpcNative(c) {
				c.IpAllocationPolicy.ClusterIpv4CidrBlock = cidr
			} else {
				c.ClusterIpv4Cidr = cidr
			}
		},
		same: sameBlock,
	}.setting(),
	clusterValue[string]{
		field: "networking.serviceCidr",
		read: func(c *containerpb.Cluster) string {
			return cmp.Or(c.GetIpAllocationPolicy().GetServicesIpv4CidrBlock(), c.GetServicesIpv4Cidr())
		},
		create: func(c *containerpb.Cluster, cidr string) { ensure(&c.IpAllocationPolicy).ServicesIpv4CidrBlock = cidr },
		same:   sameBlock,
	}.setting(),
	clusterValue[int32]{
		field: "networking.maxPodsPerNode",
		read: func(c *containerpb.Cluster) int32 {
			// Autopilot reports a figure that its nodes do not follow.
			return choose(c.GetAutopilot().GetEnabled(), 0, int32(c.GetDefaultMaxPodsConstraint().GetMaxPodsPerNode()))
		},
		create: func(c *containerpb.Cluster, pods int32) {
			c.DefaultMaxPodsConstraint = &containerpb.MaxPodsConstraint{MaxPodsPerNode: int64(pods)}
		},
	}.setting(),
	{
		traits: traits{title: "the extra pod ranges", late: true, owns: []string{"networking.extraPodRanges"}},
		fields: []string{"networking.extraPodRanges"},
		read: func(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
			ensure(&s.Networking).ExtraPodRanges = slices.Clone(c.GetIpAllocationPolicy().GetAdditionalPodRangesConfig().GetPodRangeNames())
		},
		adjustWant: func(s *clusterSubject) {
			others := minus(s.got.GetNetworking().GetExtraPodRanges(), s.owned.GetNetworking().GetExtraPodRanges())
			n := ensure(&s.want.Networking)
			if n.ExtraPodRanges = union(others, n.GetExtraPodRanges()); len(n.GetExtraPodRanges()) == 0 {
				s.remove("networking.extraPodRanges")
			}
		},
		change: changeExtraPodRanges,
	},
	clusterFlag{
		traits: traits{title: "private nodes", note: "Pools in the spec follow, unless they set `privateNodes` themselves; that recreates their nodes. A cluster with `controlPlane.cidr` cannot go back to public nodes."},
		field:  privateNodes,
		read: func(c *containerpb.Cluster) bool {
			if n := c.GetNetworkConfig(); n != nil && n.DefaultEnablePrivateNodes != nil {
				return n.GetDefaultEnablePrivateNodes()
			}
			return c.GetPrivateClusterConfig().GetEnablePrivateNodes() //nolint:staticcheck // older clusters have only this
		},
		create: func(c *containerpb.Cluster, on bool) {
			if on {
				ensure(&c.NetworkConfig).DefaultEnablePrivateNodes = new(true)
			}
		},
		update: func(_ *containerpb.Cluster, on bool) proto.Message {
			return &containerpb.ClusterUpdate{DesiredDefaultEnablePrivateNodes: &on}
		},
		oneWay: func(s *clusterSubject) bool { return s.got.GetNetworking().GetPrivateNodes() && bornPrivate(s.gke) },
	}.setting(),
	clusterFlag{
		traits: traits{title: "intranode visibility", deferred: true},
		field:  "networking.intranodeVisibility",
		read:   func(c *containerpb.Cluster) bool { return c.GetNetworkConfig().GetEnableIntraNodeVisibility() },
		create: func(c *containerpb.Cluster, on bool) { ensure(&c.NetworkConfig).EnableIntraNodeVisibility = on },
		update: func(_ *containerpb.Cluster, on bool) proto.Message {
			return &containerpb.ClusterUpdate{DesiredIntraNodeVisibilityConfig: &containerpb.IntraNodeVisibilityConfig{Enabled: on}}
		},
	}.setting(),
	clusterFlag{
		traits: traits{title: "L4 load balancer subsetting", caution: cannotBeTurnedOff, note: "Turning it off replaces the cluster. From 1.36 it is always active."},
		field:  "networking.l4IlbSubsetting",
		read:   func(c *containerpb.Cluster) bool { return c.GetNetworkConfig().GetEnableL4IlbSubsetting() },
		create: func(c *containerpb.Cluster, on bool) { ensure(&c.NetworkConfig).EnableL4IlbSubsetting = on },
		update: func(_ *containerpb.Cluster, on bool) proto.Message {
			return &containerpb.ClusterUpdate{DesiredL4IlbSubsettingConfig: &containerpb.ILBSubsettingConfig{Enabled: on}}
		},
		adjustWant: func(s *clusterSubject) {
			// A new cluster would have it on too, so replacing this one is no use.
			forced := s.versions.controlPlane.known && floorMet(subsettingForcedFrom, s.got.GetMinVersion()) || s.NeverRan && s.got.GetNetworking().GetL4IlbSubsetting()
			if forced && !s.want.GetNetworking().GetL4IlbSubsetting() {
				s.inapplicable("networking.l4IlbSubsetting", "GKE keeps subsetting on in this cluster, as in all from "+subsettingForcedFrom)
			}
		},
		oneWay: func(s *clusterSubject) bool { return s.got.GetNetworking().GetL4IlbSubsetting() },
	}.setting(),
	clusterFlag{
		traits: traits{title: "the Gateway API"},
		field:  "networking.gatewayApi",
		enums:  oneEnum(gatewayChannel),
		read: func(c *containerpb.Cluster) bool {
			return gatewayChannel(c) > containerpb.GatewayAPIConfig_CHANNEL_DISABLED
		},
		create: func(c *containerpb.Cluster, on bool) { ensure(&c.NetworkConfig).GatewayApiConfig = gateway(on) },
		update: func(_ *containerpb.Cluster, on bool) proto.Message {
			return &containerpb.ClusterUpdate{DesiredGatewayApiConfig: gateway(on)}
		},
	}.setting(),
	{
		traits: traits{
			title: "the cluster's DNS",
			note:  "A change of domain, or to or from `VPC` scope, replaces the cluster. Pods switch provider when their pool changes version.",
		},
		fields: []string{"networking.dns"},
		enums: func(c *containerpb.Cluster) []protoreflect.Enum {
			dns := c.GetNetworkConfig().GetDnsConfig()
			return []protoreflect.Enum{dns.GetClusterDns(), dns.GetClusterDnsScope()}
		},
		read: func(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
			dns := &slipwayv1.Dns{Provider: slipwayv1.Dns_KUBE_DNS}
			if g := c.GetNetworkConfig().GetDnsConfig(); g.GetClusterDns() == containerpb.DNSConfig_CLOUD_DNS {
				dns.Provider, dns.Domain = slipwayv1.Dns_CLOUD_DNS, g.GetClusterDnsDomain()
				dns.Scope = choose(g.GetClusterDnsScope() == containerpb.DNSConfig_VPC_SCOPE, slipwayv1.Dns_VPC, slipwayv1.Dns_CLUSTER)
			}
			ensure(&s.Networking).Dns = dns
		},
		create: func(_ spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
			ensure(&c.NetworkConfig).DnsConfig = dnsConfig(nil, s.GetNetworking().GetDns())
		},
		adjustWant: func(s *clusterSubject) {
			if s.want.GetNetworking().GetDns().GetDomain() == "cluster.local" && s.got.GetNetworking().GetDns().GetDomain() == "" {
				s.forget("networking.dns.domain")
			}
		},
		oneWay: func(s *clusterSubject) bool {
			want, got := s.want.GetNetworking().GetDns(), s.got.GetNetworking().GetDns()
			newDomain := want.GetDomain() != "" && want.GetDomain() != got.GetDomain()
			return newDomain || want.GetScope() == slipwayv1.Dns_VPC || got.GetScope() == slipwayv1.Dns_VPC
		},
		change: func(e *clusterEdit) {
			dns := e.target.GetNetworking().GetDns()
			d := e.add(&containerpb.ClusterUpdate{DesiredDnsConfig: dnsConfig(e.gke.GetNetworkConfig().GetDnsConfig(), dns)})
			d.PendingEffect = "pods use " + dns.GetProvider().String() + " once their pool moves to another version or is replaced"
		},
	},
}

const (
	cannotBeTurnedOff    = "once it is on, only a new cluster can have it off"
	subsettingForcedFrom = "1.36"
)

func vpcNative(c *containerpb.Cluster) bool { return c.GetIpAllocationPolicy().GetUseIpAliases() }

// bornPrivate reports whether the cluster has a block for its control plane,
// with which GKE refuses public nodes.
func bornPrivate(c *containerpb.Cluster) bool {
	return c.GetPrivateClusterConfig().GetMasterIpv4CidrBlock() != ""
}

// sameResource allows for a cluster that reports only a short name.
func sameResource(want, got string) bool { return got != "" && path.Base(want) == got }

// sameBlock allows for GKE turning a size into a block.
func sameBlock(want, got string) bool {
	return strings.HasPrefix(want, "/") && strings.HasSuffix(got, want)
}

func gatewayChannel(c *containerpb.Cluster) containerpb.GatewayAPIConfig_Channel {
	return c.GetNetworkConfig().GetGatewayApiConfig().GetChannel()
}

func gateway(on bool) *containerpb.GatewayAPIConfig {
	return &containerpb.GatewayAPIConfig{Channel: choose(on, containerpb.GatewayAPIConfig_CHANNEL_STANDARD, containerpb.GatewayAPIConfig_CHANNEL_DISABLED)}
}

func dnsConfig(current *containerpb.DNSConfig, dns *slipwayv1.Dns) *containerpb.DNSConfig {
	config := copyOf(current)
	config.ClusterDns = namesake[containerpb.DNSConfig_Provider](dns.GetProvider())
	if dns.GetProvider() == slipwayv1.Dns_CLOUD_DNS {
		config.ClusterDnsScope = choose(dns.GetScope() == slipwayv1.Dns_VPC, containerpb.DNSConfig_VPC_SCOPE, containerpb.DNSConfig_CLUSTER_SCOPE)
		config.ClusterDnsDomain = cmp.Or(dns.GetDomain(), config.GetClusterDnsDomain())
	}
	return config
}

// changeExtraPodRanges sends what to add and what to remove: GKE takes no full list.
func changeExtraPodRanges(e *clusterEdit) {
	from, to := e.got.GetNetworking().GetExtraPodRanges(), e.target.GetNetworking().GetExtraPodRanges()
	if added := minus(to, from); len(added) > 0 {
		e.add(&containerpb.ClusterUpdate{AdditionalPodRangesConfig: &containerpb.AdditionalPodRangesConfig{PodRangeNames: added}}).
			as("add", "Add the pod ranges "+strings.Join(added, ", "))
	}
	removed := minus(from, to)
	if len(removed) == 0 {
		return
	}
	d := e.add(&containerpb.ClusterUpdate{RemovedAdditionalPodRangesConfig: &containerpb.AdditionalPodRangesConfig{PodRangeNames: removed}}).
		as("remove", "Remove the pod ranges "+strings.Join(removed, ", "))
	d.fields = nil // new pools need not wait for it, and it may wait for them
	isRemoved := setOf(removed)
	for _, pool := range e.got.GetNodePools() {
		switch {
		case !isRemoved[pool.GetPodRange()]:
		case len(e.wholePools[pool.GetName()]) > 0:
			d.after = append(d.after, field.Pool(pool.GetName()))
		default:
			e.refuse(fault.InvalidSpec, extraPodRangesPath, "pool %s takes its pods' addresses from %q: keep the range, or remove the pool too", pool.GetName(), pool.GetPodRange())
		}
	}
}
