package settings

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// The lowest versions of the control plane and of a pool.
var (
	MinVersion     = spec.ClusterField("minVersion")
	PoolMinVersion = spec.PoolField("minVersion")
)

var (
	releaseChannel = spec.ClusterField("releaseChannel")

	vPrefixed = regexp.MustCompile(`^v\d`)
)

// maxSkew is how many minors GKE lets a pool lag behind the control plane.
const maxSkew = 2

const noChannel = slipwayv1.ClusterSpec_NONE

var versionSetting = &clusterSetting{
	Title: "the release channel", Fields: fields{releaseChannel, MinVersion},
	Rules: rules{
		{
			Field: releaseChannel, Default: spec.Const(slipwayv1.ClusterSpec_REGULAR), Conflicts: checkChannel,
			Note: "GKE allows `NONE` only to older customers, and is ending it. Autopilot has neither `NONE` nor `EXTENDED`.",
		},
		{
			Field: MinVersion, Spelling: bareVersion, Format: spec.VersionFormat,
			Note: "It can recreate nodes on the way: see [Upgrading](#upgrading). A new `releaseChannel` must offer the minor that the cluster reaches.",
		},
	},
	Enums: oneEnum(func(c *containerpb.Cluster) containerpb.ReleaseChannel_Channel {
		return c.GetReleaseChannel().GetChannel()
	}),
	Read: func(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		s.ReleaseChannel = cmp.Or(namesake[slipwayv1.ClusterSpec_ReleaseChannel](c.GetReleaseChannel().GetChannel()), noChannel)
		s.MinVersion = c.GetCurrentMasterVersion()
	},
	Derive: func(d *clusterDerivation) {
		d.Drop(MinVersion)
		// GKE will move these clusters into a channel, which should not be drift.
		if d.Spec.GetReleaseChannel() == noChannel {
			d.Drop(releaseChannel)
		}
	},
	Carry: func(s *clusterInheritance) { s.Carried.ReleaseChannel = s.Observed.GetReleaseChannel() },
	Create: func(c *clusterCreation) {
		c.GKE.ReleaseChannel, c.GKE.InitialClusterVersion = channelOf(c.Spec), initialVersion(c)
	},
	AdjustWant: func(s *clusterSubject) {
		if floorMet(s.Want.GetMinVersion(), s.Got.GetMinVersion()) {
			s.Forget(MinVersion)
		}
	},
	Change: changeVersion,
	Review: warnOfSkew,
}

var poolVersionSetting = &poolSetting{
	Fields: fields{PoolMinVersion}, Impact: recreateNodes, After: fields{MinVersion},
	Rules: rules{{
		Field: PoolMinVersion, Spelling: bareVersion, Format: spec.VersionFormat,
		Note: "One minor at a time, and never beyond the control plane. A new pool starts at the control plane's version.",
	}},
	Read:   func(_ plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) { s.MinVersion = g.GetVersion() },
	Derive: func(d *poolDerivation) { d.Drop(PoolMinVersion) },
	Carry: func(s *poolInheritance) {
		if had, next := s.Observed.GetMinVersion(), s.Old().Cluster.GetMinVersion(); s.Successor && !floorMet(next, had) {
			s.Warnf(PoolMinVersion.In(s.Pool), "the old one runs %s, and a new pool starts at the control plane's version, %s", had, next)
		}
	},
	Create: func(c *poolCreation) {
		if !c.WithCluster {
			nodeFloor(c.Planner, PoolMinVersion.In(c.Spec.GetName()), c.Spec.GetMinVersion())
		}
	},
	AdjustWant: func(s *poolSubject) {
		if floorMet(s.Want.GetMinVersion(), s.Got.GetMinVersion()) {
			s.Forget(PoolMinVersion)
		}
	},
	Change: func(e *poolEdit) {
		if floor, ok := nodeFloor(e.Planner, e.Path(PoolMinVersion), e.Target.GetMinVersion()); ok {
			for _, d := range upgradePool(e.Planner, e.GKE, floor) {
				d.Follows, d.Behind, e.Last = spec.Paths("", MinVersion, MinNodeVersion, releaseChannel), e.Last, d
			}
		}
	},
}

func bareVersion(v string) string {
	if vPrefixed.MatchString(v) {
		return v[1:]
	}
	return v
}

func checkChannel(c spec.Checker) {
	switch channel := c.Cluster.GetReleaseChannel(); {
	case c.Autopilot() && channel == slipwayv1.ClusterSpec_EXTENDED:
		c.With(spec.Mode).Refusef("Autopilot is not offered on the EXTENDED channel: use RAPID, REGULAR or STABLE")
	case c.Autopilot() && channel == noChannel:
		c.With(spec.Mode).Refusef("an Autopilot cluster is always in a channel: use RAPID, REGULAR or STABLE")
	case channel == noChannel:
		c.Warnf("GKE allows a cluster without a channel only to older customers, and ends that on 2027-06-14: " +
			"to hold upgrades back, use a channel with a maintenance exclusion")
	}
}

