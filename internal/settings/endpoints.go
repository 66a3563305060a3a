package settings

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	ipEndpoints         = spec.ClusterField("controlPlane.ipEndpoints")
	dnsEndpoint         = spec.ClusterField("controlPlane.dnsEndpoint")
	privateEndpointOnly = spec.ClusterField("controlPlane.privateEndpointOnly")
	globalAccess        = spec.ClusterField("controlPlane.globalAccess")
	authorizedNetworks  = spec.ClusterField("controlPlane.authorizedNetworks")
	restricted          = authorizedNetworks.Child("enabled")
	authorizedRanges    = authorizedNetworks.Child("ranges")
	googleCloudAccess   = authorizedNetworks.Child("googleCloudAccess")

	// ofIPEndpoints is the fields that mean nothing without those.
	ofIPEndpoints = fields{authorizedNetworks, privateEndpointOnly, globalAccess}
)

const onlyWithIPEndpoints = "it applies only with controlPlane.ipEndpoints"

// One call changes them all, so no state in between can lock anyone out.
var endpointsSetting = &clusterSetting{
	Title:  "access to the control plane",
	Fields: fields{authorizedNetworks, privateEndpointOnly, globalAccess, ipEndpoints, dnsEndpoint},
	Owns:   fields{authorizedRanges}, After: fields{privateNodes}, Caution: "this changes who can reach the Kubernetes API",
	Rules: rules{
		{Field: authorizedNetworks, Exception: onlyWithIPEndpoints},
		{
			Field: authorizedRanges, CheckSent: refuseBlankRanges, Check: checkRanges, Conflicts: rangeConflicts,
			Normalize: func(p spec.Part) {
				a := p.Cluster.GetControlPlane().GetAuthorizedNetworks()
				a.Ranges = spec.SetBy(a.GetRanges(), (*slipwayv1.AuthorizedNetworks_Range).GetCidr)
			},
		},
		{
			Field: googleCloudAccess, Exception: "it applies only while authorized networks restrict access",
			// Taken to ask for the restriction, it would revoke every range.
			ImpliesNothing: true,
			Check: func(c spec.Checker) {
				if written := c.Written.Cluster; googleCloudAccess.InUse(written) && !restricted.IsSet(written) && !authorizedRanges.IsSet(written) {
					c.Refusef("it needs the restriction in the spec: give the `ranges`, or set `enabled` to true for none")
				}
			},
			Note: "Turning the restriction on makes it `false`, unless it is set. A cluster that is already restricted keeps what it has.",
			Default: func(p spec.Part, f *spec.Field) {
				if restricted.InUse(p.Cluster) || !restricted.IsSet(p.Cluster) && authorizedRanges.IsSet(p.Cluster) {
					spec.Put(p.Cluster, f, false)
				}
			},
			Conflicts: func(c spec.Checker) {
				// In an update it may be just what the cluster has, and changeEndpoints then turns it off.
				if c.Stage != spec.AsUpdated && googleCloudAccess.InUse(c.Cluster) && privateEndpointOnly.InUse(c.Cluster) && !ipEndpoints.Off(c.Cluster) {
					c.With(privateEndpointOnly).Refusef("GKE refuses it where the control plane has only a private endpoint: set one of the two to false")
				}
			},
		},
		{Field: privateEndpointOnly, Exception: onlyWithIPEndpoints, Conflicts: func(c spec.Checker) {
			if privateEndpointOnly.InUse(c.Cluster) && !ipEndpoints.Off(c.Cluster) && restricted.Off(c.Cluster) {
				c.With(authorizedNetworks).Refusef("GKE requires authorized networks with it: set %s to true, with or without ranges", restricted)
			}
		}},
		{Field: globalAccess, Exception: onlyWithIPEndpoints},
		{Field: ipEndpoints, Conflicts: func(c spec.Checker) {
			if ipEndpoints.Off(c.Cluster) && dnsEndpoint.Off(c.Cluster) {
				c.With(dnsEndpoint).Warnf("with the DNS endpoint off too, kubectl cannot reach the control plane: set %s to true", dnsEndpoint)
			}
		}},
	},
	Read: readEndpoints,
	Derive: func(d *clusterDerivation) {
		if googleCloudAccess.InUse(d.Spec) {
			d.Drop(googleCloudAccess) // it is GKE's default, so leave it unset for plans to warn of
		}
	},
	Create: func(c *clusterCreation) { c.GKE.ControlPlaneEndpointsConfig = endpoints(c.Spec, nil) },
	Carry: func(s *clusterInheritance) {
		if googleCloudAccess.InUse(s.Observed) && restricted.InUse(s.Carried) {
			spec.Put(s.Carried, googleCloudAccess, true)
		}
	},
	AdjustWant: adjustEndpoints,
	Change:     changeEndpoints,
	Upkeep:     warnOfGoogleCloudAccess,
}

