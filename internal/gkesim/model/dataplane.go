package model

import (
	"maps"
	"slices"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
)

// What datapath_provider reads during a migration. Google documents the names, but its Go client
// has neither, so the numbers are a guess.
const (
	MigratingToAdvanced pb.DatapathProvider = 3
	MigratingToLegacy   pb.DatapathProvider = 4
)

const (
	migrationMinMaster = "1.35.3-gke.1155000"
	migrationMinNodes  = "1.35.1-gke.1516000"
)

func (c *Cluster) datapath() pb.DatapathProvider { return c.GetNetworkConfig().GetDatapathProvider() }

func (c *Cluster) dataplaneV2() bool { return c.datapath() == pb.DatapathProvider_ADVANCED_DATAPATH }

func (c *Cluster) migrating() bool {
	return c.datapath() == MigratingToAdvanced || c.datapath() == MigratingToLegacy
}

func (c *Cluster) calico() bool { return c.GetNetworkPolicy().GetEnabled() }

func (c *Cluster) calicoAddon() bool {
	addon := c.GetAddonsConfig().GetNetworkPolicyConfig()
	return addon != nil && !addon.Disabled
}

func (c *Cluster) dualStack() bool {
	return c.GetIpAllocationPolicy().GetStackType() == pb.StackType_IPV4_IPV6
}

func createDataplane(_ Env, c *Cluster) error {
	network := ensure(&c.NetworkConfig)
	if err := checkDatapathValue(c.datapath()); err != nil {
		return err
	}
	if !c.calico() {
		// calico-provider-overrides-dpv2: naming Calico, even switched off, silently cancels V2.
		if c.GetNetworkPolicy().GetProvider() == pb.NetworkPolicy_CALICO && c.dataplaneV2() && !c.autopilot() {
			network.DatapathProvider = pb.DatapathProvider_DATAPATH_PROVIDER_UNSPECIFIED
		}
		c.NetworkPolicy = nil
	}
	// l4-subsetting-forced-on
	network.EnableL4IlbSubsetting = network.EnableL4IlbSubsetting || c.dualStack()
	return nil
}

func checkDatapathValue(provider pb.DatapathProvider) error {
	if _, known := pb.DatapathProvider_name[int32(provider)]; !known {
		return invented("dpv2-transitional-enum", "DatapathProvider %d cannot be requested.", provider)
	}
	return nil
}

func checkDataplane(_ Env, c *Cluster) error {
	observability := c.GetMonitoringConfig().GetAdvancedDatapathObservabilityConfig()
	switch {
	case c.calico() && (c.dataplaneV2() || c.migrating()):
		return observed("dpv2-rejects-netpol", "Enabling NetworkPolicy for clusters with DatapathProvider=ADVANCED_DATAPATH is not allowed.")
	case c.dualStack() && (!c.dataplaneV2() || !c.vpcNative()):
		return invented("dual-stack-needs-dpv2", "Stack type IPV4_IPV6 requires a VPC-native cluster with Dataplane V2.")
	case c.dualStack() && autoMode(c.VPC()):
		return invented("dual-stack-needs-dpv2", "Stack type IPV4_IPV6 requires a custom mode VPC network.")
	case c.dataplaneV2():
		return nil
	case c.GetNetworkConfig().GetEnableFqdnNetworkPolicy():
		return invented("fqdn-needs-dpv2", "FQDN network policy requires Dataplane V2.")
	case observability.GetEnableMetrics() || observability.GetEnableRelay():
		return invented("observability-needs-dpv2", "Advanced datapath observability requires Dataplane V2.")
	}
	return nil
}

func checkDataplaneChange(before, after *Cluster) error {
	changed := after.changedNodeSettings(before)
	addonRemoved := before.calicoAddon() && !after.calicoAddon()
	switch {
	case after.calico() && !before.calico() && !after.calicoAddon():
		return errCalicoWithoutAddon
	case addonRemoved && after.calico():
		return observed("netpol-disable-order", "The network policy addon cannot be removed until network policy has been disabled on the nodes.")
	case before.migrating() && (slices.Contains(changed, causeDNSCache) || slices.Contains(changed, causeIntranode)):
		return invented("dpv2-migration-lock", "Cluster network settings cannot be changed until the dataplane migration is finalized.")
	case before.GetNetworkConfig().GetEnableL4IlbSubsetting() && !after.GetNetworkConfig().GetEnableL4IlbSubsetting():
		return invented("l4-subsetting-one-way", "L4 ILB subsetting cannot be disabled once it is enabled.")
	}
	for _, pool := range slices.Sorted(maps.Keys(after.Stale)) {
		if addonRemoved && slices.Contains(after.Stale[pool], causeCalico) {
			return observed("netpol-disable-needs-recreation", "Node pool %q requires recreation.", pool)
		}
	}
	return nil
}

