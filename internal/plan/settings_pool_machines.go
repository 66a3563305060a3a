package plan

import (
	"cmp"
	"strconv"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// poolMachineSettings say what the nodes are. GKE recreates them at once for a
// change, whatever the maintenance window, or cannot make it at all.
var poolMachineSettings = []poolSetting{
	poolVersion,
	{
		traits: traits{title: "the image", impact: recreateNodes},
		fields: []string{"imageType"},
		read: func(_ Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
			s.ImageType = g.GetConfig().GetImageType()
		},
		create: func(_ spec.Name, s *slipwayv1.NodePool, g *containerpb.NodePool) {
			g.Config.ImageType = s.GetImageType()
		},
		change: func(e *poolEdit) {
			e.checkImage(e.at.Child("imageType"), e.target.GetImageType())
			e.add(&containerpb.UpdateNodePoolRequest{ImageType: e.target.GetImageType()})
		},
	},
	{
		traits: traits{title: "the machines", impact: recreateNodes},
		fields: []string{"machineType", "diskType", "diskSizeGb"},
		read: func(_ Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
			s.MachineType, s.DiskType = g.GetConfig().GetMachineType(), g.GetConfig().GetDiskType()
			put(s, "diskSizeGb", g.GetConfig().GetDiskSizeGb())
		},
		create: func(_ spec.Name, s *slipwayv1.NodePool, g *containerpb.NodePool) {
			g.Config.MachineType, g.Config.DiskType, g.Config.DiskSizeGb = s.GetMachineType(), s.GetDiskType(), s.GetDiskSizeGb()
		},
		change: func(e *poolEdit) {
			e.add(&containerpb.UpdateNodePoolRequest{
				MachineType: choose(e.changes("machineType"), e.target.GetMachineType(), ""),
				DiskType:    choose(e.changes("diskType"), e.target.GetDiskType(), ""),
				DiskSizeGb:  choose(e.changes("diskSizeGb"), int64(e.target.GetDiskSizeGb()), 0),
			})
		},
	},
	{
		traits: traits{title: "the Google Cloud labels", impact: recreateNodes, owns: []string{"resourceLabels"}},
		fields: []string{"resourceLabels"},
		read: func(_ Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
			s.ResourceLabels = g.GetConfig().GetResourceLabels()
		},
		create: func(_ spec.Name, s *slipwayv1.NodePool, g *containerpb.NodePool) {
			g.Config.ResourceLabels = s.GetResourceLabels()
		},
		change: func(e *poolEdit) {
			e.add(&containerpb.UpdateNodePoolRequest{ResourceLabels: &containerpb.ResourceLabels{Labels: e.target.GetResourceLabels()}})
		},
	},
	{
		traits: traits{title: "the metadata server", impact: recreateNodes, follows: field.Set{workloadIdentityPath}},
		fields: []string{"workloadMetadata"},
		enums:  oneEnum(metadataMode),
		read: func(_ Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
			s.WorkloadMetadata = metadataFor(metadataMode(g) == containerpb.WorkloadMetadataConfig_GKE_METADATA)
		},
		create: func(_ spec.Name, s *slipwayv1.NodePool, g *containerpb.NodePool) {
			g.Config.WorkloadMetadataConfig = workloadMetadata(s.GetWorkloadMetadata())
		},
		adjustWant: func(s *poolSubject) {
			if on, ok := s.inherited("workloadMetadata", workloadIdentity); ok {
				s.want.WorkloadMetadata = metadataFor(on)
			}
		},
		change: func(e *poolEdit) {
			d := e.add(&containerpb.UpdateNodePoolRequest{WorkloadMetadataConfig: workloadMetadata(e.target.GetWorkloadMetadata())})
			e.follow(d, "workloadMetadata", workloadIdentity)
			if e.target.GetWorkloadMetadata() == slipwayv1.NodePool_GKE_METADATA {
				d.after = append(d.after, workloadIdentityPath)
			}
		},
	},
	{
		traits: traits{title: "private nodes", impact: recreateNodes, follows: field.Set{privateNodesPath}, after: field.Set{privateNodesPath}},
		fields: []string{"privateNodes"},
		read: func(live Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
			// A pool that does not say is as the cluster was when it was made.
			s.PrivateNodes = cmp.Or(copyOf(g.GetNetworkConfig()).EnablePrivateNodes, new(bornPrivate(live.Cluster)))
		},
		create: func(_ spec.Name, s *slipwayv1.NodePool, g *containerpb.NodePool) {
			ensure(&g.NetworkConfig).EnablePrivateNodes = s.PrivateNodes
		},
		adjustWant: func(s *poolSubject) {
			if on, ok := s.inherited("privateNodes", privateNodes); ok {
				s.want.PrivateNodes = &on
			}
		},
		change: func(e *poolEdit) {
			d := e.add(&containerpb.UpdateNodePoolRequest{NodeNetworkConfig: &containerpb.NodeNetworkConfig{EnablePrivateNodes: e.target.PrivateNodes}})
			e.follow(d, "privateNodes", privateNodes)
		},
	},

	poolFlag{
		field:  "spot",
		read:   func(g *containerpb.NodePool) bool { return g.GetConfig().GetSpot() },
		create: func(g *containerpb.NodePool, on bool) { g.Config.Spot = on },
	}.setting(),
	poolFlag{
		field:  "preemptible",
		read:   func(g *containerpb.NodePool) bool { return g.GetConfig().GetPreemptible() },
		create: func(g *containerpb.NodePool, on bool) { g.Config.Preemptible = on },
	}.setting(),
	poolFlag{
		field: "gvisor",
		read: func(g *containerpb.NodePool) bool {
			return g.GetConfig().GetSandboxConfig().GetType() == containerpb.SandboxConfig_GVISOR
		},
		create: func(g *containerpb.NodePool, on bool) {
			g.Config.SandboxConfig = choose(on, &containerpb.SandboxConfig{Type: containerpb.SandboxConfig_GVISOR}, nil)
		},
	}.setting(),
	{
		fields: []string{"secureBoot", "integrityMonitoring"},
		read: func(_ Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
			config := g.GetConfig().GetShieldedInstanceConfig()
			s.SecureBoot, s.IntegrityMonitoring = new(config.GetEnableSecureBoot()), new(config.GetEnableIntegrityMonitoring())
		},
		create: func(_ spec.Name, s *slipwayv1.NodePool, g *containerpb.NodePool) {
			g.Config.ShieldedInstanceConfig = &containerpb.ShieldedInstanceConfig{
				EnableSecureBoot: s.GetSecureBoot(), EnableIntegrityMonitoring: s.IntegrityMonitoring == nil || s.GetIntegrityMonitoring(),
			}
		},
	},
	poolValue[string]{
		field:  "serviceAccount",
		read:   func(g *containerpb.NodePool) string { return cmp.Or(g.GetConfig().GetServiceAccount(), "default") },
		create: func(g *containerpb.NodePool, email string) { g.Config.ServiceAccount = email },
	}.setting(),
	poolValue[[]string]{
		field:  "oauthScopes",
		read:   func(g *containerpb.NodePool) []string { return g.GetConfig().GetOauthScopes() },
		create: func(g *containerpb.NodePool, scopes []string) { g.Config.OauthScopes = scopes },
		same:   sameScopes,
	}.setting(),
	poolValue[int32]{
		field: "maxPodsPerNode",
		read:  func(g *containerpb.NodePool) int32 { return int32(g.GetMaxPodsConstraint().GetMaxPodsPerNode()) },
		create: func(g *containerpb.NodePool, pods int32) {
			g.MaxPodsConstraint = &containerpb.MaxPodsConstraint{MaxPodsPerNode: int64(pods)}
		},
	}.setting(),
	poolValue[string]{
		field:  "podRange",
		read:   func(g *containerpb.NodePool) string { return g.GetNetworkConfig().GetPodRange() },
		create: func(g *containerpb.NodePool, name string) { ensure(&g.NetworkConfig).PodRange = name },
	}.setting(),
	poolValue[string]{
		field:  "bootDiskKmsKey",
		read:   func(g *containerpb.NodePool) string { return g.GetConfig().GetBootDiskKmsKey() },
		create: func(g *containerpb.NodePool, key string) { g.Config.BootDiskKmsKey = key },
	}.setting(),
	poolValue[int32]{
		field:  "localSsdCount",
		read:   func(g *containerpb.NodePool) int32 { return g.GetConfig().GetLocalSsdCount() },
		create: func(g *containerpb.NodePool, count int32) { g.Config.LocalSsdCount = count },
	}.setting(),
	poolValue[string]{
		field:  "minCpuPlatform",
		read:   func(g *containerpb.NodePool) string { return g.GetConfig().GetMinCpuPlatform() },
		create: func(g *containerpb.NodePool, platform string) { g.Config.MinCpuPlatform = platform },
		same:   func(want, got string) bool { return strings.EqualFold(want, cmp.Or(got, "automatic")) },
	}.setting(),
	{
		fields: []string{"metadata"},
		read:   func(_ Live, g *containerpb.NodePool, s *slipwayv1.NodePool) { s.Metadata = g.GetConfig().GetMetadata() },
		create: func(_ spec.Name, s *slipwayv1.NodePool, g *containerpb.NodePool) { g.Config.Metadata = s.GetMetadata() },
	},
	{
		fields: []string{"accelerators"},
		read: func(_ Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
			s.Accelerators = mapped(g.GetConfig().GetAccelerators(), readAccelerator)
		},
		create: func(_ spec.Name, s *slipwayv1.NodePool, g *containerpb.NodePool) {
			g.Config.Accelerators = mapped(s.GetAccelerators(), accelerator)
		},
		adjustWant: func(s *poolSubject) {
			// GKE may fill in a driver.
			for i, got := range s.got.GetAccelerators() {
				if want := s.want.GetAccelerators(); i < len(want) {
					want[i].Driver = cmp.Or(want[i].GetDriver(), got.GetDriver())
				}
			}
		},
	},
}

// inherited returns the cluster's switch that a pool follows, if the pool says
// nothing itself and the spec does manage that switch.
func (s *subject[S, G]) inherited(own, clusterSwitch string) (on, ok bool) {
	on = get[bool](s.declared, clusterSwitch)
	return on, !has(s.want, own) && has(s.declared, clusterSwitch) && on == s.willBe(clusterSwitch)
}

// follow lists a cluster's switch in the step of a pool that follows it, so
// that the switch does not count as applied before its pools do.
func (e *edit[S, G]) follow(d *draft, own, clusterSwitch string) {
	if !has(e.declaredPools[e.pool], own) {
		on := get[bool](e.declared, clusterSwitch)
		d.Changes = append(d.Changes, fieldChange(field.Spec.Child(clusterSwitch), strconv.FormatBool(!on), strconv.FormatBool(on)))
	}
}

func metadataMode(g *containerpb.NodePool) containerpb.WorkloadMetadataConfig_Mode {
	return g.GetConfig().GetWorkloadMetadataConfig().GetMode()
}

func workloadMetadata(mode slipwayv1.NodePool_WorkloadMetadata) *containerpb.WorkloadMetadataConfig {
	return &containerpb.WorkloadMetadataConfig{Mode: namesake[containerpb.WorkloadMetadataConfig_Mode](mode)}
}

const noDriver = containerpb.GPUDriverInstallationConfig_INSTALLATION_DISABLED

func readAccelerator(g *containerpb.AcceleratorConfig) *slipwayv1.Accelerator {
	driver := g.GetGpuDriverInstallationConfig().GetGpuDriverVersion()
	return &slipwayv1.Accelerator{
		Type: g.GetAcceleratorType(), Count: narrow(g.GetAcceleratorCount()), PartitionSize: g.GetGpuPartitionSize(),
		Driver:           choose(driver == noDriver, slipwayv1.Accelerator_NONE, namesake[slipwayv1.Accelerator_Driver](driver)),
		Sharing:          namesake[slipwayv1.Accelerator_Sharing](g.GetGpuSharingConfig().GetGpuSharingStrategy()),
		MaxSharedClients: narrow(g.GetGpuSharingConfig().GetMaxSharedClientsPerGpu()),
	}
}

func accelerator(a *slipwayv1.Accelerator) *containerpb.AcceleratorConfig {
	g := &containerpb.AcceleratorConfig{AcceleratorType: a.GetType(), AcceleratorCount: int64(a.GetCount()), GpuPartitionSize: a.GetPartitionSize()}
	if a.GetDriver() != 0 {
		driver := choose(a.GetDriver() == slipwayv1.Accelerator_NONE, noDriver, namesake[containerpb.GPUDriverInstallationConfig_GPUDriverVersion](a.GetDriver()))
		g.GpuDriverInstallationConfig = &containerpb.GPUDriverInstallationConfig{GpuDriverVersion: &driver}
	}
	if a.GetSharing() != 0 {
		g.GpuSharingConfig = &containerpb.GPUSharingConfig{
			GpuSharingStrategy:     new(namesake[containerpb.GPUSharingConfig_GPUSharingStrategy](a.GetSharing())),
			MaxSharedClientsPerGpu: int64(a.GetMaxSharedClients()),
		}
	}
	return g
}
