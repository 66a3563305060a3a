//nolint:staticcheck // GKE still reads and fills its deprecated fields.
package model

import (
	"net/netip"
	"slices"

	pb "cloud.google.com/go/container/apiv1/containerpb"
)

const (
	maxAuthorizedPublic  = 50
	maxAuthorizedPrivate = 100

	googleAccessField = "cluster.master_authorized_networks_config.gcp_public_cidrs_access_enabled"
)

// reservedNetworks are the ranges that may be authorized when there is no public endpoint.
var reservedNetworks = prefixes("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "192.0.0.0/24",
	"192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4")

var errLegacyGoogleAccess = observed("gcp-public-cidrs-legacy", "Disabling %q on public cluster is not supported.", googleAccessField)

// defaultAuthorizedNetworks admits all of Google Cloud to a public cluster that did not say otherwise.
func (c *Cluster) defaultAuthorizedNetworks() {
	networks := ensure(&c.ipEndpoints().AuthorizedNetworksConfig)
	switch {
	case c.privateNodes():
		fill(&networks.PrivateEndpointEnforcementEnabled, new(true))
	case c.ipEndpoints().GetEnablePublicEndpoint():
		fill(&networks.GcpPublicCidrsAccessEnabled, new(true))
	}
}

// replaceAuthorizedNetworks keeps the switches that were left out.
func (c *Cluster) replaceAuthorizedNetworks(sent *pb.MasterAuthorizedNetworksConfig) {
	ip := c.ipEndpoints()
	had := ensure(&ip.AuthorizedNetworksConfig)
	fill(&sent.GcpPublicCidrsAccessEnabled, had.GcpPublicCidrsAccessEnabled)
	fill(&sent.PrivateEndpointEnforcementEnabled, had.PrivateEndpointEnforcementEnabled)
	ip.AuthorizedNetworksConfig = sent
}

func checkAuthorizedNetworks(_ Env, c *Cluster) error {
	networks, limit := c.GetMasterAuthorizedNetworksConfig(), maxAuthorizedPublic
	if c.privateNodes() {
		limit = maxAuthorizedPrivate
	}
	switch {
	case c.privateEndpointOnly() && !networks.GetEnabled():
		return observed("private-endpoint-needs-authnets", "Master authorized networks must be enabled if private endpoint is enabled.")
	case c.privateEndpointOnly() && networks.GetGcpPublicCidrsAccessEnabled():
		return observed("gcp-public-cidrs-private", `Invalid value for "cluster.master_authorized_networks_config": `+
			"%q cannot be enabled if private endpoint is enabled.", googleAccessField)
	case len(networks.GetCidrBlocks()) > limit:
		return invented("authnets-limit", "At most %d master authorized networks are allowed.", limit)
	}
	for _, block := range networks.GetCidrBlocks() {
		if _, err := parseCIDR(block.CidrBlock); err != nil {
			return err
		}
	}
	return nil
}

func checkReservedNetworks(_ Env, c *Cluster) error {
	if !c.privateEndpointOnly() {
		return nil
	}
	for _, authorized := range c.GetMasterAuthorizedNetworksConfig().GetCidrBlocks() {
		for _, block := range prefixes(authorized.CidrBlock) {
			within := func(reserved netip.Prefix) bool { return reserved.Overlaps(block) && reserved.Bits() <= block.Bits() }
			if !slices.ContainsFunc(reservedNetworks, within) {
				return observed("private-endpoint-public-cidr",
					"Invalid master authorized networks: network %q is not a reserved network, which is required for private endpoints.", block)
			}
		}
	}
	return nil
}
