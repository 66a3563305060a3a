package settings

import (
	"cmp"
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	accelerators = spec.PoolField("accelerators")

	gpuPartition = spec.NewFormat(`\d+g\.\d+gb`, "write a size such as 1g.5gb")
)

const (
	// gpuTaint is the key of the taint that GKE gives to pools with GPUs.
	gpuTaint = "nvidia.com/gpu"
	noDriver = containerpb.GPUDriverInstallationConfig_INSTALLATION_DISABLED
)

var gpuSetting = &poolSetting{
	Title: "the GPU driver", Fields: fields{accelerators}, Impact: recreateNodes,
	Rules: rules{{
		Field: accelerators, Check: checkAccelerators, Note: "Only `driver`; any other change takes a new pool.",
		Normalize: func(p spec.Part) {
			p.Pool.Accelerators = spec.SetBy(p.Pool.GetAccelerators(), (*slipwayv1.Accelerator).GetType)
		},
	}},
	Read: func(_ plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
		s.Accelerators = mapped(g.GetConfig().GetAccelerators(), readAccelerator)
	},
	Create: func(c *poolCreation) {
		config := c.GKE.GetConfig()
		config.Accelerators = mapped(c.Spec.GetAccelerators(), acceleratorConfig)
		// Beside a pool without GPUs, GKE adds this taint itself, and refuses a second.
		if slices.ContainsFunc(c.Beside, func(g *containerpb.NodePool) bool { return len(g.GetConfig().GetAccelerators()) == 0 }) {
			config.Taints = where(config.GetTaints(), func(t *containerpb.NodeTaint) bool { return t.GetKey() != gpuTaint })
		}
	},
	// GKE taints a GPU pool only if another kind exists by then.
	CreationOrder: func(p *slipwayv1.NodePool) int { return choose(accelerators.IsSet(p), 2, 0) },
	AdjustWant: func(s *poolSubject) {
		// GKE may fill in a driver.
		for i, got := range s.Got.GetAccelerators() {
			if want := s.Want.GetAccelerators(); i < len(want) {
				want[i].Driver = cmp.Or(want[i].GetDriver(), got.GetDriver())
			}
		}
	},
	OneWay: func(s *poolSubject) bool {
		return !slices.EqualFunc(s.Want.GetAccelerators(), s.Got.GetAccelerators(), func(want, got *slipwayv1.Accelerator) bool {
			want = proto.CloneOf(want)
			want.Driver = got.GetDriver()
			return proto.Equal(want, got)
		})
	},
	Change: func(e *poolEdit) {
		e.Add(&containerpb.UpdateNodePoolRequest{Accelerators: mapped(e.Target.GetAccelerators(), acceleratorConfig)})
	},
}

func checkAccelerators(c spec.Checker) {
	spec.Distinct(c, c.Pool.GetAccelerators(), "type", (*slipwayv1.Accelerator).GetType)
	for _, a := range c.Pool.GetAccelerators() {
		c.Match(computeName, a.GetType())
		c.Match(gpuPartition, a.GetPartitionSize())
		if a.GetCount() < 1 {
			c.Refusef("%q needs a count of 1 or more", a.GetType())
		}
		if shared := a.GetSharing() != 0; shared && a.GetMaxSharedClients() < 2 || !shared && a.GetMaxSharedClients() != 0 {
			c.Refusef("to share %q, set both `sharing` and a `maxSharedClients` of 2 or more; otherwise set neither", a.GetType())
		}
	}
}

func readAccelerator(g *containerpb.AcceleratorConfig) *slipwayv1.Accelerator {
	driver := g.GetGpuDriverInstallationConfig().GetGpuDriverVersion()
	return &slipwayv1.Accelerator{
		Type: g.GetAcceleratorType(), Count: narrow(g.GetAcceleratorCount()), PartitionSize: g.GetGpuPartitionSize(),
		Driver:           choose(driver == noDriver, slipwayv1.Accelerator_NONE, namesake[slipwayv1.Accelerator_Driver](driver)),
		Sharing:          namesake[slipwayv1.Accelerator_Sharing](g.GetGpuSharingConfig().GetGpuSharingStrategy()),
		MaxSharedClients: narrow(g.GetGpuSharingConfig().GetMaxSharedClientsPerGpu()),
	}
}

func acceleratorConfig(a *slipwayv1.Accelerator) *containerpb.AcceleratorConfig {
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