// channelOf returns an empty message for NONE. Without a message GKE would choose a channel.
func channelOf(s *slipwayv1.ClusterSpec) *containerpb.ReleaseChannel {
	return &containerpb.ReleaseChannel{Channel: namesake[containerpb.ReleaseChannel_Channel](s.GetReleaseChannel())}
}

// floorMet reports whether there is nothing to upgrade. Nothing is ever downgraded.
func floorMet(floor, running string) bool {
	want, valid := spec.ParseVersion(floor)
	got, known := spec.ParseVersion(running)
	return !valid || !known || !got.Before(want)
}

// reached is a version, and how a plan shows it. That is the floor or the minor
// rather than what they resolve to, which would tie the digest to the day's offer.
type reached struct {
	spec.Version
	shown string
	known bool
}

// versionAfter returns the version of a pool, or for nil of the control plane, after the steps so far.
func versionAfter(p *plan.Planner, pool *containerpb.NodePool) reached {
	text := choose(pool == nil, p.Live.Cluster.GetCurrentMasterVersion(), pool.GetVersion())
	shown := text
	for _, d := range p.Drafts() {
		if d.Pool == pool.GetName() && upgradesTo(d) != "" {
			text, shown = upgradesTo(d), d.Changes[0].GetNewValue()
		}
	}
	v, known := spec.ParseVersion(text)
	return reached{v, shown, known}
}

// upgradesTo returns the version that a step asks for, if any.
func upgradesTo(d *plan.Draft) string {
	switch request := d.Request.GKE.(type) {
	case *containerpb.UpdateClusterRequest:
		return request.GetUpdate().GetDesiredMasterVersion()
	case *containerpb.UpdateNodePoolRequest:
		return request.GetNodeVersion()
	default:
		return ""
	}
}

func hop(to, floor spec.Version) reached {
	return reached{to, choose(to.Minor == floor.Minor, floor, spec.Version{Minor: to.Minor}).String(), true}
}

// changeVersion upgrades within the old channel until the new one offers the
// cluster's minor, switches, and upgrades the rest of the way.
func changeVersion(e *clusterEdit) {
	from, to := offerOf(e.Versions, e.Got.GetReleaseChannel()), offerOf(e.Versions, e.Target.GetReleaseChannel())
	switching, upgrading := e.Touches(releaseChannel), e.Touches(MinVersion)
	floor, _ := spec.ParseVersion(e.Target.GetMinVersion())
	if upgrading && !to.require(e.Planner, MinVersion.Path(), floor) {
		return
	}
	for {
		running := versionAfter(e.Planner, nil)
		if switching && (!running.known || e.Live.Projected() || to.has(running.Minor)) {
			d := e.Add(&containerpb.ClusterUpdate{DesiredReleaseChannel: channelOf(e.Target)})
			d.WorksOn, d.Changes = field.Set{releaseChannel.Path()}, e.Changes(releaseChannel)
			if e.Target.GetReleaseChannel() == noChannel {
				d.Follows = append(d.Follows, exclusions.Path()) // Those that need a channel must go first.
			}
			from, switching = to, false
		}
		if !upgrading || !running.Before(floor) {
			break
		}
		if !upgradeControlPlane(e, from, floor) {
			return
		}
	}
	if switching {
		e.Refusef(fault.InvalidSpec, releaseChannel.Path(), "the cluster would be at 1.%d, and %s: raise minVersion to one of those, or wait until the channel has caught up",
			versionAfter(e.Planner, nil).Minor, to)
	}
}

// upgradeControlPlane adds one upgrade towards the floor, or refuses.
func upgradeControlPlane(e *clusterEdit, o offer, floor spec.Version) (ok bool) {
	at, running := MinVersion.Path(), versionAfter(e.Planner, nil)
	next, ok := o.within(running.Minor, floor)
	if !ok || floor.Minor > running.Minor {
		minor := running.Minor + 1
		if next, ok = o.within(minor, choose(minor == floor.Minor, floor, spec.Version{})); !ok {
			next, ok = o.within(minor, spec.Version{})
		}
		if !ok {
			e.Refusef(fault.InvalidSpec, at, "the control plane goes up one minor at a time, and 1.%d is not on offer: %s; wait for GKE's own upgrade, or choose a slower releaseChannel first", minor, o)
			return false
		}
	}
	keepPoolsWithin(e, next.Minor-maxSkew)
	d := e.Add(&containerpb.ClusterUpdate{DesiredMasterVersion: next.String(), DesiredRollbackSafeUpgrade: soakOf(e.Declared)})
	d.Key, d.Description = fmt.Sprintf("%s:1.%d", at, next.Minor), "Upgrade the control plane to "+next.String()
	d.WorksOn, d.Changes = field.Set{at}, []*slipwayv1.FieldChange{plan.FieldChange(at, running.shown, hop(next, floor).shown)}
	e.Warnf(at, "an upgrade of the control plane cannot be undone%s", choose(e.Name.Zonal(), ", and in a zonal cluster the Kubernetes API is down for some minutes", ""))
	return true
}

