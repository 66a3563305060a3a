//nolint:staticcheck // GKE still reads and fills its deprecated fields.
package model

import (
	"cmp"
	"fmt"
	"slices"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
)

const (
	controlPlaneBits      = 28
	defaultPrivateAddress = "10.128.0.2"
)

type ipEndpoints = pb.ControlPlaneEndpointsConfig_IPEndpointsConfig

func (c *Cluster) ipEndpoints() *ipEndpoints {
	return c.GetControlPlaneEndpointsConfig().GetIpEndpointsConfig()
}

func (c *Cluster) privateNodes() bool {
	return c.GetNetworkConfig().GetDefaultEnablePrivateNodes() || c.GetPrivateClusterConfig().GetEnablePrivateNodes()
}

func (c *Cluster) privateEndpointOnly() bool {
	return c.GetPrivateClusterConfig().GetEnablePrivateEndpoint()
}

// legacyPublic reports whether this is a public cluster from before Private Service Connect. Every
// later one has a private endpoint, unless its IP endpoints are off.
func (c *Cluster) legacyPublic() bool {
	ip := cmp.Or(c.ipEndpoints(), &ipEndpoints{})
	return ip.PrivateEndpoint+c.GetPrivateClusterConfig().GetPrivateEndpoint() == "" && !isFalse(ip.Enabled) && !c.privateNodes()
}

func (c *Cluster) controlPlaneCIDR() string {
	return c.GetPrivateClusterConfig().GetMasterIpv4CidrBlock()
}

func createEndpoints(env Env, c *Cluster) error {
	if err := checkEndpointRequest(c); err != nil {
		return err
	}
	old := ensure(&c.PrivateClusterConfig)
	old.PeeringName, old.PublicEndpoint = "", publicAddress(c.Id)
	c.liftEndpoints()
	ip := c.ipEndpoints()
	ip.PrivateEndpointSubnetwork = c.subnetPath(ip.PrivateEndpointSubnetwork)
	old.PrivateEndpointSubnetwork = ip.PrivateEndpointSubnetwork
	if c.controlPlaneCIDR() != "" {
		ip.PrivateEndpointSubnetwork = c.subnetPath(fmt.Sprintf("gke-%s-%s-pe-subnet", c.Name, randomHex(8)))
	}
	dns := ensure(&c.ControlPlaneEndpointsConfig.DnsEndpointConfig)
	dns.Endpoint = fmt.Sprintf("gke-%s-%s.%s.gke.goog", cut(c.Id, 36), ProjectNumber(c.Ref.Project), c.Location)
	fill(&dns.AllowExternalTraffic, new(false))
	if c.since("1.33.5") {
		fill(&dns.EnableK8STokensViaDns, new(false))
		fill(&dns.EnableK8SCertsViaDns, new(false))
	}
	old.PrivateEndpoint = c.privateAddress(env)
	c.defaultAuthorizedNetworks()
	c.mirrorEndpoints()
	return nil
}

func checkEndpointRequest(c *Cluster) error {
	old, ip := c.GetPrivateClusterConfig(), cmp.Or(c.ipEndpoints(), &ipEndpoints{})
	for _, pair := range []struct {
		field string
		both  bool
	}{
		{"master_authorized_networks_config", c.MasterAuthorizedNetworksConfig != nil && ip.AuthorizedNetworksConfig != nil},
		{"private_cluster_config.enable_private_endpoint", old.GetEnablePrivateEndpoint() && ip.EnablePublicEndpoint != nil},
		{"private_cluster_config.master_global_access_config", old.GetMasterGlobalAccessConfig() != nil && ip.GlobalAccess != nil},
		{"private_cluster_config.private_endpoint_subnetwork", old.GetPrivateEndpointSubnetwork() != "" && ip.PrivateEndpointSubnetwork != ""},
		// Real clients send both spellings of private nodes, so only a contradiction is refused.
		{"private_cluster_config.enable_private_nodes", old.GetEnablePrivateNodes() && isFalse(c.NetworkConfig.DefaultEnablePrivateNodes)},
	} {
		if pair.both {
			return invented("endpoint-fields-exclusive", "Cluster.%s cannot be set together with the field that replaces it.", pair.field)
		}
	}
	block, err := parseCIDR(c.controlPlaneCIDR())
	switch {
	case c.controlPlaneCIDR() == "":
		return nil
	case err != nil || block.Bits() != controlPlaneBits:
		return invented("master-cidr-28", "The master_ipv4_cidr_block %q must be a /28 network.", c.controlPlaneCIDR())
	case !c.privateNodes():
		return invented("master-cidr-needs-private-nodes", "The master_ipv4_cidr_block can be set only with private nodes.")
	case old.GetPrivateEndpointSubnetwork()+ip.PrivateEndpointSubnetwork != "":
		return observed("master-cidr-xor-subnet", "When masterIpv4Cidr is set, privateEndpointSubnetwork must be unset.")
	}
	return nil
}

