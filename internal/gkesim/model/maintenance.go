//nolint:staticcheck // GKE still reads and fills its deprecated fields.
package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const (
	day = 24 * time.Hour

	maxExclusions     = 20
	maxFullExclusions = 3
	maxFullExclusion  = 90 * day

	availabilityPeriod = 92 * day
	availabilityNeeded = 48 * time.Hour
	shortestWindow     = 4 * time.Hour
	// lookAhead bounds every expansion of a recurrence.
	lookAhead = 5 * 365 * day
)

func createMaintenance(env Env, c *Cluster) error { return c.setMaintenance(env, c.MaintenancePolicy) }

// SetMaintenancePolicy returns the change that replaces the whole policy.
func SetMaintenancePolicy(policy *pb.MaintenancePolicy) Change {
	ch := clusterChange(func(env Env, c *Cluster) error { return c.setMaintenance(env, proto.CloneOf(policy)) })
	ch.admit = func(c *Cluster) error {
		if current := c.GetMaintenancePolicy().GetResourceVersion(); policy != nil && policy.ResourceVersion != current {
			return Invented.Refuse(codes.FailedPrecondition, "maint-resource-version",
				"The maintenance policy's resource version %q does not match the current resource version %q.", policy.ResourceVersion, current)
		}
		return nil
	}
	return ch
}

func (c *Cluster) setMaintenance(env Env, policy *pb.MaintenancePolicy) error {
	c.MaintenancePolicy = ensure(&policy)
	if proto.Size(policy.Window) == 0 {
		policy.Window = nil
	}
	if daily := policy.Window.GetDailyMaintenanceWindow(); daily != nil {
		start, err := time.Parse("15:04", daily.StartTime)
		if err != nil {
			return invented("maint-daily-duration", "The daily maintenance window's start time %q must have the form HH:MM.", daily.StartTime)
		}
		daily.StartTime, daily.Duration = start.Format("15:04"), "PT4H0M0S"
	}
	c.trackEndOfSupport(env)
	if err := cmp.Or(c.checkExclusionScopes(), c.checkExclusions(env)); err != nil {
		return err
	}
	return checkAvailability(policy.Window, env.Now)
}

// trackEndOfSupport moves the exclusions whose end GKE owns, and versions the policy by its content.
func (c *Cluster) trackEndOfSupport(env Env) {
	policy := ensure(&c.MaintenancePolicy)
	for _, exclusion := range policy.Window.GetMaintenanceExclusions() {
		if exclusion.GetMaintenanceExclusionOptions().GetEndTimeBehavior() == pb.MaintenanceExclusionOptions_UNTIL_END_OF_SUPPORT {
			exclusion.EndTime = timestamppb.New(c.endOfSupport(env))
		}
	}
	policy.ResourceVersion = resourceVersion(policy)
}

// datePoolExclusion fills in the times of a pool's own exclusion, which are GKE's.
func (c *Cluster) datePoolExclusion(env Env, p *pb.NodePool) {
	if exclusion := p.GetMaintenancePolicy().GetExclusionUntilEndOfSupport(); exclusion.GetEnabled() {
		exclusion.StartTime, exclusion.EndTime = timestamppb.New(env.Now), timestamppb.New(c.endOfSupport(env))
	}
}

func resourceVersion(policy *pb.MaintenancePolicy) string {
	versioned := &pb.MaintenancePolicy{Window: policy.GetWindow(), DisruptionBudget: policy.GetDisruptionBudget()}
	content, _ := proto.MarshalOptions{Deterministic: true}.Marshal(versioned) // It was just unmarshalled.
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:4])
}

func scope(exclusion *pb.TimeWindow) pb.MaintenanceExclusionOptions_Scope {
	return exclusion.GetMaintenanceExclusionOptions().GetScope()
}

