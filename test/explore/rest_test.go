package explore

import (
	"maps"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	v1 "github.com/slipway/slipway/gen/slipway/v1"
)

// comeToRest stops the faults, and checks that all work ends, and that what is then reported is true.
func (w *world) comeToRest() {
	if w.broken != "" {
		return
	}
	w.tell("the faults stop")
	w.sim.ClearFaults()
	w.denials, w.delayNext = 0, false
	w.thaw(nil)
	if time.Until(w.pausedUntil) > 30*time.Minute {
		w.wait(10 * time.Minute) // for a write under way, and the sweep after it
		w.checkWaitingIsFree("in a pause")
	}
	if time.Now().Before(w.pausedUntil) {
		w.ask("resume", &changev1.Change{Verb: changev1.Change_RESUME})
	}
	w.endHolds()
	w.finishAll()
	if w.owedSuccessor != "" && w.inGKE() == nil && w.broken == "" {
		w.fail("%s deleted the cluster to replace it, and none is left", w.owedSuccessor)
	}

	w.checkUnaskedWorkIsDone()

	// A reconcile shows what the record would make of the cluster now.
	w.ask("reconcile, up to IN_PLACE", &changev1.Change{Verb: changev1.Change_RECONCILE})
	w.finishAll()
	w.Wake()
	if w.finishAll(); w.Record != nil && w.broken == "" && holds(w.Record.Status, "Ready") {
		w.checkTheStatusIsTrue()
	}
}

// checkWaitingIsFree checks that the job sleeps. A sweep may wake it, for one look by each operation.
func (w *world) checkWaitingIsFree(when string) {
	passes, open, operations := w.passes, len(w.open()), len(w.sim.Operations())
	if w.wait(10 * time.Minute); w.passes > passes+open+3 && len(w.open()) == open && len(w.sim.Operations()) == operations {
		w.fail("there are %d passes in ten minutes %s", w.passes-passes, when)
	}
}

// checkUnaskedWorkIsDone checks that a ttl deletes the cluster, and that no drift stays without a reason.
func (w *world) checkUnaskedWorkIsDone() {
	if w.Record != nil && w.Record.Resource.GetExpireTime() != nil {
		if w.wait(2 * time.Hour); w.Record != nil {
			w.fail("the cluster outlives its ttl")
		}
	}
	w.Wake()
	if w.finishAll(); w.Record == nil || !holds(w.Record.Status, "Ready") {
		return
	}
	for _, c := range w.Record.Status.GetConditions() {
		if c.GetType() == "InSync" && c.GetStatus() == v1.Condition_FALSE && c.GetMessage() == "" {
			w.fail("drift stays, and no reason is given: %v", w.Record.Status.GetDrift())
		}
	}
}

// checkTheStatusIsTrue judges a cluster at rest that is shown as ready.
func (w *world) checkTheStatusIsTrue() {
	wants, shown := wanted(w.Record.Resource.GetSpec()), w.shown(w.inGKE())
	if unmet := wants.unmet(shown, func(key string) bool { return wants[key] != there }); unmet != "" {
		w.fail("the cluster is shown as ready, and %s", unmet)
	}
	if !holds(w.Record.Status, "Applied") || !holds(w.Record.Status, "InSync") {
		return
	}
	notUnderstood := func(key string) bool { return shown[key] == "migrating" } // which has a condition of its own
	if unmet := wants.unmet(shown, notUnderstood); unmet != "" {
		w.fail("the cluster is shown as applied and in sync, and %s", unmet)
	}
	writes := w.writes
	w.ask("apply the same spec", &changev1.Change{Verb: changev1.Change_APPLY, Mask: []string{"*"}, Patch: &v1.Cluster{Spec: w.Record.Resource.GetSpec()}})
	if w.finishAll(); w.writes > writes {
		w.fail("applying the spec of a cluster that is in sync makes a write")
	}
}

// finishAll checks that every operation ends: within an hour, unless it has to wait for the maintenance window.
func (w *world) finishAll() {
	atRest := func() bool { return w.idle() && w.late.at.IsZero() && (w.Record == nil || len(w.Record.Queue) == 0) }
	if w.run(time.Hour, atRest); !atRest() && w.broken == "" {
		w.checkOnlyTheWindowIsAwaited()
		if time.Since(w.lastWrite) < time.Minute { // as when a freeze has just ended: following that write is no waiting
			w.wait(time.Minute)
		}
		w.checkWaitingIsFree("before the window")
	}
	if w.run(5*24*time.Hour, atRest); !atRest() {
		w.fail("it does not come to rest: %v", w.open())
	}
}

func (w *world) open() (ids []string) {
	for _, r := range w.requests {
		if !r.ended {
			ids = append(ids, r.id)
		}
	}
	return ids
}

// checkOnlyTheWindowIsAwaited fails if an operation is open that has nothing to do with the nodes that GKE has yet to recreate.
func (w *world) checkOnlyTheWindowIsAwaited() {
	if w.inGKE().GetStatus() == pb.Cluster_STOPPING || w.Record == nil {
		return
	}
	shown, awaited := w.shown(w.inGKE()), facts{}
	related := map[string]bool{"dataplane": true, "policy": true, "dnsCache": true}
	for _, r := range w.requests {
		if r.ended || r.verb == v1.OperationMetadata_CORRECT || r.verb == v1.OperationMetadata_FOLLOW_UP {
			continue
		}
		keys := r.wants.differences(nil)
		isOldNews := func(key string) bool {
			if shown[key] == "migrating" && awaited[key] == "" { // the request that began it has ended, so this one must see it through
				return false
			}
			return r.repeats[key] && (shown.meet(key, r.wants[key]) || awaited[key] == r.wants[key] || r.overtaken[key])
		}
		if news := slices.DeleteFunc(slices.Clone(keys), isOldNews); len(news) > 0 {
			keys = news // a whole spec names everything
		}
		if awaitsAPool := related["a"] || related["b"] || related[theirPool]; awaitsAPool && slices.Contains(slices.Collect(maps.Values(r.wants)), absent) {
			keys = append(keys, "dataplane") // old pools go last
		}
		if r.wasHeld && (r.removes() || r.verb == v1.OperationMetadata_CREATE) { // nothing can pass it while it waits for its window
			return
		}
		if !r.wasHeld && (len(keys) > 0 && !slices.ContainsFunc(keys, func(key string) bool { return related[key] }) || r.removes()) {
			w.fail("%s is held up by something that it has nothing to do with", r.id)
		}
		maps.Copy(awaited, r.wants)
		for _, key := range keys {
			pool, _, _ := strings.Cut(key, ".")
			related[key], related[pool] = true, true
		}
	}
}
