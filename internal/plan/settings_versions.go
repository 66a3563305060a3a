package plan

import (
	"fmt"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// upgrades tracks the versions that the steps so far lead to.
type upgrades struct {
	controlPlane reached
	pools        map[string]reached
}

// reached is a version, and how a plan shows it. That is the floor or the minor
// rather than what they resolve to, which would tie the digest to the day's offer.
type reached struct {
	spec.Version
	shown string
	known bool
}

func newUpgrades(c *containerpb.Cluster) upgrades {
	running := func(text string) reached {
		v, ok := spec.ParseVersion(text)
		return reached{v, text, ok}
	}
	u := upgrades{controlPlane: running(c.GetCurrentMasterVersion()), pools: map[string]reached{}}
	for _, g := range c.GetNodePools() {
		u.pools[g.GetName()] = running(g.GetVersion())
	}
	return u
}

func hop(to, floor spec.Version) reached {
	return reached{to, choose(to.Minor == floor.Minor, floor, spec.Version{Minor: to.Minor}).String(), true}
}

// floorMet reports whether there is nothing to upgrade. Nothing is ever downgraded.
func floorMet(floor, running string) bool {
	want, valid := spec.ParseVersion(floor)
	got, known := spec.ParseVersion(running)
	return !valid || !known || !got.Before(want)
}

var versionSettings = []clusterSetting{{
	traits: traits{
		title:  "the release channel",
		noteOn: "minVersion",
		note: "The control plane is upgraded one minor at a time; pools that would fall more than two minors behind are upgraded on the way, which recreates their nodes. " +
			"A new `releaseChannel` must offer the minor that the cluster reaches.",
	},
	fields: []string{"releaseChannel", "minVersion"},
	enums: oneEnum(func(c *containerpb.Cluster) containerpb.ReleaseChannel_Channel {
		return c.GetReleaseChannel().GetChannel()
	}),
	read: func(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		s.ReleaseChannel = namesake[slipwayv1.ClusterSpec_ReleaseChannel](c.GetReleaseChannel().GetChannel())
		s.MinVersion = c.GetCurrentMasterVersion()
	},
	create: func(_ spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) { c.ReleaseChannel = channelOf(s) },
	adjustWant: func(s *clusterSubject) {
		if floorMet(s.want.GetMinVersion(), s.got.GetMinVersion()) {
			s.forget("minVersion")
		}
	},
	change: changeVersion,
}}

func channelOf(s *slipwayv1.ClusterSpec) *containerpb.ReleaseChannel {
	return &containerpb.ReleaseChannel{Channel: namesake[containerpb.ReleaseChannel_Channel](s.GetReleaseChannel())}
}

// changeVersion upgrades within the old channel until the new one offers the
// cluster's minor, switches, and upgrades the rest of the way.
func changeVersion(e *clusterEdit) {
	from, to := e.offerOf(e.got.GetReleaseChannel()), e.offerOf(e.target.GetReleaseChannel())
	switching, upgrading := e.changes("releaseChannel"), e.changes("minVersion")
	floor, _ := spec.ParseVersion(e.target.GetMinVersion())
	if _, ok := to.atLeast(floor); upgrading && !ok {
		e.refuseVersion(minVersionPath, floor, to)
		return
	}
	for {
		running := e.versions.controlPlane
		if switching && (!running.known || e.Live.projected || to.has(running.Minor)) {
			d := e.add(&containerpb.ClusterUpdate{DesiredReleaseChannel: channelOf(e.target)})
			d.fields = field.Set{channelPath}
			d.Changes = changesOf(where(e.differences, func(d difference) bool { return d.field == channelPath }))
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
		e.refuse(fault.InvalidSpec, channelPath, "the cluster would be at 1.%d, and %s: raise minVersion to one of those, or wait until the channel has caught up",
			e.versions.controlPlane.Minor, to)
	}
}

// upgradeControlPlane adds one upgrade towards the floor, or refuses.
func upgradeControlPlane(e *clusterEdit, o offer, floor spec.Version) (ok bool) {
	running := e.versions.controlPlane
	next, ok := o.within(running.Minor, floor)
	if !ok || floor.Minor > running.Minor {
		minor := running.Minor + 1
		if next, ok = o.within(minor, choose(minor == floor.Minor, floor, spec.Version{})); !ok {
			next, ok = o.within(minor, spec.Version{})
		}
		if !ok {
			e.refuse(fault.InvalidSpec, minVersionPath, "the control plane goes up one minor at a time, and 1.%d is not on offer: %s; wait for GKE's own upgrade, or choose a slower releaseChannel first", minor, o)
			return false
		}
	}
	keepPoolsWithin(e, next.Minor-maxSkew)
	to := hop(next, floor)
	d := e.add(&containerpb.ClusterUpdate{DesiredMasterVersion: next.String()})
	d.Key, d.Description = fmt.Sprintf("%s:1.%d", minVersionPath, next.Minor), "Upgrade the control plane to "+next.String()
	d.fields, d.Changes = field.Set{minVersionPath}, []*slipwayv1.FieldChange{fieldChange(minVersionPath, running.shown, to.shown)}
	e.versions.controlPlane = to
	e.warn(minVersionPath, "an upgrade of the control plane cannot be undone%s", choose(e.Name.Zonal(), ", and in a zonal cluster the Kubernetes API is down for some minutes", ""))
	return true
}

// maxSkew is how many minors GKE lets a pool lag behind the control plane.
const maxSkew = 2

// keepPoolsWithin upgrades the pools that are older than a minor.
func keepPoolsWithin(e *clusterEdit, minor int) {
	for _, g := range visiblePools(e.gke) {
		name := g.GetName()
		if running := e.versions.pools[name]; !running.known || running.Minor >= minor {
			continue
		}
		if !e.ours(name) {
			e.refuse(fault.WrongState, minVersionPath, "pool %s, which is not in the spec, is at %s and would fall more than two minors behind: upgrade it first, or add it to nodePools", name, g.GetVersion())
			e.versions.pools[name] = reached{}
			continue
		}
		for _, d := range e.upgradePool(name, spec.Version{Minor: minor}) {
			d.Changes = append(d.Changes, fieldChange(minVersionPath, e.versions.controlPlane.shown, e.target.GetMinVersion()))
			d.fields, d.behind, e.last = nil, e.last, d
		}
	}
}

// poolFloor returns a pool's floor if the control plane will allow it, and refuses it if not.
func (p *planner) poolFloor(at field.Path, text string) (floor spec.Version, ok bool) {
	floor, ok = spec.ParseVersion(text)
	limit := p.versions.controlPlane
	// Without a build the control plane's version is an alias, whose patch is not known yet.
	if ok && limit.known && !p.Live.projected && limit.Before(floor) && (limit.Build > 0 || limit.Minor < floor.Minor) {
		p.refuse(fault.InvalidSpec, at, "nodes cannot be newer than the control plane, which would be at %s: raise spec.minVersion to %s too", limit.Version, floor)
		return floor, false
	}
	return floor, ok
}

// upgradePool adds the steps that take a pool to a floor, a minor at a time.
func (p *planner) upgradePool(name string, floor spec.Version) (steps []*draft) {
	at, limit := field.Pool(name).Child("minVersion"), p.versions.controlPlane
	offers := []offer{p.offerOf(p.cluster.got.GetReleaseChannel()), newOffer("GKE", p.Versions.GetValidNodeVersions(), "")}
	running := p.versions.pools[name]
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
		d := p.draft(Step{
			Key: fmt.Sprintf("%s:1.%d", at, next.Minor), Description: "Upgrade pool " + name + " to " + next.String(),
			Changes: []*slipwayv1.FieldChange{fieldChange(at, running.shown, to.shown)}, Impact: recreateNodes, Pool: name,
			Request: p.address(name, &containerpb.UpdateNodePoolRequest{NodeVersion: next.String()}),
		}, at)
		d.after = field.Set{field.Pool(name).Child("upgradeSettings")}
		steps, running = append(steps, d), to
	}
	p.versions.pools[name] = running
	return steps
}

var poolVersion = poolSetting{
	traits: traits{impact: recreateNodes, note: "One minor at a time, and never beyond the control plane. A new pool starts at the control plane's version."},
	fields: []string{"minVersion"},
	read:   func(_ Live, g *containerpb.NodePool, s *slipwayv1.NodePool) { s.MinVersion = g.GetVersion() },
	adjustWant: func(s *poolSubject) {
		if floorMet(s.want.GetMinVersion(), s.got.GetMinVersion()) {
			s.forget("minVersion")
		}
	},
	change: func(e *poolEdit) {
		if floor, ok := e.poolFloor(e.at.Child("minVersion"), e.target.GetMinVersion()); ok {
			for _, d := range e.upgradePool(e.pool, floor) {
				d.after, d.behind, e.last = append(d.after, minVersionPath, channelPath), e.last, d
			}
		}
	},
}