func (c *Cluster) checkExclusionScopes() error {
	exclusions := c.MaintenancePolicy.Window.GetMaintenanceExclusions()
	for _, name := range slices.Sorted(maps.Keys(exclusions)) {
		if c.channel() == pb.ReleaseChannel_UNSPECIFIED && scope(exclusions[name]) != pb.MaintenanceExclusionOptions_NO_UPGRADES {
			return invented("excl-scope-needs-channel", "The scope of maintenance exclusion %q requires a release channel.", name)
		}
	}
	return nil
}

func (c *Cluster) checkExclusions(env Env) error {
	exclusions, full := c.MaintenancePolicy.Window.GetMaintenanceExclusions(), 0
	for _, name := range slices.Sorted(maps.Keys(exclusions)) {
		exclusion := exclusions[name]
		period := spanOf(exclusion)
		noUpgrades := scope(exclusion) == pb.MaintenanceExclusionOptions_NO_UPGRADES
		switch {
		case exclusion.GetStartTime() == nil || period.length() <= 0:
			return invented("excl-limits", "Maintenance exclusion %q needs a start time before its end time.", name)
		case noUpgrades && period.length() > maxFullExclusion:
			return invented("excl-limits", "Maintenance exclusion %q of scope NO_UPGRADES cannot be longer than 90 days.", name)
		case noUpgrades:
			full++
		case period.end.After(c.endOfSupport(env)):
			return invented("excl-end-of-support", "Maintenance exclusion %q cannot end after the minor version's end of support on %s.",
				name, c.endOfSupport(env).Format(time.DateOnly))
		}
	}
	if len(exclusions) > maxExclusions || full > maxFullExclusions {
		return invented("excl-limits", "At most %d maintenance exclusions are allowed, and at most %d of scope NO_UPGRADES.", maxExclusions, maxFullExclusions)
	}
	return nil
}

func checkAvailability(window *pb.MaintenanceWindow, now time.Time) error {
	schedule, err := scheduleOf(window, now)
	if err != nil {
		return err
	}
	freezes := exclusionSpans(window, pb.MaintenanceExclusionOptions_NO_UPGRADES)
	from := later(now, schedule.start)
	until := from.Add(availabilityPeriod)
	for _, freeze := range freezes {
		until = later(until, freeze.end)
	}
	until = earlier(until, from.Add(lookAhead)).Add(availabilityPeriod)
	open := slices.DeleteFunc(subtract(schedule.spans(from, until), freezes), func(s span) bool { return s.length() < shortestWindow })

	// The leanest period starts now or when a block ends.
	starts := []time.Time{from}
	for _, block := range open {
		starts = append(starts, block.end)
	}
	for i, start := range starts {
		period := span{start, start.Add(availabilityPeriod)}
		if !period.end.After(until) && period.covered(open[i:]) < availabilityNeeded {
			return invented("maint-availability-92d",
				"The maintenance policy would go longer than 92d without 48h maintenance availability of >= 4h contiguous duration, from %s.",
				start.UTC().Format(time.DateOnly))
		}
	}
	return nil
}

// NextMaintenance returns the first moment from now on at which GKE may recreate nodes by itself.
func (c *Cluster) NextMaintenance(now time.Time) (at time.Time, ok bool) {
	window := c.GetMaintenancePolicy().GetWindow()
	schedule, err := scheduleOf(window, now)
	if err != nil {
		return time.Time{}, false
	}
	freezes := exclusionSpans(window, pb.MaintenanceExclusionOptions_NO_UPGRADES, pb.MaintenanceExclusionOptions_NO_MINOR_OR_NODE_UPGRADES)
	open := subtract(schedule.spans(now, later(now, schedule.start).Add(lookAhead)), freezes)
	if len(open) == 0 {
		return time.Time{}, false
	}
	return later(now, open[0].start), true
}

func exclusionSpans(window *pb.MaintenanceWindow, scopes ...pb.MaintenanceExclusionOptions_Scope) (spans []span) {
	for _, exclusion := range window.GetMaintenanceExclusions() {
		if slices.Contains(scopes, scope(exclusion)) {
			spans = append(spans, spanOf(exclusion))
		}
	}
	return spans
}
