package spec

import (
	"net/netip"
	"strconv"
	"strings"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

var (
	network    = newFormat(projectPath+`/global/networks/`+rfc1035, "write the network's name, or projects/P/global/networks/N")
	subnetwork = newFormat(projectPath+`/regions/[a-z0-9-]+/subnetworks/`+rfc1035, "write the subnetwork's name, or projects/P/regions/R/subnetworks/S")
	dnsDomain  = newFormat(domainName, "write a domain in lowercase, such as shop.internal")
)

// The bounds of GKE's table of pods per node.
const fewestPods, mostPods = 8, 512

func (c *checker) networking(n *slipwayv1.Networking) {
	if n == nil {
		return
	}
	const at field.Path = "spec.networking"
	c.match(at.Child("network"), network, n.GetNetwork())
	if s := n.GetSubnetwork(); s != "" && c.match(at.Child("subnetwork"), subnetwork, s) {
		if region := strings.Split(s, "/")[3]; region != c.name.Region() {
			c.refuse(at.Child("subnetwork"), "it is in %s: use one in the cluster's region, %s", region, c.name.Region())
		}
	}
	c.match(at.Child("podRange"), computeName, n.GetPodRange())
	c.match(at.Child("serviceRange"), computeName, n.GetServiceRange())
	c.match(at.Child("extraPodRanges"), computeName, n.GetExtraPodRanges()...)
	c.blockOrSize(at.Child("podCidr"), n.GetPodCidr(), 8, 21)
	c.blockOrSize(at.Child("serviceCidr"), n.GetServiceCidr(), 16, 27)
	if n.GetPodRange() != "" && n.GetPodCidr() != "" {
		c.refuse(at.Child("podCidr"), "podRange already names a range for pods: set only one of the two")
	}
	if n.GetServiceRange() != "" && n.GetServiceCidr() != "" {
		c.refuse(at.Child("serviceCidr"), "serviceRange already names a range for services: set only one of the two")
	}
	c.between(at.Child("maxPodsPerNode"), n.MaxPodsPerNode, fewestPods, mostPods)
	c.match(at.Child("dns.domain"), dnsDomain, n.GetDns().GetDomain())
}

func (c *checker) controlPlane(cp *slipwayv1.ControlPlane) {
	const cidr, ranges field.Path = "spec.controlPlane.cidr", "spec.controlPlane.authorizedNetworks.ranges"
	if text := cp.GetCidr(); text != "" {
		if block, ok := c.block(cidr, text); ok && block.Bits() != 28 {
			c.refuse(cidr, "%s is a /%d: GKE needs a /28", text, block.Bits())
		}
	}
	authorized := cp.GetAuthorizedNetworks().GetRanges()
	distinct(c, ranges, authorized, "cidr", (*slipwayv1.AuthorizedNetworks_Range).GetCidr)
	for _, r := range authorized {
		if r.GetCidr() != "" {
			c.block(ranges, r.GetCidr())
		}
	}
	c.match("spec.controlPlane.peeringRoutes.project", project, cp.GetPeeringRoutes().GetProject())
}

func (c *checker) block(at field.Path, text string) (netip.Prefix, bool) {
	block, err := netip.ParsePrefix(text)
	switch {
	case err != nil || !block.Addr().Is4():
		c.refuse(at, "%q is not an IPv4 block: write one such as 10.64.0.0/16, or 10.0.0.1/32 for one address", text)
	case block != block.Masked():
		c.refuse(at, "%s does not start at the beginning of its block: write %s", text, block.Masked())
	default:
		return block, true
	}
	return netip.Prefix{}, false
}

func (c *checker) blockOrSize(at field.Path, text string, largest, smallest int) {
	if text == "" {
		return
	}
	bits, ok := BlockSize(text)
	if !ok || text[0] != '/' {
		if _, ok := c.block(at, text); !ok {
			return
		}
	}
	if bits < largest || bits > smallest {
		c.refuse(at, "GKE does not make a /%d for this: use /%d to /%d, or name an existing secondary range", bits, largest, smallest)
	}
}

// BlockSize returns the 16 of 10.64.0.0/16, or of /16.
func BlockSize(cidr string) (bits int, ok bool) {
	_, size, _ := strings.Cut(cidr, "/")
	bits, err := strconv.Atoi(size)
	return bits, err == nil && bits >= 0 && bits <= 32 && size == strconv.Itoa(bits)
}
