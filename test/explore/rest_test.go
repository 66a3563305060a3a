package explore

import (
	"slices"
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
	if time.Now().Before(w.pausedUntil) {
		w.ask("resume", &changev1.Change{Verb: changev1.Change_RESUME})
	}
	w.finishAll()
	if w.owedSuccessor != "" && w.inGKE() == nil && w.broken == "" {
		w.fail("%s deleted the cluster to replace it, and none is left", w.owedSuccessor)
	}

	// A reconcile shows what the record would make of the cluster now.
	w.ask("reconcile, up to IN_PLACE", &changev1.Change{Verb: changev1.Change_RECONCILE})
	w.finishAll()
	if w.Record == nil || w.broken != "" {
		return
	}
	w.Wake()
	w.finishAll()
	if w.Record != nil && holds(w.Record.Status, "Ready") && holds(w.Record.Status, "Applied") && holds(w.Record.Status, "InSync") {
		shown := w.shown(w.inGKE())
		notUnderstood := func(key string) bool { return shown[key] == "migrating" } // which has a condition of its own
		if unmet := wanted(w.Record.Resource.GetSpec()).unmet(shown, notUnderstood); unmet != "" {
			w.fail("the cluster is shown as applied and in sync, and %s", unmet)
		}
	}
}

// finishAll checks that every operation ends: within an hour, unless it has to wait for the maintenance window.
func (w *world) finishAll() {
	atRest := func() bool { return w.idle() && w.late.at.IsZero() && (w.Record == nil || len(w.Record.Queue) == 0) }
	if w.run(time.Hour, atRest); !atRest() && w.broken == "" {
		w.checkOnlyTheWindowIsAwaited()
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
	related := map[string]bool{"dataplane": true, "policy": true, "dnsCache": true}
	for _, r := range w.requests {
		if r.ended || r.verb == v1.OperationMetadata_CORRECT || r.verb == v1.OperationMetadata_FOLLOW_UP {
			continue
		}
		keys := r.wants.differences(nil)
		if len(keys) > 0 && !slices.ContainsFunc(keys, func(key string) bool { return related[key] }) || r.removes() {
			w.fail("%s is held up by something that it has nothing to do with", r.id)
		}
		for _, key := range keys {
			related[key] = true
		}
	}
}