var errCalicoWithoutAddon = observed("netpol-enable-order", "The network policy addon must be enabled before updating the nodes.")

// SetNetworkPolicy returns the change that switches Calico's enforcement.
func SetNetworkPolicy(policy *pb.NetworkPolicy) Change {
	return clusterChange(func(_ Env, c *Cluster) error {
		if policy == nil {
			return invented("required-field", "Must provide a network policy.")
		}
		c.NetworkPolicy = nil
		if policy.Enabled {
			c.NetworkPolicy = proto.CloneOf(policy)
		}
		return nil
	})
}

func updateDatapath(_ Env, c *Cluster, u *pb.ClusterUpdate) error {
	if err := checkDatapathValue(u.DesiredDatapathProvider); err != nil {
		return err
	}
	toV2 := u.DesiredDatapathProvider == pb.DatapathProvider_ADVANCED_DATAPATH
	switch {
	case !toV2 && c.dataplaneV2():
		return invented("dpv2-one-way", "A cluster that uses Dataplane V2 cannot return to the legacy dataplane.")
	case !toV2 && c.datapath() == MigratingToAdvanced:
		c.NetworkConfig.DatapathProvider = MigratingToLegacy
		c.markStale(causeDataplane)
	case toV2 && !c.dataplaneV2() && c.datapath() != MigratingToAdvanced:
		if obstacle := c.migrationObstacle(); obstacle != "" {
			return invented("dpv2-inplace-migration", "The cluster cannot be migrated to Dataplane V2: %s.", obstacle)
		}
		ensure(&c.NetworkConfig).DatapathProvider = MigratingToAdvanced
		c.markStale(causeDataplane)
	}
	return nil
}

func (c *Cluster) migrationObstacle() string {
	switch {
	case !c.vpcNative():
		return "it is not VPC-native"
	case !c.since(migrationMinMaster):
		return "its control plane is older than " + migrationMinMaster
	case c.calico():
		return "Calico network policy is enabled"
	}
	for _, p := range c.NodePools {
		if compareVersions(p.Version, migrationMinNodes) < 0 {
			return "node pool " + p.Name + " is older than " + migrationMinNodes
		}
	}
	return ""
}

// finishMigration ends a migration once no pool is waiting for it. A cluster that was loaded in
// mid-migration never had such a pool, and stays as it was given.
func (c *Cluster) finishMigration(before *Cluster) {
	switch {
	case c.awaits(causeDataplane), !before.awaits(causeDataplane) && before.migrating():
	case c.datapath() == MigratingToAdvanced:
		c.NetworkConfig.DatapathProvider = pb.DatapathProvider_ADVANCED_DATAPATH
	case c.datapath() == MigratingToLegacy:
		c.NetworkConfig.DatapathProvider = pb.DatapathProvider_LEGACY_DATAPATH
	}
}

func (c *Cluster) cloudDNS() bool {
	return c.GetNetworkConfig().GetDnsConfig().GetClusterDns() == pb.DNSConfig_CLOUD_DNS
}

func (c *Cluster) vpcScopeDNS() bool {
	return c.cloudDNS() && c.GetNetworkConfig().GetDnsConfig().GetClusterDnsScope() == pb.DNSConfig_VPC_SCOPE
}

func (c *Cluster) additiveDNSDomain() string {
	return c.GetNetworkConfig().GetDnsConfig().GetAdditiveVpcScopeDnsDomain()
}

func checkDNS(_ Env, c *Cluster) error {
	switch {
	case c.vpcScopeDNS() && c.autopilot():
		return invented("dns-vpc-scope-limits", "VPC scope DNS is not supported on Autopilot clusters.")
	case c.additiveDNSDomain() != "" && (!c.cloudDNS() || c.vpcScopeDNS()):
		return invented("dns-vpc-scope-limits", "An additive VPC scope domain requires Cloud DNS with cluster scope.")
	}
	return nil
}

func checkDNSChange(before, after *Cluster) error {
	had, has := before.additiveDNSDomain(), after.additiveDNSDomain()
	switch {
	case before.vpcScopeDNS() != after.vpcScopeDNS():
		return invented("dns-scope-fixed", "The DNS scope of a cluster cannot be changed to or from VPC_SCOPE.")
	case had != has && (after.autopilot() || had != "" && has != ""):
		return invented("dns-vpc-scope-limits", "The additive VPC scope domain of this cluster cannot be changed.")
	}
	return nil
}
