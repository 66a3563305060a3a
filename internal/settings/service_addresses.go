package settings

import (
	"cmp"
	"net/netip"

	"cloud.google.com/go/container/apiv1/containerpb"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	"github.com/slipway/slipway/internal/spec"
)

var (
	serviceCIDR  = spec.ClusterField("networking.serviceCidr")
	serviceRange = spec.ClusterField("networking.serviceRange")

	serviceBlock = AddressBlock{Use: configv1.IpPool_SERVICES, Field: serviceCIDR, named: serviceRange}

	// managedServices is the range that GKE gives to services by default. It is not
	// routed, so every cluster may use it.
	managedServices = netip.MustParsePrefix("34.118.224.0/20")
)

var serviceCIDRSetting = clusterValue[string]{
	Rule: spec.Rule{
		Field: serviceCIDR, Check: serviceBlock.blockOrSize(16, 27), OneOf: []fields{{serviceCIDR}, {serviceRange}}, Needs: needs{needsVPCNative},
		Conflicts: func(c spec.Checker) {
			if _, fromNetwork := serviceBlock.taken(c.Cluster); fromNetwork {
				serviceBlock.refuseUnnamed(c)
				serviceBlock.refuseOverlaps(c)
			}
		},
	},
	Read: func(c *containerpb.Cluster) string {
		return cmp.Or(c.GetIpAllocationPolicy().GetServicesIpv4CidrBlock(), c.GetServicesIpv4Cidr())
	},
	Create: func(c *containerpb.Cluster, cidr string) { ensure(&c.IpAllocationPolicy).ServicesIpv4CidrBlock = cidr },
	Same:   sameBlock, Carry: serviceBlock.carry,
	Derive: func(d *clusterDerivation) {
		serviceBlock.derive(d)
		if _, fromNetwork := serviceBlock.taken(d.Spec); !fromNetwork {
			d.Drop(serviceCIDR)
		}
	},
}.setting()

var serviceRangeSetting = clusterValue[string]{
	Rule: spec.Rule{
		Field: serviceRange, Format: computeName, Needs: needs{needsVPCNative},
		Conflicts: func(c spec.Checker) {
			if name := serviceRange.Text(c.Cluster); name == podRange.Text(c.Cluster) {
				c.With(podRange).Refusef("pods and services cannot share the range %q: name another", name)
			}
		},
	},
	Read: func(c *containerpb.Cluster) string { return c.GetIpAllocationPolicy().GetServicesSecondaryRangeName() },
	Create: func(c *containerpb.Cluster, name string) {
		ensure(&c.IpAllocationPolicy).ServicesSecondaryRangeName = name
	},
}.setting()
