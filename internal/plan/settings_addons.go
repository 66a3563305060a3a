package plan

import (
	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
)

var addonSettings = []clusterSetting{
	// These two are on unless GKE says that they are disabled.
	addon("httpLoadBalancing", traits{title: "HTTP load balancing"},
		func(a *containerpb.AddonsConfig) bool { return !a.GetHttpLoadBalancing().GetDisabled() },
		func(a *containerpb.AddonsConfig, on bool) { ensure(&a.HttpLoadBalancing).Disabled = !on }),
	addon("horizontalPodAutoscaling", traits{title: "horizontal pod autoscaling"},
		func(a *containerpb.AddonsConfig) bool { return !a.GetHorizontalPodAutoscaling().GetDisabled() },
		func(a *containerpb.AddonsConfig, on bool) { ensure(&a.HorizontalPodAutoscaling).Disabled = !on }),
	addon("dnsCache", traits{title: "NodeLocal DNSCache", deferred: true},
		func(a *containerpb.AddonsConfig) bool { return a.GetDnsCacheConfig().GetEnabled() },
		func(a *containerpb.AddonsConfig, on bool) { ensure(&a.DnsCacheConfig).Enabled = on }),
	addon("persistentDiskCsi", traits{title: "the Persistent Disk CSI driver", late: true},
		func(a *containerpb.AddonsConfig) bool { return a.GetGcePersistentDiskCsiDriverConfig().GetEnabled() },
		func(a *containerpb.AddonsConfig, on bool) { ensure(&a.GcePersistentDiskCsiDriverConfig).Enabled = on }),
	addon("cloudRun", traits{title: "Cloud Run for Anthos"},
		func(a *containerpb.AddonsConfig) bool {
			return a.GetCloudRunConfig() != nil && !a.GetCloudRunConfig().GetDisabled()
		},
		func(a *containerpb.AddonsConfig, on bool) { ensure(&a.CloudRunConfig).Disabled = !on }),
	addon("gcsFuseCsi", traits{title: "the Cloud Storage FUSE CSI driver"},
		func(a *containerpb.AddonsConfig) bool { return a.GetGcsFuseCsiDriverConfig().GetEnabled() },
		func(a *containerpb.AddonsConfig, on bool) { ensure(&a.GcsFuseCsiDriverConfig).Enabled = on }),
	addon("filestoreCsi", traits{title: "the Filestore CSI driver"},
		func(a *containerpb.AddonsConfig) bool { return a.GetGcpFilestoreCsiDriverConfig().GetEnabled() },
		func(a *containerpb.AddonsConfig, on bool) { ensure(&a.GcpFilestoreCsiDriverConfig).Enabled = on }),
	addon("backup", traits{title: "the Backup for GKE agent"},
		func(a *containerpb.AddonsConfig) bool { return a.GetGkeBackupAgentConfig().GetEnabled() },
		func(a *containerpb.AddonsConfig, on bool) { ensure(&a.GkeBackupAgentConfig).Enabled = on }),
	clusterFlag{
		traits: traits{title: "the Secret Manager add-on"},
		field:  "addons.secretManager",
		read:   func(c *containerpb.Cluster) bool { return c.GetSecretManagerConfig().GetEnabled() },
		create: func(c *containerpb.Cluster, on bool) { ensure(&c.SecretManagerConfig).Enabled = &on },
		update: func(_ *containerpb.Cluster, on bool) proto.Message {
			return &containerpb.ClusterUpdate{DesiredSecretManagerConfig: &containerpb.SecretManagerConfig{Enabled: &on}}
		},
	}.setting(),
	//nolint:staticcheck // deprecated, but the only field for it
	clusterFlag{
		field:  "addons.tpu",
		read:   (*containerpb.Cluster).GetEnableTpu,
		create: func(c *containerpb.Cluster, on bool) { c.EnableTpu = on },
	}.setting(),
	retired("addons.istio"),
}

// addon declares a switch in AddonsConfig.
func addon(name string, t traits, read func(*containerpb.AddonsConfig) bool, write func(*containerpb.AddonsConfig, bool)) clusterSetting {
	return clusterFlag{
		traits: t,
		field:  "addons." + name,
		read:   func(c *containerpb.Cluster) bool { return read(c.GetAddonsConfig()) },
		// GKE turns a late add-on on at creation, whatever it is told.
		create: func(c *containerpb.Cluster, on bool) { write(ensure(&c.AddonsConfig), on || t.late) },
		update: func(c *containerpb.Cluster, on bool) proto.Message {
			return &containerpb.ClusterUpdate{DesiredAddonsConfig: withAddon(c, func(a *containerpb.AddonsConfig) { write(a, on) })}
		},
	}.setting()
}

// withAddon returns all of a cluster's add-ons with one changed. Nothing
// promises that GKE keeps those that an update leaves out.
func withAddon(c *containerpb.Cluster, change func(*containerpb.AddonsConfig)) *containerpb.AddonsConfig {
	addons := copyOf(c.GetAddonsConfig())
	change(addons)
	return addons
}

// retired declares a feature that GKE no longer has. Validation refuses true.
func retired(name string) clusterSetting {
	return clusterFlag{traits: traits{recordOnly: true}, field: name, read: func(*containerpb.Cluster) bool { return false }}.setting()
}
