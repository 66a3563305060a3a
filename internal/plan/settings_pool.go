package plan

import (
	"cmp"
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/spec"
)

// gpuTaint is the key of the taint that GKE gives to pools with GPUs.
const gpuTaint = "nvidia.com/gpu"

// poolUpkeepSettings say how GKE looks after a pool.
var poolUpkeepSettings = []poolSetting{
	{
		traits: traits{title: "the upgrade settings"},
		fields: []string{"upgradeSettings"},
		enums: oneEnum(func(g *containerpb.NodePool) containerpb.NodePoolUpdateStrategy {
			return g.GetUpgradeSettings().GetStrategy()
		}),
		read: func(_ Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
			u := g.GetUpgradeSettings()
			s.UpgradeSettings = &slipwayv1.UpgradeSettings{
				Strategy: namesake[slipwayv1.UpgradeSettings_Strategy](cmp.Or(u.GetStrategy(), containerpb.NodePoolUpdateStrategy_SURGE)),
			}
			if s.UpgradeSettings.GetStrategy() == slipwayv1.UpgradeSettings_SURGE && u != nil {
				s.UpgradeSettings.MaxSurge, s.UpgradeSettings.MaxUnavailable = new(u.GetMaxSurge()), new(u.GetMaxUnavailable())
			}
		},
		create: func(_ spec.Name, s *slipwayv1.NodePool, g *containerpb.NodePool) {
			g.UpgradeSettings = upgradeSettings(s)
		},
		change: func(e *poolEdit) {
			e.add(&containerpb.UpdateNodePoolRequest{UpgradeSettings: upgradeSettings(e.target)})
		},
	},
	{
		traits: traits{title: "auto-repair and auto-upgrade"},
		fields: []string{"autoRepair", "autoUpgrade"},
		read: func(_ Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
			s.AutoRepair, s.AutoUpgrade = new(g.GetManagement().GetAutoRepair()), new(g.GetManagement().GetAutoUpgrade())
		},
		create: func(_ spec.Name, s *slipwayv1.NodePool, g *containerpb.NodePool) { g.Management = management(s) },
		change: func(e *poolEdit) { e.add(&containerpb.SetNodePoolManagementRequest{Management: management(e.target)}) },
	},
}

// upgradeSettings sends both numbers, since GKE resets one that is left out.
func upgradeSettings(s *slipwayv1.NodePool) *containerpb.NodePool_UpgradeSettings {
	u := s.GetUpgradeSettings()
	settings := &containerpb.NodePool_UpgradeSettings{Strategy: new(namesake[containerpb.NodePoolUpdateStrategy](u.GetStrategy()))}
	if u.GetStrategy() == slipwayv1.UpgradeSettings_SURGE {
		settings.MaxSurge = *cmp.Or(u.MaxSurge, new(int32(1)))
		settings.MaxUnavailable = *cmp.Or(u.MaxUnavailable, new(choose[int32](settings.GetMaxSurge() == 0, 1, 0)))
	}
	return settings
}

// management sends both switches, since GKE takes one that is left out as off.
func management(s *slipwayv1.NodePool) *containerpb.NodeManagement {
	return &containerpb.NodeManagement{AutoRepair: s.AutoRepair == nil || s.GetAutoRepair(), AutoUpgrade: s.AutoUpgrade == nil || s.GetAutoUpgrade()}
}

