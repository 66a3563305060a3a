package settings

import (
	"cmp"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	upgradeSettings = spec.PoolField("upgradeSettings")
	strategy        = upgradeSettings.Child("strategy")
	maxSurge        = upgradeSettings.Child("maxSurge")
	maxUnavailable  = upgradeSettings.Child("maxUnavailable")
	autoRepair      = spec.PoolField("autoRepair")
	autoUpgrade     = spec.PoolField("autoUpgrade")

	surge = spec.With(strategy, slipwayv1.UpgradeSettings_SURGE)
	// nodesAtOnce bounds each of the two numbers, and their sum.
	nodesAtOnce = spec.Range{Max: 100}
)

var upgradeSetting = &poolSetting{
	Title: "the upgrade settings", Fields: fields{upgradeSettings}, GovernsRecreation: true,
	Rules: rules{
		{
			Field: upgradeSettings,
			GKEDefault: func(p spec.Part, _ *spec.Field) {
				p.Pool.UpgradeSettings = &slipwayv1.UpgradeSettings{Strategy: slipwayv1.UpgradeSettings_SURGE}
			},
			Conflicts: func(c spec.Checker) {
				u := c.Pool.GetUpgradeSettings()
				if sum := u.GetMaxSurge() + u.GetMaxUnavailable(); maxSurge.IsSet(c.Pool) && maxUnavailable.IsSet(c.Pool) && (sum < 1 || sum > nodesAtOnce.Max) {
					c.Refusef("maxSurge and maxUnavailable add up to %d: make that 1 to %d", sum, nodesAtOnce.Max)
				}
			},
		},
		{Field: maxSurge, Implies: surge, Range: nodesAtOnce},
		{Field: maxUnavailable, Implies: surge, Range: nodesAtOnce},
	},
	Enums: oneEnum(func(g *containerpb.NodePool) containerpb.NodePoolUpdateStrategy {
		return g.GetUpgradeSettings().GetStrategy()
	}),
	Read: func(_ plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
		u := g.GetUpgradeSettings()
		s.UpgradeSettings = &slipwayv1.UpgradeSettings{
			Strategy: namesake[slipwayv1.UpgradeSettings_Strategy](cmp.Or(u.GetStrategy(), containerpb.NodePoolUpdateStrategy_SURGE)),
		}
		if surge.Holds(s) && u != nil {
			s.UpgradeSettings.MaxSurge, s.UpgradeSettings.MaxUnavailable = new(u.GetMaxSurge()), new(u.GetMaxUnavailable())
		}
	},
	Create: func(c *poolCreation) { c.GKE.UpgradeSettings = upgradeConfig(c.Spec, nil) },
	Carry: func(s *poolInheritance) {
		if surge.Contradicted(s.Declared) {
			spec.Clear(s.Carried, maxSurge, maxUnavailable)
		}
	},
	Change: func(e *poolEdit) {
		e.Add(&containerpb.UpdateNodePoolRequest{UpgradeSettings: upgradeConfig(e.Target, e.GKE.GetUpgradeSettings())})
		if e.Touches(strategy) && !strategy.IsSet(e.WantedPool(e.Pool)) {
			e.Warnf(e.Path(strategy), "maxSurge and maxUnavailable belong to SURGE, so the pool leaves %s", strategy.Text(e.Got))
		}
	},
}

// upgradeConfig sends both numbers, since GKE resets one that is left out.
func upgradeConfig(s *slipwayv1.NodePool, current *containerpb.NodePool_UpgradeSettings) *containerpb.NodePool_UpgradeSettings {
	u, config := s.GetUpgradeSettings(), copyOf(current)
	config.Strategy, config.MaxSurge, config.MaxUnavailable = new(namesake[containerpb.NodePoolUpdateStrategy](u.GetStrategy())), 0, 0
	if u.GetStrategy() != slipwayv1.UpgradeSettings_BLUE_GREEN {
		config.BlueGreenSettings = nil
	}
	if surge.Holds(s) {
		config.MaxSurge = *cmp.Or(u.MaxSurge, new(int32(1)))
		config.MaxUnavailable = *cmp.Or(u.MaxUnavailable, new(choose[int32](config.GetMaxSurge() == 0, 1, 0)))
	}
	return config
}

var managementSetting = &poolSetting{
	Title: "auto-repair and auto-upgrade", Fields: fields{autoRepair, autoUpgrade},
	Rules: rules{onInAChannel(autoRepair), onInAChannel(autoUpgrade)},
	Read: func(_ plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
		s.AutoRepair, s.AutoUpgrade = new(g.GetManagement().GetAutoRepair()), new(g.GetManagement().GetAutoUpgrade())
	},
	Create: func(c *poolCreation) { c.GKE.Management = management(c.Spec) },
	Change: func(e *poolEdit) { e.Add(&containerpb.SetNodePoolManagementRequest{Management: management(e.Target)}) },
}

func onInAChannel(f *spec.Field) spec.Rule {
	return spec.Rule{Field: f, GKEDefault: spec.Const(true), Conflicts: func(c spec.Checker) {
		if f.Off(c.Pool) && releaseChannel.IsSet(c.Cluster) && c.Cluster.GetReleaseChannel() != noChannel {
			c.With(releaseChannel).Warnf("GKE has refused to turn this off on a release channel; a maintenance exclusion holds upgrades back for certain")
		}
	}}
}

// management sends both switches, since GKE takes one that is left out as off.
func management(s *slipwayv1.NodePool) *containerpb.NodeManagement {
	return &containerpb.NodeManagement{AutoRepair: !autoRepair.Off(s), AutoUpgrade: !autoUpgrade.Off(s)}
}
