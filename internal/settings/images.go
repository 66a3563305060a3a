package settings

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	imageType = spec.PoolField("imageType")
	gvisor    = spec.PoolField("gvisor")

	dockerImages = []string{"COS", "UBUNTU", "WINDOWS_LTSC", "WINDOWS_SAC"}
)

const (
	defaultImage = "COS_CONTAINERD"
	// sandboxDomain begins the key of the label and the taint that GKE gives to pools with gVisor.
	sandboxDomain = "sandbox.gke.io/"
)

var imageSetting = &poolSetting{
	Title: "the image", Fields: fields{imageType}, Impact: recreateNodes,
	Rules: rules{{
		Field: imageType, Spelling: strings.ToUpper, GKEDefault: spec.Const(defaultImage),
		Format: spec.NewFormat(`[A-Z][A-Z0-9_]*`, "write an image type such as "+defaultImage),
		Check: func(c spec.Checker) {
			if slices.Contains(dockerImages, c.Pool.GetImageType()) {
				c.Refusef("GKE no longer runs images based on Docker: use %s_CONTAINERD", c.Pool.GetImageType())
			}
		},
		Conflicts: func(c spec.Checker) {
			if isWindows(c.Pool) && c.Cluster.GetReleaseChannel() == slipwayv1.ClusterSpec_EXTENDED {
				c.With(releaseChannel).Warnf("GKE documents that the EXTENDED channel has no Windows pools")
			}
		},
	}},
	Read: func(_ plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
		s.ImageType = g.GetConfig().GetImageType()
	},
	Create: func(c *poolCreation) {
		requireImage(c.Planner, c.Spec)
		c.GKE.Config.ImageType = c.Spec.GetImageType()
	},
	CreationOrder: func(p *slipwayv1.NodePool) int { return choose(isWindows(p), 1, 0) },
	Change: func(e *poolEdit) {
		requireImage(e.Planner, e.Target)
		d := e.Add(&containerpb.UpdateNodePoolRequest{ImageType: e.Target.GetImageType()})
		if !isWindows(e.Target) {
			return
		}
		// The Linux pool that must remain may be a new one, or one that is on its way from Windows.
		for _, pool := range e.Declared.GetNodePools() {
			if name := pool.GetName(); !isWindows(pool) {
				d.Follows = append(d.Follows, choose(e.ComesOrGoes(name), field.Pool(name), imageType.In(name)))
			}
		}
	},
}

func isWindows(p *slipwayv1.NodePool) bool { return strings.HasPrefix(p.GetImageType(), "WINDOWS") }

// customImage is the type of a pool that names an image of its own. GKE does not list it.
const customImage = "CUSTOM_CONTAINERD"

func requireImage(p *plan.Planner, pool *slipwayv1.NodePool) {
	if pool.GetImageType() == customImage && member(pool.GetGke(), "config.nodeImageConfig") != nil {
		return
	}
	if valid := p.Versions.GetValidImageTypes(); len(valid) > 0 && !slices.Contains(valid, pool.GetImageType()) {
		p.Refusef(fault.InvalidSpec, imageType.In(pool.GetName()), "%s is not on offer: use one of %s", pool.GetImageType(), strings.Join(valid, ", "))
	}
}

var imageStreamingSetting = clusterFlag{
	Title: "image streaming", Deferred: true,
	Rule: spec.Rule{Field: spec.ClusterField("imageStreaming"), Autopilot: spec.Always(true)},
	Read: func(c *containerpb.Cluster) bool {
		return c.GetNodePoolDefaults().GetNodeConfigDefaults().GetGcfsConfig().GetEnabled()
	},
	Create: func(c *containerpb.Cluster, on bool) {
		ensure(&ensure(&c.NodePoolDefaults).NodeConfigDefaults).GcfsConfig = &containerpb.GcfsConfig{Enabled: on}
	},
	Update: func(_ *containerpb.Cluster, on bool) proto.Message {
		return &containerpb.ClusterUpdate{DesiredGcfsConfig: &containerpb.GcfsConfig{Enabled: on}}
	},
}.setting()

var gvisorSetting = &poolSetting{
	Fields: fields{gvisor},
	Rules: rules{{Field: gvisor, Conflicts: func(c spec.Checker) {
		if c.Pool.GetGvisor() && cmp.Or(c.Pool.GetImageType(), defaultImage) != defaultImage {
			c.With(imageType).Warnf("GKE may refuse gVisor on an image other than %s", defaultImage)
		}
	}}},
	Read: func(_ plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
		s.Gvisor = new(g.GetConfig().GetSandboxConfig().GetType() == containerpb.SandboxConfig_GVISOR)
	},
	Create: func(c *poolCreation) {
		c.GKE.Config.SandboxConfig = choose(c.Spec.GetGvisor(), &containerpb.SandboxConfig{Type: containerpb.SandboxConfig_GVISOR}, nil)
	},
	CreationOrder: func(p *slipwayv1.NodePool) int { return choose(p.GetGvisor(), 1, 0) },
	// Updates leave GKE's taint out and count on GKE to keep it, so see that it has.
	Upkeep: func(e *poolEdit) {
		isSandbox := func(t *slipwayv1.Taint) bool { return strings.HasPrefix(t.GetKey(), sandboxDomain) }
		if e.Got.GetGvisor() && e.InScope(taints) && !e.Live.Projected() && !slices.ContainsFunc(e.Got.GetTaints(), isSandbox) {
			e.Warnf(e.Path(taints), "the pool lacks GKE's own taint for gVisor, so ordinary pods can land on it; give the pool a new name to have it made anew")
		}
	},
}
