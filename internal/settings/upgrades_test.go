package settings_test

import (
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

const (
	onePool      = "nodePools: [{name: work}]"
	untilSupport = "endTimeBehavior: UNTIL_END_OF_SUPPORT"
	behaviorKept = "endTimeBehavior:UNTIL_END_OF_SUPPORT"
	holdPath     = "spec.maintenance.exclusions[hold]"
)

func hold(fields string) string {
	return "maintenance: {exclusions: [{name: hold, startTime: DAY-1, scope: NO_MINOR_UPGRADES, " + fields + "}]}"
}

func olderCustomer(t tester, texts ...string) *world {
	t.Helper()
	w := newWorld(t, regional, gkesim.Options{AllowNoChannel: true})
	w.apply(spec.WithDefaultPool(parse(t, texts...)))
	return w
}

func (w *world) hold() *containerpb.TimeWindow {
	return w.cluster().GetMaintenancePolicy().GetWindow().GetMaintenanceExclusions()["hold"]
}

func (w *world) wantFixedEnd() {
	w.t.Helper()
	if w.hold().GetMaintenanceExclusionOptions().GetEndTimeBehavior() != 0 {
		w.t.Fatalf("the exclusion has no fixed end: %v", w.hold())
	}
}

func TestVersionsWithoutAChannelComeFromAllThatGKEOffers(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := olderCustomer(t, `releaseChannel: NONE, minVersion: "1.32"`)
		w.shows("currentMasterVersion:1.32.")
		same(t, w.apply(w.with(`minVersion: "1.33"`)), "spec.minVersion:1.33")
		refused(t, w.plan(w.with(`minVersion: "1.40"`)).Check(anything), fault.InvalidSpec, "GKE offers")
	})
}

func TestNarrowExclusionsNeedAChannel(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := olderCustomer(t, onePool, hold(untilSupport))
		refused(t, w.plan(w.with("releaseChannel: NONE")).Check(anything), fault.InvalidSpec, holdPath+".scope")
		same(t, w.apply(parse(t, onePool, `releaseChannel: NONE, minVersion: "1.36"`)), "spec.maintenance.dailyStartTime spec.releaseChannel spec.minVersion:1.36")
		refused(t, w.plan(parse(t, onePool, hold(untilSupport))).Check(anything), fault.InvalidSpec, holdPath+".scope")
		same(t, w.apply(w.with("releaseChannel: RAPID, "+hold(untilSupport))), "spec.releaseChannel spec.maintenance.dailyStartTime")
	})
}

func TestReplacementCarriesNoChannelUnlessItIsAutopilot(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := olderCustomer(t, onePool, "releaseChannel: NONE")
		w.ownOnly(parse(t, onePool))
		moved := w.with("networking: {network: other}")
		warned(t, w.plan(moved), "spec.releaseChannel", "older customers")
		w.apply(moved)
		w.shows("releaseChannel:{}", "networks/other")
		w.apply(parse(t, "mode: AUTOPILOT"))
		w.shows("releaseChannel:{channel:REGULAR}")
	})
}

func TestExclusionUntilTheEndOfSupportIsChecked(t *testing.T) {
	name, _ := spec.ParseName(regional)
	for text, want := range map[string]string{
		"maintenance: {exclusions: [{name: hold, startTime: DAY+1, " + untilSupport + "}]}":         ".endTimeBehavior",
		"maintenance: {exclusions: [{name: hold, scope: NO_MINOR_UPGRADES, " + untilSupport + "}]}": ".startTime",
		hold(""): ".endTime",
	} {
		violations, _ := settings.All.Validate(name, parse(t, text), today)
		refused(t, violations.Err(), fault.InvalidSpec, holdPath+want)
	}
	violations, warnings := settings.All.Validate(name, parse(t, hold("endTime: DAY-9, "+untilSupport)), today)
	must(t, violations.Err())
	warned(t, plan.Plan{Warnings: warnings}, holdPath+".endTime", "no effect")
}

func TestAnExclusionKeepsABehaviorThatOthersGaveIt(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, hold(untilSupport))
		w.ownOnly(parse(t, hold("endTime: DAY+9")))
		w.settled()
		warned(t, w.plan(w.applied()), holdPath+".endTime", "no effect")
		for _, patch := range []string{
			`maintenance: {dailyStartTime: "03:00"}`,
			"maintenance: {exclusions: [{name: hold, scope: NO_MINOR_OR_NODE_UPGRADES}]}",
		} {
			same(t, w.apply(w.with(patch)), "spec.maintenance.dailyStartTime")
			w.shows(behaviorKept)
		}
		w.apply(w.with(hold("endTime: DAY+10")))
		w.wantFixedEnd()
	})
}

func TestOurBehaviorCanGiveWayToGKEsOwnDate(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, onePool, hold(untilSupport))
		w.apply(parse(t, onePool, hold(`endTime: "`+w.hold().GetEndTime().AsTime().Format(time.RFC3339)+`"`)))
		w.wantFixedEnd()
	})
}

func TestReplacementCarriesAnExclusionUntilTheEndOfSupport(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, onePool, hold(untilSupport))
		w.ownOnly(parse(t, onePool))
		p := w.plan(w.with("networking: {network: other}"))
		create, _ := p.Steps[len(p.Steps)-1].Request.GKE.(*containerpb.CreateClusterRequest)
		carried := create.GetCluster().GetMaintenancePolicy().GetWindow().GetMaintenanceExclusions()["hold"]
		if carried.GetMaintenanceExclusionOptions().GetEndTimeBehavior() == 0 || carried.GetEndTime() != nil {
			t.Errorf("the new cluster would have %v", carried)
		}
	})
}

func TestAnExclusionFreezesAsSoonAsItIsPlannedToEndWithSupport(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, onePool, hold("endTime: DAY+1"))
		time.Sleep(48 * time.Hour)
		p := w.plan(parse(t, "nodePools: [{name: work, machineType: n2-standard-8}]", hold(untilSupport)))
		refused(t, p.Check(plan.Consent{MaxImpact: slipwayv1.Plan_RECREATE_NODES}), fault.Frozen, "the end of support")
	})
}