func isFalse(flag *bool) bool { return flag != nil && !*flag }

// liftEndpoints fills today's endpoint fields from their deprecated twins, where they are unset.
func (c *Cluster) liftEndpoints() {
	old := ensure(&c.PrivateClusterConfig)
	ip := ensure(&ensure(&c.ControlPlaneEndpointsConfig).IpEndpointsConfig)
	fill(&ip.Enabled, new(true))
	fill(&ip.EnablePublicEndpoint, new(!old.EnablePrivateEndpoint))
	fill(&ip.GlobalAccess, new(old.GetMasterGlobalAccessConfig().GetEnabled()))
	fill(&ip.AuthorizedNetworksConfig, c.MasterAuthorizedNetworksConfig)
	fill(&ip.PrivateEndpointSubnetwork, old.PrivateEndpointSubnetwork)
	fill(&old.PrivateEndpoint, ip.PrivateEndpoint)
	if c.legacyPublic() {
		fill(&old.PublicEndpoint, c.Endpoint)
	}
	fill(&old.PublicEndpoint, publicAddress(c.Id))
	if old.EnablePrivateNodes {
		fill(&ensure(&c.NetworkConfig).DefaultEnablePrivateNodes, new(true))
	}
}

// mirrorEndpoints derives the addresses and the deprecated twins from today's endpoint fields.
func (c *Cluster) mirrorEndpoints() {
	old, ip := c.PrivateClusterConfig, c.ipEndpoints()
	old.EnablePrivateNodes = c.GetNetworkConfig().GetDefaultEnablePrivateNodes()
	old.MasterGlobalAccessConfig = nil
	if !ip.GetEnabled() { // dns-only-dictates-fields
		c.ControlPlaneEndpointsConfig.IpEndpointsConfig = &ipEndpoints{Enabled: new(false)}
		c.MasterAuthorizedNetworksConfig, old.EnablePrivateEndpoint, old.PrivateEndpoint = nil, false, ""
		c.Endpoint = c.ControlPlaneEndpointsConfig.GetDnsEndpointConfig().GetEndpoint()
		return
	}
	old.EnablePrivateEndpoint = !ip.GetEnablePublicEndpoint()
	ip.PrivateEndpoint, ip.PublicEndpoint = old.PrivateEndpoint, ""
	if ip.GetEnablePublicEndpoint() {
		ip.PublicEndpoint = old.PublicEndpoint
	}
	if ip.GetGlobalAccess() {
		old.MasterGlobalAccessConfig = &pb.PrivateClusterMasterGlobalAccessConfig{Enabled: true}
	} else {
		ip.GlobalAccess = nil
	}
	c.MasterAuthorizedNetworksConfig = proto.CloneOf(ip.AuthorizedNetworksConfig)
	c.Endpoint = cmp.Or(ip.PublicEndpoint, ip.PrivateEndpoint)
}

// publicAddress picks from a range kept for documentation, so that no client reaches a real host.
func publicAddress(seed string) string { return fmt.Sprintf("203.0.113.%d", 1+hash(seed)%254) }

func (c *Cluster) privateAddress(env Env) string {
	subnet := env.Subnets[cmp.Or(c.ipEndpoints().PrivateEndpointSubnetwork, c.subnet())]
	if block, err := parseCIDR(c.controlPlaneCIDR()); err == nil {
		return block.Addr().Next().Next().String()
	} else if subnet.CIDR.IsValid() {
		return subnet.CIDR.Addr().Next().Next().String()
	}
	return defaultPrivateAddress
}