// refuseBlankRanges stops a form's empty row from reading as no list at all, which
// would leave a new control plane open, or revoke every range of an old one.
func refuseBlankRanges(c spec.Checker) {
	filled := func(r *slipwayv1.AuthorizedNetworks_Range) bool { return proto.Size(r) > 0 }
	if !restricted.Off(c.Cluster) && !slices.ContainsFunc(rangesOf(c.Cluster), filled) {
		c.Refusef("an entry is blank: give it a cidr, or remove it and set `enabled` to true for no ranges or to false for no restriction")
	}
}

func rangesOf(s *slipwayv1.ClusterSpec) []*slipwayv1.AuthorizedNetworks_Range {
	return s.GetControlPlane().GetAuthorizedNetworks().GetRanges()
}

func checkRanges(c spec.Checker) {
	spec.Distinct(c, rangesOf(c.Cluster), "cidr", (*slipwayv1.AuthorizedNetworks_Range).GetCidr)
	for _, r := range rangesOf(c.Cluster) {
		if r.GetCidr() != "" {
			checkBlock(c, r.GetCidr())
		}
	}
}

// privateBlocks are the addresses that a control plane without a public endpoint can be reached from.
var privateBlocks = mapped(strings.Fields(`10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 192.0.0.0/24 192.0.2.0/24
	198.51.100.0/24 203.0.113.0/24 192.88.99.0/24 198.18.0.0/15 240.0.0.0/4`), netip.MustParsePrefix)

func rangeConflicts(c spec.Checker) {
	if ipEndpoints.Off(c.Cluster) {
		return
	}
	if n := len(rangesOf(c.Cluster)); n > 50 && privateNodes.Off(c.Cluster) {
		c.With(privateNodes).Refusef("there are %d ranges: GKE takes 50, or 100 with private nodes", n)
	}
	for _, r := range rangesOf(c.Cluster) {
		block, err := netip.ParsePrefix(r.GetCidr())
		if err == nil && privateEndpointOnly.InUse(c.Cluster) && !slices.ContainsFunc(privateBlocks, func(p netip.Prefix) bool { return within(block, p) }) {
			c.With(privateEndpointOnly).Refusef("%s is public, and the control plane has only a private endpoint: remove it, or set privateEndpointOnly to false", block)
		}
	}
}

// ipEndpointsOf returns the cluster's IP endpoints, from the old fields if it lacks the new.
//
//nolint:staticcheck // older clusters have only the deprecated fields
func ipEndpointsOf(c *containerpb.Cluster) *containerpb.ControlPlaneEndpointsConfig_IPEndpointsConfig {
	old := c.GetPrivateClusterConfig()
	ip := copyOf(c.GetControlPlaneEndpointsConfig().GetIpEndpointsConfig())
	ip.Enabled = cmp.Or(ip.Enabled, new(true))
	ip.PrivateEndpoint = cmp.Or(ip.GetPrivateEndpoint(), old.GetPrivateEndpoint())
	ip.EnablePublicEndpoint = cmp.Or(ip.EnablePublicEndpoint, new(!old.GetEnablePrivateEndpoint()))
	ip.GlobalAccess = cmp.Or(ip.GlobalAccess, new(old.GetMasterGlobalAccessConfig().GetEnabled()))
	ip.AuthorizedNetworksConfig = cmp.Or(ip.AuthorizedNetworksConfig, c.GetMasterAuthorizedNetworksConfig())
	return ip
}

// alwaysAdmitsGoogleCloud reports whether it is a public cluster from before Private
// Service Connect, which has no private endpoint. GKE refuses to close those to Google Cloud.
func alwaysAdmitsGoogleCloud(live plan.Live) bool {
	ip := ipEndpointsOf(live.Cluster)
	return ip.GetEnabled() && ip.GetPrivateEndpoint() == "" && !live.Projected() && live.Cluster.GetStatus() != containerpb.Cluster_PROVISIONING
}

