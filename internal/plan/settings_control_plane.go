package plan

import (
	"cmp"
	"path"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

const (
	ipEndpoints         = "controlPlane.ipEndpoints"
	dnsEndpoint         = "controlPlane.dnsEndpoint"
	privateEndpointOnly = "controlPlane.privateEndpointOnly"
	globalAccess        = "controlPlane.globalAccess"
	authorizedNetworks  = "controlPlane.authorizedNetworks"
	authorizedRanges    = authorizedNetworks + ".ranges"
	peeringRoutes       = "controlPlane.peeringRoutes"
)

var controlPlaneSettings = []clusterSetting{
	{
		// One call changes them all, so no state in between can lock anyone out.
		traits: traits{
			title: "access to the control plane", owns: []string{authorizedRanges}, after: field.Set{privateNodesPath},
			caution: "this changes who can reach the Kubernetes API",
		},
		fields: []string{authorizedNetworks, privateEndpointOnly, globalAccess, ipEndpoints, dnsEndpoint},
		read:   readEndpoints,
		create: func(_ spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
			c.ControlPlaneEndpointsConfig = endpoints(s, nil)
		},
		adjustWant: adjustEndpoints,
		change: func(e *clusterEdit) {
			e.add(&containerpb.ClusterUpdate{DesiredControlPlaneEndpointsConfig: endpoints(e.target, e.gke)})
		},
	},
	{
		traits: traits{follows: field.Set{privateNodesPath}},
		fields: []string{"controlPlane.cidr"},
		read: func(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
			ensure(&s.ControlPlane).Cidr = c.GetPrivateClusterConfig().GetMasterIpv4CidrBlock()
		},
		create: func(_ spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
			if s.GetNetworking().GetPrivateNodes() {
				//nolint:staticcheck // with a block, Google's own clients send the old field too
				c.PrivateClusterConfig = &containerpb.PrivateClusterConfig{EnablePrivateNodes: true, MasterIpv4CidrBlock: s.GetControlPlane().GetCidr()}
			}
		},
		adjustWant: func(s *clusterSubject) {
			if !s.willBe(privateNodes) {
				s.inapplicable("controlPlane.cidr", "it applies only with networking.privateNodes")
			}
		},
	},
	{
		traits: traits{title: "the custom routes on the control plane's peering", note: "Only clusters from before Private Service Connect have a peering."},
		fields: []string{peeringRoutes},
		read: func(live Live, _ *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
			if p := live.Peering; p != nil {
				ensure(&s.ControlPlane).PeeringRoutes = &slipwayv1.PeeringRoutes{ImportRoutes: new(p.ImportRoutes), ExportRoutes: new(p.ExportRoutes)}
			}
		},
		adjustWant: func(s *clusterSubject) {
			switch {
			case peeringName(s.gke) == "":
				s.inapplicable(peeringRoutes, "the control plane has no peering, as GKE now uses Private Service Connect; to reach it from elsewhere, use globalAccess or dnsEndpoint")
			case s.Live.Peering == nil:
				s.inapplicable(peeringRoutes, "the peering "+peeringName(s.gke)+" was not found in the network")
			}
			s.forget(peeringRoutes + ".project")
		},
		change: func(e *clusterEdit) {
			routes := e.target.GetControlPlane().GetPeeringRoutes()
			e.add(nil).Request.Peering = &UpdatePeering{
				Network: peeredNetwork(e.Name, e.declared.GetControlPlane().GetPeeringRoutes(), e.gke), Name: peeringName(e.gke),
				ImportRoutes: routes.GetImportRoutes(), ExportRoutes: routes.GetExportRoutes(),
			}
		},
	},
}

func peeringName(c *containerpb.Cluster) string { return c.GetPrivateClusterConfig().GetPeeringName() }

func peeredNetwork(name spec.Name, routes *slipwayv1.PeeringRoutes, c *containerpb.Cluster) string {
	network := cmp.Or(c.GetNetworkConfig().GetNetwork(), c.GetNetwork())
	if routes.GetProject() == "" && strings.HasPrefix(network, "projects/") {
		return network
	}
	return "projects/" + cmp.Or(routes.GetProject(), name.Project) + "/global/networks/" + path.Base(network)
}

// ipEndpointsOf returns the cluster's IP endpoints, from the old fields if it lacks the new.
//
//nolint:staticcheck // older clusters have only the deprecated fields
func ipEndpointsOf(c *containerpb.Cluster) *containerpb.ControlPlaneEndpointsConfig_IPEndpointsConfig {
	old := c.GetPrivateClusterConfig()
	ip := copyOf(c.GetControlPlaneEndpointsConfig().GetIpEndpointsConfig())
	ip.Enabled = cmp.Or(ip.Enabled, new(true))
	ip.EnablePublicEndpoint = cmp.Or(ip.EnablePublicEndpoint, new(!old.GetEnablePrivateEndpoint()))
	ip.GlobalAccess = cmp.Or(ip.GlobalAccess, new(old.GetMasterGlobalAccessConfig().GetEnabled()))
	ip.AuthorizedNetworksConfig = cmp.Or(ip.AuthorizedNetworksConfig, c.GetMasterAuthorizedNetworksConfig())
	return ip
}

func readEndpoints(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
	cp, ip := ensure(&s.ControlPlane), ipEndpointsOf(c)
	cp.DnsEndpoint = new(c.GetControlPlaneEndpointsConfig().GetDnsEndpointConfig().GetAllowExternalTraffic())
	if cp.IpEndpoints = ip.Enabled; !ip.GetEnabled() {
		return
	}
	cp.PrivateEndpointOnly, cp.GlobalAccess = new(!ip.GetEnablePublicEndpoint()), ip.GlobalAccess
	authorized := ip.GetAuthorizedNetworksConfig()
	cp.AuthorizedNetworks = &slipwayv1.AuthorizedNetworks{Enabled: new(authorized.GetEnabled())}
	if authorized.GetEnabled() {
		for _, block := range authorized.GetCidrBlocks() {
			cp.AuthorizedNetworks.Ranges = append(cp.AuthorizedNetworks.Ranges, &slipwayv1.AuthorizedNetworks_Range{Name: block.GetDisplayName(), Cidr: block.GetCidrBlock()})
		}
	}
}

func adjustEndpoints(s *clusterSubject) {
	if !s.willBe(ipEndpoints) {
		for _, name := range []string{authorizedNetworks, privateEndpointOnly, globalAccess} {
			s.inapplicable(name, "it applies only with controlPlane.ipEndpoints")
		}
		return
	}
	if !s.got.GetControlPlane().GetIpEndpoints() {
		// The endpoints must come back as they were declared, not open to all for a while.
		s.Scope.Add(children(s.at, []string{authorizedNetworks, privateEndpointOnly, globalAccess})...)
		s.got.ControlPlane.AuthorizedNetworks = &slipwayv1.AuthorizedNetworks{Enabled: new(false)}
	}
	// The list is owned whole. Dropping the last range revokes it, and leaves the door shut.
	if !has(s.want, authorizedRanges) && (has(s.want, authorizedNetworks) || has(s.owned, authorizedRanges)) {
		s.remove(authorizedRanges)
	}
}

// endpoints returns the configuration that s describes, keeping the parts of
// the current one that a spec has no field for.
func endpoints(s *slipwayv1.ClusterSpec, current *containerpb.Cluster) *containerpb.ControlPlaneEndpointsConfig {
	cp := s.GetControlPlane()
	ip := &containerpb.ControlPlaneEndpointsConfig_IPEndpointsConfig{Enabled: cmp.Or(cp.IpEndpoints, new(true))}
	config := &containerpb.ControlPlaneEndpointsConfig{IpEndpointsConfig: ip}
	if cp.DnsEndpoint != nil {
		config.DnsEndpointConfig = copyOf(current.GetControlPlaneEndpointsConfig().GetDnsEndpointConfig())
		config.DnsEndpointConfig.Endpoint, config.DnsEndpointConfig.AllowExternalTraffic = "", cp.DnsEndpoint
	}
	if !ip.GetEnabled() {
		return config
	}
	ip.GlobalAccess, ip.EnablePublicEndpoint = cp.GlobalAccess, new(!cp.GetPrivateEndpointOnly())
	if authorized := cp.GetAuthorizedNetworks(); authorized != nil {
		networks := copyOf(ipEndpointsOf(current).GetAuthorizedNetworksConfig())
		networks.Enabled = authorized.GetEnabled()
		networks.CidrBlocks = mapped(authorized.GetRanges(), func(r *slipwayv1.AuthorizedNetworks_Range) *containerpb.MasterAuthorizedNetworksConfig_CidrBlock {
			return &containerpb.MasterAuthorizedNetworksConfig_CidrBlock{DisplayName: r.GetName(), CidrBlock: r.GetCidr()}
		})
		if cp.GetPrivateEndpointOnly() && networks.GetGcpPublicCidrsAccessEnabled() {
			networks.GcpPublicCidrsAccessEnabled = new(false) // there is no public endpoint left to admit them to
		}
		ip.AuthorizedNetworksConfig = networks
	}
	return config
}