// poolMarkSettings are the labels, taints and tags. GKE replaces each whole.
var poolMarkSettings = []poolSetting{
	{
		traits: traits{title: "the Kubernetes labels", owns: []string{"labels"}},
		fields: []string{"labels"},
		read:   func(_ Live, g *containerpb.NodePool, s *slipwayv1.NodePool) { s.Labels = g.GetConfig().GetLabels() },
		create: func(_ spec.Name, s *slipwayv1.NodePool, g *containerpb.NodePool) { g.Config.Labels = s.GetLabels() },
		change: func(e *poolEdit) {
			e.add(&containerpb.UpdateNodePoolRequest{Labels: &containerpb.NodeLabels{Labels: e.target.GetLabels()}})
		},
	},
	{
		traits: traits{title: "the taints", owns: []string{"taints"}},
		fields: []string{"taints"},
		enums: func(g *containerpb.NodePool) []protoreflect.Enum {
			return asEnums(mapped(g.GetConfig().GetTaints(), (*containerpb.NodeTaint).GetEffect))
		},
		read: func(_ Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
			s.Taints = mapped(g.GetConfig().GetTaints(), func(t *containerpb.NodeTaint) *slipwayv1.Taint {
				return &slipwayv1.Taint{Key: t.GetKey(), Value: t.GetValue(), Effect: namesake[slipwayv1.Taint_Effect](t.GetEffect())}
			})
		},
		create: func(_ spec.Name, s *slipwayv1.NodePool, g *containerpb.NodePool) { g.Config.Taints = nodeTaints(s) },
		adjustWant: func(s *poolSubject) {
			// GKE's own taint stays, even if the spec once repeated it.
			owned := where(s.owned.GetTaints(), func(t *slipwayv1.Taint) bool { return t.GetKey() != gpuTaint || len(s.got.GetAccelerators()) == 0 })
			if s.want.Taints = mergeTaints(s.got.GetTaints(), owned, s.want.GetTaints()); len(s.want.GetTaints()) == 0 {
				s.remove("taints")
			}
		},
		change: func(e *poolEdit) {
			e.add(&containerpb.UpdateNodePoolRequest{Taints: &containerpb.NodeTaints{Taints: nodeTaints(e.target)}})
			if slices.ContainsFunc(mergeTaints(e.target.GetTaints(), e.got.GetTaints(), nil), func(t *slipwayv1.Taint) bool { return t.GetEffect() == slipwayv1.Taint_NO_EXECUTE }) {
				e.warn(e.at.Child("taints"), "a NO_EXECUTE taint evicts the pods that do not tolerate it, at once")
			}
		},
	},
	{
		traits: traits{title: "the network tags", owns: []string{"networkTags"}},
		fields: []string{"networkTags"},
		read:   func(_ Live, g *containerpb.NodePool, s *slipwayv1.NodePool) { s.NetworkTags = g.GetConfig().GetTags() },
		create: func(_ spec.Name, s *slipwayv1.NodePool, g *containerpb.NodePool) { g.Config.Tags = s.GetNetworkTags() },
		adjustWant: func(s *poolSubject) {
			if s.want.NetworkTags = union(minus(s.got.GetNetworkTags(), s.owned.GetNetworkTags()), s.want.GetNetworkTags()); len(s.want.GetNetworkTags()) == 0 {
				s.remove("networkTags")
			}
		},
		change: func(e *poolEdit) {
			e.add(&containerpb.UpdateNodePoolRequest{Tags: &containerpb.NetworkTags{Tags: e.target.GetNetworkTags()}})
		},
	},
}

// mergeTaints returns the live taints without those that were ours, and with
// those wanted, in the order of Normalize. The wanted ones must be in that order.
func mergeTaints(live, owned, want []*slipwayv1.Taint) []*slipwayv1.Taint {
	ours := setOf(mapped(slices.Concat(owned, want), spec.TaintID))
	others := where(live, func(t *slipwayv1.Taint) bool { return !ours[spec.TaintID(t)] })
	if len(others) == 0 {
		return want
	}
	merged := append(others, want...)
	slices.SortStableFunc(merged, func(a, b *slipwayv1.Taint) int { return cmp.Compare(spec.TaintID(a), spec.TaintID(b)) })
	return merged
}

func nodeTaints(s *slipwayv1.NodePool) []*containerpb.NodeTaint {
	return mapped(s.GetTaints(), func(t *slipwayv1.Taint) *containerpb.NodeTaint {
		return &containerpb.NodeTaint{Key: t.GetKey(), Value: t.GetValue(), Effect: namesake[containerpb.NodeTaint_Effect](t.GetEffect())}
	})
}
