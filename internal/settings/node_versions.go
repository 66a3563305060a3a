package settings

import (
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// MinNodeVersion is the lowest version of every pool in the spec.
var MinNodeVersion = spec.ClusterField("minNodeVersion")

var nodeVersionSetting = &clusterSetting{
	Fields: fields{MinNodeVersion}, Impact: recreateNodes,
	Rules: rules{{
		Field: MinNodeVersion, Spelling: bareVersion, Format: spec.VersionFormat, Note: "See [Upgrading](#upgrading).",
		// It is not refused there, so that one class or one change suits clusters of both modes.
		Exception: "on Autopilot, GKE alone upgrades the nodes",
	}},
	Read: func(live plan.Live, _ *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		s.MinNodeVersion = spec.OldestVersion(live.Pools())
	},
	Derive:     func(d *clusterDerivation) { d.Drop(MinNodeVersion) },
	AdjustWant: adjustNodeVersion,
	Change:     upgradeNodes,
	Upkeep:     checkNewPools,
}

// below returns those of the pools that are older than the floor.
func below(floor string, pools []*containerpb.NodePool) []*containerpb.NodePool {
	return where(pools, func(g *containerpb.NodePool) bool { return !floorMet(floor, g.GetVersion()) })
}

func adjustNodeVersion(s *clusterSubject) {
	floor := s.Want.GetMinNodeVersion()
	if floor == "" {
		return
	}
	if s.Live.Autopilot() {
		s.Inapplicable(MinNodeVersion)
		return
	}
	behind := below(floor, s.Kept())
	if slices.ContainsFunc(behind, func(g *containerpb.NodePool) bool { return s.AppliedPool(g.GetName()) == nil }) {
		s.Widen(MinNodeVersion) // a pool that was someone else's has entered the spec
	}
	if s.InScope(MinNodeVersion) {
		s.AnswerForPools()
		warnOfOthersPools(s, floor)
	}
	if len(behind) == 0 {
		s.Forget(MinNodeVersion)
		return
	}
	s.Got.MinNodeVersion = spec.OldestVersion(behind) // Read counts other people's pools too
	if s.InScope(MinNodeVersion) && !floorMet(floor, s.GKE.GetCurrentMasterVersion()) {
		s.Widen(MinVersion) // the spec may have an upgrade of the control plane that GKE does not show yet
	}
}

func warnOfOthersPools(s *clusterSubject, floor string) {
	for _, g := range below(floor, s.Live.Pools()) {
		if !s.Ours(g.GetName()) {
			s.Warnf(MinNodeVersion.Path(), "pool %s is not in the spec, so it stays at %s: to upgrade it too, add it to nodePools", g.GetName(), g.GetVersion())
		}
	}
}

// upgradeNodes takes each pool the rest of the way, from where the control plane's upgrades have left it.
func upgradeNodes(e *clusterEdit) {
	at := MinNodeVersion.Path()
	floor, ok := nodeFloor(e.Planner, at, e.Target.GetMinNodeVersion())
	if !ok {
		return
	}
	for _, g := range below(floor.String(), e.Kept()) {
		for _, d := range upgradePool(e.Planner, g, floor) {
			d.WorksOn, d.Follows, d.Behind, e.Last = field.Set{at}, spec.Paths("", MinVersion, releaseChannel), e.Last, d
		}
	}
	// The upgrades that keep a pool within the skew may be all that it needs, so they answer for the floor too.
	changes := e.Changes(MinNodeVersion)
	for _, d := range e.Drafts() {
		if e.DeclaredPool(d.Pool) != nil && upgradesTo(d) != "" && !floorMet(floor.String(), d.Changes[0].GetOldValue()) {
			d.Changes = append(d.Changes, changes...)
		}
	}
}

// checkNewPools refuses a floor that a new pool would miss, as that starts at the control plane's version.
func checkNewPools(e *clusterEdit) {
	isNew := func(pool *slipwayv1.NodePool) bool { return e.ComesOrGoes(pool.GetName()) }
	if MinNodeVersion.IsSet(e.Declared) && slices.ContainsFunc(e.Declared.GetNodePools(), isNew) {
		nodeFloor(e.Planner, MinNodeVersion.Path(), e.Declared.GetMinNodeVersion())
	}
}
