package settings

import (
	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/internal/spec"
)

var (
	httpLoadBalancing = spec.ClusterField("addons.httpLoadBalancing")
	dnsCache          = spec.ClusterField("addons.dnsCache")
	cloudRun          = spec.ClusterField("addons.cloudRun")
	secretManager     = spec.ClusterField("addons.secretManager")
	tpu               = spec.ClusterField("addons.tpu")

	needsLoadBalancing = on(httpLoadBalancing, "HTTP load balancing")
)

// This and the next are on unless GKE says that they are disabled.
var httpLoadBalancingSetting = addon(
	clusterFlag{Title: "HTTP load balancing", Rule: spec.Rule{Field: httpLoadBalancing, Autopilot: spec.Always(true)}},
	func(a *containerpb.AddonsConfig) bool { return !a.GetHttpLoadBalancing().GetDisabled() },
	func(a *containerpb.AddonsConfig, on bool) { ensure(&a.HttpLoadBalancing).Disabled = !on })

var podAutoscalingSetting = addon(
	clusterFlag{Title: "horizontal pod autoscaling", Rule: spec.Rule{Field: spec.ClusterField("addons.horizontalPodAutoscaling"), Autopilot: spec.Always(true)}},
	func(a *containerpb.AddonsConfig) bool { return !a.GetHorizontalPodAutoscaling().GetDisabled() },
	func(a *containerpb.AddonsConfig, on bool) { ensure(&a.HorizontalPodAutoscaling).Disabled = !on })

var dnsCacheSetting = addon(
	clusterFlag{Title: "NodeLocal DNSCache", Deferred: true, Rule: spec.Rule{Field: dnsCache, GKEDefault: spec.Const(true), Autopilot: spec.Always(true)}},
	func(a *containerpb.AddonsConfig) bool { return a.GetDnsCacheConfig().GetEnabled() },
	func(a *containerpb.AddonsConfig, on bool) { ensure(&a.DnsCacheConfig).Enabled = on })

var persistentDiskSetting = addon(
	clusterFlag{
		Title: "the Persistent Disk CSI driver", Late: true,
		Rule: spec.Rule{Field: spec.ClusterField("addons.persistentDiskCsi"), GKEDefault: spec.Const(true), Autopilot: spec.Always(true)},
	},
	func(a *containerpb.AddonsConfig) bool { return a.GetGcePersistentDiskCsiDriverConfig().GetEnabled() },
	func(a *containerpb.AddonsConfig, on bool) { ensure(&a.GcePersistentDiskCsiDriverConfig).Enabled = on })

var cloudRunSetting = addon(
	clusterFlag{Title: "Cloud Run for Anthos", Rule: spec.Rule{
		Field: cloudRun, Needs: needs{needsLoadBalancing, on(loggingEnabled, "logging"), on(monitoringEnabled, "monitoring")},
		Check: warnIfOn(cloudRun, "Knative serving has superseded this add-on, and GKE may refuse it"),
	}},
	func(a *containerpb.AddonsConfig) bool {
		return a.GetCloudRunConfig() != nil && !a.GetCloudRunConfig().GetDisabled()
	},
	func(a *containerpb.AddonsConfig, on bool) { ensure(&a.CloudRunConfig).Disabled = !on })

var gcsFuseSetting = addon(
	clusterFlag{Title: "the Cloud Storage FUSE CSI driver", Rule: spec.Rule{
		Field: spec.ClusterField("addons.gcsFuseCsi"), Needs: needs{needsWorkloadIdentity.Doubted()}, Autopilot: spec.Always(true),
	}},
	func(a *containerpb.AddonsConfig) bool { return a.GetGcsFuseCsiDriverConfig().GetEnabled() },
	func(a *containerpb.AddonsConfig, on bool) { ensure(&a.GcsFuseCsiDriverConfig).Enabled = on })

var filestoreSetting = addon(
	clusterFlag{Title: "the Filestore CSI driver", Rule: spec.Rule{Field: spec.ClusterField("addons.filestoreCsi"), Autopilot: spec.Usually(true)}},
	func(a *containerpb.AddonsConfig) bool { return a.GetGcpFilestoreCsiDriverConfig().GetEnabled() },
	func(a *containerpb.AddonsConfig, on bool) { ensure(&a.GcpFilestoreCsiDriverConfig).Enabled = on })

var backupSetting = addon(
	clusterFlag{Title: "the Backup for GKE agent", Rule: spec.Rule{Field: spec.ClusterField("addons.backup")}},
	func(a *containerpb.AddonsConfig) bool { return a.GetGkeBackupAgentConfig().GetEnabled() },
	func(a *containerpb.AddonsConfig, on bool) { ensure(&a.GkeBackupAgentConfig).Enabled = on })

var secretManagerSetting = clusterFlag{
	Title:  "the Secret Manager add-on",
	Rule:   spec.Rule{Field: secretManager, Needs: needs{needsWorkloadIdentity.Doubted()}},
	Read:   func(c *containerpb.Cluster) bool { return c.GetSecretManagerConfig().GetEnabled() },
	Create: func(c *containerpb.Cluster, on bool) { ensure(&c.SecretManagerConfig).Enabled = &on },
	Update: func(c *containerpb.Cluster, on bool) proto.Message {
		config := copyOf(choose(on, c.GetSecretManagerConfig(), nil))
		config.Enabled = &on
		return &containerpb.ClusterUpdate{DesiredSecretManagerConfig: config}
	},
}.setting()

//nolint:staticcheck // deprecated, but the only field for it
var tpuSetting = clusterFlag{
	Rule:   spec.Rule{Field: tpu, Check: warnIfOn(tpu, "this TPU integration is deprecated, and GKE may refuse it; TPUs are now machine types of node pools")},
	Read:   (*containerpb.Cluster).GetEnableTpu,
	Create: func(c *containerpb.Cluster, on bool) { c.EnableTpu = on },
}.setting()

var istioSetting = retired(spec.ClusterField("addons.istio"), "GKE has removed the Istio add-on: set it to false, and use Cloud Service Mesh")

// addon completes the declaration of a switch in AddonsConfig.
func addon(flag clusterFlag, read func(*containerpb.AddonsConfig) bool, write func(*containerpb.AddonsConfig, bool)) *clusterSetting {
	flag.Read = func(c *containerpb.Cluster) bool { return read(c.GetAddonsConfig()) }
	// GKE turns a late add-on on at creation, whatever it is told.
	flag.Create = func(c *containerpb.Cluster, on bool) { write(ensure(&c.AddonsConfig), on || flag.Late) }
	flag.Update = func(c *containerpb.Cluster, on bool) proto.Message {
		return &containerpb.ClusterUpdate{DesiredAddonsConfig: withAddon(c, func(a *containerpb.AddonsConfig) { write(a, on) })}
	}
	return flag.setting()
}

// withAddon returns all of a cluster's add-ons with one changed. Nothing
// promises that GKE keeps those that an update leaves out.
func withAddon(c *containerpb.Cluster, change func(*containerpb.AddonsConfig)) *containerpb.AddonsConfig {
	addons := copyOf(c.GetAddonsConfig())
	change(addons)
	return addons
}
