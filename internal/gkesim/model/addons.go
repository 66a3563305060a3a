//nolint:staticcheck // GKE still reads and fills its deprecated fields.
package model

import (
	"slices"

	pb "cloud.google.com/go/container/apiv1/containerpb"
)

const dnsCacheDefaultSince = "1.34.1-gke.3720000"

func createAddons(_ Env, c *Cluster) error {
	addons := ensure(&c.AddonsConfig)
	fill(&addons.KubernetesDashboard, &pb.KubernetesDashboard{Disabled: true})
	fill(&addons.NetworkPolicyConfig, &pb.NetworkPolicyConfig{Disabled: !c.calico()})
	if c.calico() && !c.calicoAddon() && !c.dataplaneV2() {
		return errCalicoWithoutAddon
	}
	// GKE switches this driver on whatever a creation says. Only an update turns it off.
	addons.GcePersistentDiskCsiDriverConfig = &pb.GcePersistentDiskCsiDriverConfig{Enabled: true}
	if c.since(dnsCacheDefaultSince) {
		fill(&addons.DnsCacheConfig, &pb.DnsCacheConfig{Enabled: true})
	}
	if c.since("1.35.3") {
		ensure(&addons.NodeReadinessConfig)
	}
	defaultCloudRun(addons)
	return nil
}

func defaultCloudRun(addons *pb.AddonsConfig) {
	if run := addons.CloudRunConfig; run != nil {
		fill(&run.LoadBalancerType, pb.CloudRunConfig_LOAD_BALANCER_TYPE_EXTERNAL)
	}
}

func updateAddons(env Env, c *Cluster, u *pb.ClusterUpdate) error {
	if env.ReplaceAddons {
		c.AddonsConfig = &pb.AddonsConfig{
			KubernetesDashboard: &pb.KubernetesDashboard{Disabled: true},
			NetworkPolicyConfig: &pb.NetworkPolicyConfig{Disabled: true},
		}
	}
	addons := ensure(&c.AddonsConfig)
	mergeFields(addons, u.DesiredAddonsConfig)
	defaultCloudRun(addons)
	return nil
}

func checkAddons(_ Env, c *Cluster) error {
	addons := c.GetAddonsConfig()
	cloudRun := addons.GetCloudRunConfig() != nil && !addons.GetCloudRunConfig().GetDisabled()
	if cloudRun && (addons.GetHttpLoadBalancing().GetDisabled() || !c.systemLogs() || !c.systemMetrics()) {
		return invented("cloud-run-needs", "The Cloud Run addon requires HTTP load balancing, and system logging and monitoring.")
	}
	return nil
}

// addBetaAPIs takes only the names that are new: none can be turned off, or turned on twice.
func addBetaAPIs(_ Env, c *Cluster, u *pb.ClusterUpdate) error {
	apis := ensure(&c.EnableK8SBetaApis)
	for _, name := range u.DesiredK8SBetaApis.EnabledApis {
		if slices.Contains(apis.EnabledApis, name) {
			return invented("beta-apis-add-only", "Kubernetes beta API %q is already enabled.", name)
		}
		apis.EnabledApis = append(apis.EnabledApis, name)
	}
	reorder(apis.EnabledApis)
	mergeUnknown(apis, u.DesiredK8SBetaApis)
	return nil
}
