package settings_test

import (
	"fmt"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/settings"
)

const (
	farBehind = `releaseChannel: EXTENDED, minVersion: "1.31", nodePools: [{name: a}, {name: b}]`
	nodeFloor = "spec.minNodeVersion"
)

func (w *world) minors() []string {
	minors := []string{w.cluster().GetCurrentMasterVersion()[:4]}
	for _, g := range w.cluster().GetNodePools() {
		minors = append(minors, g.GetName()+":"+g.GetVersion()[:4])
	}
	return minors
}

// poolsBehind returns a cluster whose control plane is at 1.33, and whose pools are at 1.31.
func poolsBehind(t *testing.T) *world {
	t.Helper()
	w := running(t, farBehind)
	w.apply(w.with(`minVersion: "1.33"`))
	return w
}

func TestOneFloorUpgradesEveryPool(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, farBehind)
		want := w.with(`minVersion: "1.34", minNodeVersion: "1.33", nodePools: [{name: b, minVersion: "1.34"}]`)
		in := w.input(want)
		informed := compute(t, in).Proto().GetDigest()
		same(t, w.apply(want), `spec.minVersion:1.32 spec.minVersion:1.33
			spec.nodePools[a].minVersion:1.32 spec.nodePools[b].minVersion:1.32 spec.minVersion:1.34
			spec.nodePools[a].minVersion:1.33 spec.nodePools[b].minVersion:1.33 spec.nodePools[b].minVersion:1.34`)
		same(t, w.minors(), "1.34 a:1.33 b:1.34")
		w.settled()
		if in.Versions = nil; compute(t, in).Proto().GetDigest() != informed {
			t.Error("the digest depends on what GKE offers")
		}
		same(t, w.apply(w.with(`minNodeVersion: "1.32"`)), "")
	})
}

// A held operation fails on a step that its first plan did not show.
func TestEveryUpgradeIsShownBeforehand(t *testing.T) {
	for _, floors := range []string{
		`minVersion: "1.35", minNodeVersion: "1.35"`,
		`minVersion: "1.35", minNodeVersion: "1.32"`,
		`minVersion: "1.35", minNodeVersion: "1.33.5"`,
		`minVersion: "1.35.6-gke.1250000", minNodeVersion: "1.35.6-gke.1250000"`,
		`minVersion: "1.35", minNodeVersion: "1.34", nodePools: [{name: a, minVersion: "1.34.9"}]`,
		`minVersion: "1.35", minNodeVersion: "1.34.9", nodePools: [{name: a, minVersion: "1.33"}]`,
		`minVersion: "1.35", minNodeVersion: "1.35", releaseChannel: REGULAR, nodePools: [{name: c, replaces: a}]`,
	} {
		inBubble(t, func(t *testing.T) {
			w := running(t, farBehind)
			in := w.input(w.with(floors))
			in.Versions = nil
			compute(t, in) // no two steps may have one key
			if !w.send(changev1.Change_UPDATE, &slipwayv1.Cluster{Spec: parse(t, floors)}) {
				t.Fatalf("%s does not succeed: %s", floors, w.Record.LastFailure)
			}
			w.settled()
		})
	}
}

func TestNodesAreNeverNewerThanTheControlPlane(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, farBehind)
		for _, pools := range []string{"[{name: a}, {name: b}]", "[{name: new}]"} {
			want := parse(t, `releaseChannel: EXTENDED, minNodeVersion: "1.32", nodePools: `+pools)
			refused(t, w.plan(want).Check(anything), fault.InvalidSpec, nodeFloor, "raise spec.minVersion to 1.32")
		}

		running(t, `releaseChannel: RAPID, minNodeVersion: v1.36`).shows("currentMasterVersion:1.36.")
		refused(t, newWorld(t, regional, gkesim.Options{}).plan(parse(t, `minNodeVersion: "1.36"`)).Check(anything), fault.InvalidSpec, nodeFloor, "REGULAR")
	})
}

func TestAFloorForNodesCanQueueBehindAnUpgrade(t *testing.T) {
	for _, ahead := range []string{`minVersion: "1.33"`, `minVersion: "1.33", minNodeVersion: "1.31"`} {
		inBubble(t, func(t *testing.T) {
			w := running(t, farBehind)
			for _, patch := range []string{ahead, `minNodeVersion: "1.33"`} {
				w.submit(&changev1.Change{Verb: changev1.Change_UPDATE, Patch: &slipwayv1.Cluster{Spec: parse(t, patch)}, Consent: &changev1.Consent{MaxImpact: recreate}})
			}
			_, err := w.Run(t.Context(), time.Hour, func() bool { return w.Ended[w.operation] != nil })
			must(t, err)
			must(t, w.finish())
			same(t, w.minors(), "1.33 a:1.33 b:1.33")
		})
	}
}

func TestTheFloorIsForOurPoolsAlone(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := poolsBehind(t)
		w.ownOnly(field.Overlay(w.applied(), nil, field.Set{field.Pool("b")}))
		refused(t, w.plan(w.with(`minVersion: "1.34", minNodeVersion: "1.34"`)).Check(anything), fault.WrongState, "pool b", "two minors")
		want := w.with(`minNodeVersion: "1.32"`)
		warned(t, w.plan(want), nodeFloor, "pool b is not in the spec")
		same(t, w.apply(want), "spec.nodePools[a].minVersion:1.32")
		w.settled()

		w.scope = field.Set{field.Pool("b")}
		same(t, w.apply(w.with("nodePools: [{name: b}]")), "spec.nodePools[b].minVersion:1.32")
	})
}

func TestAPoolBelowTheFloorIsDrift(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := poolsBehind(t)
		old := w.pool("b").GetVersion()
		w.apply(w.with(`minNodeVersion: "1.32"`))
		w.tamper(func(c *containerpb.Cluster) { c.NodePools[1].Version = old })
		var found []string
		for _, d := range settings.All.Drift(w.input(w.applied())) {
			found = append(found, fmt.Sprintf("%s,%s,%s%s", d.GetField(), d.GetActual(), d.Impact, d.Obstacle))
		}
		same(t, found, nodeFloor+","+old+",RECREATE_NODES")

		w.scope = field.Set{field.Pool("b").Child("nodeCount")}
		same(t, keys(w.plan(w.with("nodePools: [{name: b, nodeCount: 7}]"))), "spec.nodePools[b].nodeCount")
	})
}

func TestTheFloorAnswersForTheHealthOfPools(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, farBehind)
		w.tamper(func(c *containerpb.Cluster) { c.NodePools[1].Status = containerpb.NodePool_ERROR })
		w.scope = field.Set{nodeFloor}
		refused(t, w.plan(w.with(`minNodeVersion: "1.31"`)).Unhealthy.Err(), fault.GKEFailed, "spec.nodePools[b]")
	})
}

func TestAFloorForNodesHasNoEffectOnAutopilot(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, `mode: AUTOPILOT, minVersion: "1.34"`)
		want := w.with(`minVersion: "1.35", minNodeVersion: "1.35"`)
		warned(t, w.plan(want), nodeFloor, "no effect")
		same(t, w.apply(want), "spec.minVersion:1.35")
	})
}