// keepPoolsWithin upgrades the pools that are older than a minor.
func keepPoolsWithin(e *clusterEdit, minor int) {
	controlPlane := versionAfter(e.Planner, nil)
	for _, g := range e.Live.Pools() {
		switch running := versionAfter(e.Planner, g); {
		case !running.known || running.Minor >= minor:
		case !e.Ours(g.GetName()):
			e.Refusef(fault.WrongState, MinVersion.Path(), "pool %s, which is not in the spec, is at %s and would fall more than two minors behind: upgrade it first, or add it to nodePools", g.GetName(), g.GetVersion())
		default:
			for _, d := range upgradePool(e.Planner, g, spec.Version{Minor: minor}) {
				d.Changes = append(d.Changes, plan.FieldChange(MinVersion.Path(), controlPlane.shown, e.Target.GetMinVersion()))
				d.WorksOn, d.Behind, e.Last = nil, e.Last, d
			}
		}
	}
}

// warnOfSkew names the pools that an upgrade of the control plane leaves at GKE's limit.
func warnOfSkew(p *plan.Planner) {
	if !slices.ContainsFunc(p.Drafts(), func(d *plan.Draft) bool { return d.Pool == "" && upgradesTo(d) != "" }) {
		return
	}
	controlPlane := versionAfter(p, nil)
	for _, g := range p.Staying() {
		if pool := versionAfter(p, g); pool.known && controlPlane.Minor-pool.Minor >= maxSkew {
			p.Warnf(MinVersion.Path(), "pool %s stays at 1.%d, two minors behind the control plane; that is the most skew that GKE documents, and it has been seen to refuse more than one: raise the pool's minVersion too, or minNodeVersion",
				g.GetName(), pool.Minor)
		}
	}
}

// nodeFloor returns a floor for nodes if the control plane will allow it, and refuses it if not.
func nodeFloor(p *plan.Planner, at field.Path, text string) (floor spec.Version, ok bool) {
	floor, ok = spec.ParseVersion(text)
	limit := versionAfter(p, nil)
	// Without a build the control plane's version is an alias, whose patch is not known yet.
	if ok && limit.known && !p.Live.Projected() && limit.Before(floor) && (limit.Build > 0 || limit.Minor < floor.Minor) {
		p.Refusef(fault.InvalidSpec, at, "nodes cannot be newer than the control plane, which would be at %s: raise %s to %s too", limit.Version, MinVersion.Path(), floor)
		return floor, false
	}
	return floor, ok
}

// upgradePool adds the steps that take a pool to a floor, a minor at a time.
func upgradePool(p *plan.Planner, g *containerpb.NodePool, floor spec.Version) (steps []*plan.Draft) {
	name, running, limit := g.GetName(), versionAfter(p, g), versionAfter(p, nil)
	at := PoolMinVersion.In(name)
	// One upgrade meets every floor within its minor, or the nodes would be recreated twice for that.
	for _, text := range []string{p.Declared.GetMinNodeVersion(), p.DeclaredPool(name).GetMinVersion()} {
		if other, ok := spec.ParseVersion(text); ok && other.Minor == floor.Minor && floor.Before(other) {
			floor = other
		}
	}
	offers := []offer{offerOf(p.Versions, p.Cluster.Got.GetReleaseChannel()), newOffer("GKE", p.Versions.GetValidNodeVersions(), "")}
	for minor := running.Minor + choose(floor.Minor > running.Minor, 1, 0); running.Before(floor); minor++ {
		next, ok := choose(limit.Before(floor), floor, limit.Version), minor >= limit.Minor
		for _, o := range offers {
			if !ok {
				next, ok = o.within(minor, choose(minor == floor.Minor, floor, spec.Version{}))
			}
		}
		if !ok {
			continue // unlike a control plane, nodes can skip a minor that is gone
		}
		to := hop(next, floor)
		steps = append(steps, p.Draft(plan.Step{
			Key: fmt.Sprintf("%s:1.%d", at, next.Minor), Description: "Upgrade pool " + name + " to " + next.String(),
			Changes: []*slipwayv1.FieldChange{plan.FieldChange(at, running.shown, to.shown)}, Impact: recreateNodes, Pool: name,
			Request: p.Address(name, &containerpb.UpdateNodePoolRequest{NodeVersion: next.String()}),
		}, at))
		running = to
	}
	return steps
}