// updateEndpoints serves every spelling of an endpoint change. What was not sent is kept.
func updateEndpoints(env Env, c *Cluster, u *pb.ClusterUpdate) error {
	c.liftEndpoints()
	ip, sent := c.ipEndpoints(), cmp.Or(u.GetDesiredControlPlaneEndpointsConfig().GetIpEndpointsConfig(), &ipEndpoints{})
	if subnet := c.subnetPath(sent.PrivateEndpointSubnetwork); subnet != "" && subnet != ip.PrivateEndpointSubnetwork {
		return invented("endpoint-subnet-fixed", "The private endpoint subnetwork cannot be changed.")
	}
	legacy, wasOff := c.legacyPublic(), !ip.GetEnabled()
	overlay(&ensure(&c.NetworkConfig).DefaultEnablePrivateNodes, u.DesiredDefaultEnablePrivateNodes)
	mergeUnknown(c.ControlPlaneEndpointsConfig, u.DesiredControlPlaneEndpointsConfig)
	mergeUnknown(ip, sent)
	overlay(&ip.Enabled, sent.Enabled)
	overlay(&ip.EnablePublicEndpoint, sent.EnablePublicEndpoint)
	overlay(&ip.GlobalAccess, sent.GlobalAccess)
	if u.DesiredEnablePrivateEndpoint != nil {
		ip.EnablePublicEndpoint = new(!*u.DesiredEnablePrivateEndpoint)
	}
	if access := u.GetDesiredPrivateClusterConfig().GetMasterGlobalAccessConfig(); access != nil {
		ip.GlobalAccess = &access.Enabled
	}
	if networks := cmp.Or(sent.AuthorizedNetworksConfig, u.DesiredMasterAuthorizedNetworksConfig); networks != nil {
		if legacy && isFalse(networks.GcpPublicCidrsAccessEnabled) {
			return errLegacyGoogleAccess
		}
		c.replaceAuthorizedNetworks(networks)
	}
	if wasOff {
		c.defaultAuthorizedNetworks()
	}
	if !legacy || c.privateNodes() || !ip.GetEnablePublicEndpoint() {
		fill(&c.PrivateClusterConfig.PrivateEndpoint, c.privateAddress(env))
	}
	if sent := u.GetDesiredControlPlaneEndpointsConfig().GetDnsEndpointConfig(); sent != nil {
		dns := ensure(&c.ControlPlaneEndpointsConfig.DnsEndpointConfig)
		mergeUnknown(dns, sent)
		overlay(&dns.AllowExternalTraffic, sent.AllowExternalTraffic)
		overlay(&dns.EnableK8STokensViaDns, sent.EnableK8STokensViaDns)
		overlay(&dns.EnableK8SCertsViaDns, sent.EnableK8SCertsViaDns)
	}
	c.mirrorEndpoints()
	return nil
}

func checkEndpoints(env Env, c *Cluster) error {
	if c.privateNodes() && !c.vpcNative() {
		return invented("private-needs-aliases", "Private nodes require a VPC-native cluster.")
	}
	for _, block := range prefixes(c.controlPlaneCIDR()) {
		taken := slices.Concat(c.managedRanges(), env.subnetRanges(c.VPC()))
		if i := slices.IndexFunc(taken, block.Overlaps); i >= 0 {
			return observed("master-cidr-overlap", "The given master_ipv4_cidr %s overlaps with an existing network %s.", block, taken[i])
		}
	}
	return nil
}

func checkControlPlaneConflicts(env Env, c *Cluster) error {
	for _, block := range prefixes(c.controlPlaneCIDR()) {
		if slices.ContainsFunc(env.neighbourRanges(c), block.Overlaps) {
			return observed("master-cidr-peer-overlap", "The master range %s conflicts with an existing subnet in one of the peered VPCs.", block)
		}
	}
	return nil
}

// StartIPRotation returns the change that gives the control plane a new address.
func StartIPRotation() Change {
	return clusterChange(func(_ Env, c *Cluster) error {
		if c.rotatingIP {
			return Invented.Refuse(codes.FailedPrecondition, "ip-rotation", "An IP rotation is already in progress.")
		}
		c.rotatingIP = true
		c.liftEndpoints()
		for old := c.PrivateClusterConfig.PublicEndpoint; c.PrivateClusterConfig.PublicEndpoint == old; {
			c.PrivateClusterConfig.PublicEndpoint = publicAddress(randomHex(8))
		}
		c.mirrorEndpoints()
		c.markStale(causeIPRotation)
		return nil
	})
}

// CompleteIPRotation returns the change that retires the old address.
func CompleteIPRotation() Change {
	return clusterChange(func(_ Env, c *Cluster) error {
		if !c.rotatingIP || c.awaits(causeIPRotation) {
			return Invented.Refuse(codes.FailedPrecondition, "ip-rotation", "An IP rotation must have started and recreated all nodes.")
		}
		c.rotatingIP = false
		return nil
	})
}
