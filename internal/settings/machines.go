package settings

import (
	"cmp"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	machineType = spec.PoolField("machineType")
	diskType    = spec.PoolField("diskType")
	diskSize    = spec.PoolField("diskSizeGb")
	integrity   = spec.PoolField("integrityMonitoring")
	metadata    = spec.PoolField("metadata")
)

// GKE recreates the nodes at once for these, whatever the maintenance window.
var machinesSetting = &poolSetting{
	Title: "the machines", Fields: fields{machineType, diskType, diskSize}, Impact: recreateNodes,
	Rules: rules{
		{Field: machineType, Format: spec.NewFormat(rfc1035, "write a machine type such as n2-standard-8"), GKEDefault: spec.Const("e2-medium")},
		{Field: diskType, Format: spec.NewFormat(rfc1035, "write a disk type such as pd-balanced")},
		{Field: diskSize, Range: spec.Range{Min: 10, Max: 65536}, GKEDefault: spec.Const(int32(100))},
	},
	Read: func(_ plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
		s.MachineType, s.DiskType = g.GetConfig().GetMachineType(), g.GetConfig().GetDiskType()
		if size := g.GetConfig().GetDiskSizeGb(); size != 0 {
			s.DiskSizeGb = &size
		}
	},
	Create: func(c *poolCreation) {
		config := c.GKE.GetConfig()
		config.MachineType, config.DiskType, config.DiskSizeGb = c.Spec.GetMachineType(), c.Spec.GetDiskType(), c.Spec.GetDiskSizeGb()
	},
	Carry: func(s *poolInheritance) { s.DropWith(diskType, machineType) }, // its default depends on the machine
	Change: func(e *poolEdit) {
		e.Add(&containerpb.UpdateNodePoolRequest{
			MachineType: choose(e.Touches(machineType), e.Target.GetMachineType(), ""),
			DiskType:    choose(e.Touches(diskType), e.Target.GetDiskType(), ""),
			DiskSizeGb:  choose(e.Touches(diskSize), int64(e.Target.GetDiskSizeGb()), 0),
		})
	},
}

var spotSetting = poolFlag{
	Rule:   spec.Rule{Field: spec.PoolField("spot")},
	Read:   func(g *containerpb.NodePool) bool { return g.GetConfig().GetSpot() },
	Create: func(g *containerpb.NodePool, on bool) { g.Config.Spot = on },
	Carry: func(s *poolInheritance) {
		if s.Declared.GetPreemptible() {
			s.Carried.Spot = nil
		}
	},
}.setting()

var preemptibleSetting = poolFlag{
	Rule: spec.Rule{Field: spec.PoolField("preemptible"), Check: func(c spec.Checker) {
		if c.Pool.GetSpot() && c.Pool.GetPreemptible() {
			c.Warnf("GKE may refuse it together with `spot`, which supersedes it")
		}
	}},
	Read:   func(g *containerpb.NodePool) bool { return g.GetConfig().GetPreemptible() },
	Create: func(g *containerpb.NodePool, on bool) { g.Config.Preemptible = on },
	Carry: func(s *poolInheritance) {
		if s.Declared.GetSpot() {
			s.Carried.Preemptible = nil
		}
	},
}.setting()

var shieldingSetting = &poolSetting{
	Fields: fields{spec.PoolField("secureBoot"), integrity},
	Rules:  rules{{Field: integrity, GKEDefault: spec.Const(true)}},
	Read: func(_ plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
		config := g.GetConfig().GetShieldedInstanceConfig()
		s.SecureBoot, s.IntegrityMonitoring = new(config.GetEnableSecureBoot()), new(config.GetEnableIntegrityMonitoring())
	},
	Create: func(c *poolCreation) {
		c.GKE.Config.ShieldedInstanceConfig = &containerpb.ShieldedInstanceConfig{EnableSecureBoot: c.Spec.GetSecureBoot(), EnableIntegrityMonitoring: !integrity.Off(c.Spec)}
	},
}

var bootDiskKeySetting = poolValue[string]{
	Rule: spec.Rule{Field: spec.PoolField("bootDiskKmsKey"), Format: kmsKey, Check: func(c spec.Checker) {
		if place := locationOf(c.Pool.GetBootDiskKmsKey()); spec.RegionOf(place) != "" && spec.RegionOf(place) != c.Name.Region() {
			c.Refusef("the key is in %s: use one in the cluster's region, %s", place, c.Name.Region())
		}
	}},
	Read:   func(g *containerpb.NodePool) string { return g.GetConfig().GetBootDiskKmsKey() },
	Create: func(g *containerpb.NodePool, key string) { g.Config.BootDiskKmsKey = key },
}.setting()

var localSSDSetting = poolValue[int32]{
	Rule:   spec.Rule{Field: spec.PoolField("localSsdCount"), Range: spec.Range{Max: 32}},
	Read:   func(g *containerpb.NodePool) int32 { return g.GetConfig().GetLocalSsdCount() },
	Create: func(g *containerpb.NodePool, count int32) { g.Config.LocalSsdCount = count },
}.setting()

var cpuPlatformSetting = poolValue[string]{
	Rule:   spec.Rule{Field: spec.PoolField("minCpuPlatform")},
	Read:   func(g *containerpb.NodePool) string { return g.GetConfig().GetMinCpuPlatform() },
	Create: func(g *containerpb.NodePool, platform string) { g.Config.MinCpuPlatform = platform },
	Same:   func(want, got string) bool { return strings.EqualFold(want, cmp.Or(got, "automatic")) },
}.setting()

var (
	metadataKey = spec.NewFormat(`[\w-]{1,127}`, "use up to 127 letters, digits, `_` and `-`")
	// The keys that the API reference of NodeConfig.metadata reserves.
	reservedMetadata = strings.Fields(`cluster-location cluster-name cluster-uid configure-sh containerd-configure-sh
		enable-os-login gci-ensure-gke-docker gci-metrics-enabled gci-update-strategy instance-template kube-env startup-script
		user-data disable-address-manager windows-startup-script-ps1 common-psm1 k8s-node-setup-psm1 install-ssh-psm1 user-profile-psm1`)
)

var metadataSetting = &poolSetting{
	Fields: fields{metadata},
	Rules: rules{{Field: metadata, Check: func(c spec.Checker) {
		c.Entries(c.Pool.GetMetadata(), metadataKey, spec.Format{})
		for _, key := range reservedMetadata {
			if _, ok := c.Pool.GetMetadata()[key]; ok {
				c.At(c.Here().Key(key)).Refusef("GKE reserves this key: remove it")
			}
		}
	}}},
	Read: func(_ plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
		s.Metadata = g.GetConfig().GetMetadata()
	},
	Derive: func(d *poolDerivation) { delete(d.Spec.Metadata, "disable-legacy-endpoints") }, // GKE sets it
	Create: func(c *poolCreation) { c.GKE.Config.Metadata = c.Spec.GetMetadata() },
}