func readEndpoints(live plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
	cp, ip := ensure(&s.ControlPlane), ipEndpointsOf(c)
	cp.DnsEndpoint = new(c.GetControlPlaneEndpointsConfig().GetDnsEndpointConfig().GetAllowExternalTraffic())
	if cp.IpEndpoints = ip.Enabled; !ip.GetEnabled() {
		return
	}
	cp.PrivateEndpointOnly, cp.GlobalAccess = new(!ip.GetEnablePublicEndpoint()), ip.GlobalAccess
	authorized := ip.GetAuthorizedNetworksConfig()
	cp.AuthorizedNetworks = &slipwayv1.AuthorizedNetworks{Enabled: new(authorized.GetEnabled())}
	if !authorized.GetEnabled() {
		return
	}
	cp.AuthorizedNetworks.GoogleCloudAccess = cmp.Or(authorized.GcpPublicCidrsAccessEnabled, new(alwaysAdmitsGoogleCloud(live)))
	for _, block := range authorized.GetCidrBlocks() {
		cp.AuthorizedNetworks.Ranges = append(cp.AuthorizedNetworks.Ranges, &slipwayv1.AuthorizedNetworks_Range{Name: block.GetDisplayName(), Cidr: block.GetCidrBlock()})
	}
}

func adjustEndpoints(s *clusterSubject) {
	if !s.WillBe(ipEndpoints) {
		s.Inapplicable(ofIPEndpoints...)
		return
	}
	if !ipEndpoints.InUse(s.Got) {
		// The endpoints must come back as they were declared, not open to all for a while.
		s.Widen(ofIPEndpoints...)
		spec.Put(s.Got, restricted, false)
	}
	if !restricted.IsSet(s.Want) && !restricted.InUse(s.Got) {
		s.Inapplicable(googleCloudAccess)
	}
	// The list is owned whole. Dropping the last range revokes it, and leaves the door shut.
	if !authorizedRanges.IsSet(s.Want) && (restricted.IsSet(s.Want) || authorizedRanges.IsSet(s.Owned)) {
		s.Remove(authorizedRanges)
	}
}

func changeEndpoints(e *clusterEdit) {
	// A restriction that we bring about does not admit all of Google Cloud, as GKE's does
	// unless it is told. Nor is there a public endpoint to admit it to, beside a private one.
	closes := restricted.InUse(e.Target) && !googleCloudAccess.IsSet(e.Want) && !alwaysAdmitsGoogleCloud(e.Live) &&
		(!restricted.InUse(e.Got) || privateEndpointOnly.InUse(e.Target) && googleCloudAccess.InUse(e.Got))
	if closes {
		spec.Put(e.Target, googleCloudAccess, false)
	}
	config := endpoints(e.Target, e.GKE)
	if networks := config.GetIpEndpointsConfig().GetAuthorizedNetworksConfig(); networks != nil && !closes && !e.Touches(googleCloudAccess) {
		// What was read may stand for a value that GKE left out, and would refuse.
		networks.GcpPublicCidrsAccessEnabled = copyOf(ipEndpointsOf(e.GKE).GetAuthorizedNetworksConfig()).GcpPublicCidrsAccessEnabled
	}
	if e.Touches(authorizedNetworks) && restricted.InUse(e.Target) && !authorizedRanges.IsSet(e.Target) {
		e.Warnf(authorizedRanges.Path(), "access is restricted and no range is left, so nobody outside can connect by IP; to lift the restriction, set `enabled` to false")
	}
	d := e.Add(&containerpb.ClusterUpdate{DesiredControlPlaneEndpointsConfig: config})
	if closes {
		d.Changes = append(d.Changes, plan.FieldChange(googleCloudAccess.Path(), googleCloudAccess.Text(e.Got), "false"))
	}
}

func warnOfGoogleCloudAccess(e *clusterEdit) {
	const admitted = "besides the authorized ranges, any address in Google Cloud, and so anybody's VM, can reach the Kubernetes API"
	switch at := googleCloudAccess.Path(); {
	case !restricted.InUse(e.Target) || !restricted.IsSet(e.Declared) || !e.InScope(authorizedNetworks) || googleCloudAccess.InUse(e.Declared):
	case alwaysAdmitsGoogleCloud(e.Live):
		e.Warnf(at, "%s: GKE refuses to stop that in a public cluster from before Private Service Connect", admitted)
	case googleCloudAccess.InUse(e.Target):
		e.Warnf(at, "%s: set this to false once nothing relies on that, or to true to keep it", admitted)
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
	if authorized := cp.GetAuthorizedNetworks(); restricted.IsSet(s) {
		networks := copyOf(ipEndpointsOf(current).GetAuthorizedNetworksConfig())
		networks.Enabled, networks.GcpPublicCidrsAccessEnabled = authorized.GetEnabled(), authorized.GoogleCloudAccess
		networks.CidrBlocks = mapped(authorized.GetRanges(), func(r *slipwayv1.AuthorizedNetworks_Range) *containerpb.MasterAuthorizedNetworksConfig_CidrBlock {
			return &containerpb.MasterAuthorizedNetworksConfig_CidrBlock{DisplayName: r.GetName(), CidrBlock: r.GetCidr()}
		})
		ip.AuthorizedNetworksConfig = networks
	}
	return config
}
