package rollout

import (
	"strings"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/field"
)

// readTimeout is how long a soak waits for the read that ends it before it asks again.
const readTimeout = 30 * time.Second

// watch follows a cluster from the success of its operation to the end of its soak.
func (p Part) watch(r *cluster.Record, now time.Time) {
	t, ready := p.Target, r.Ready()
	scheduled, unscheduled := r.OwedEffects(pathsOf(t.Undo.GetFields()))
	switch {
	case r.Deletion() != nil && p.Ended():
		p.move(t, Skipped, beingDeleted)
		return
	case r.Deletion() != nil: // a cluster that is being deleted is not ready, and that is no failure
		t.Message, t.Waits, t.Due = "waits for "+r.Deletion().Name()+", which deletes it", t.State == Running, never
		return
	case ready.GetStatus() == slipwayv1.Condition_FALSE:
		p.failUnready(r, now)
		return
	case t.Stage == Settling && len(scheduled) > 0:
		t.Message, t.Waits = "waits until "+strings.Join(scheduled, "; "), true
	case t.Stage == Settling:
		p.move(t, Soaking, "")
		t.SoakLeft = p.wave(t.Wave).GetSoak().AsDuration()
	}
	if t.State == Soaking && t.soak(r, now) {
		p.finish(Succeeded, unscheduled...)
	} else if p.Ended() {
		p.finish(Skipped, "it was changed, but the rollout was cancelled before it had soaked")
	}
}

// soak runs the soak's clock while the cluster is known to be ready, and reports whether the soak
// has passed. That takes a read from after its end, as sweeps may not have seen the latest trouble.
func (t *Target) soak(r *cluster.Record, now time.Time) (passed bool) {
	switch isReady, stopped := r.Ready().GetStatus() == slipwayv1.Condition_TRUE, t.SoakEnd.IsZero(); {
	case !isReady:
		if !stopped {
			t.SoakEnd, t.SoakLeft = time.Time{}, max(t.SoakEnd.Sub(now), 0)
		}
		t.Message, t.Due = "soaks on once it can be read: "+r.Ready().GetMessage(), never
		return false
	case stopped && t.SoakLeft == 0:
		return true
	case stopped:
		t.SoakEnd, t.SoakLeft = now.Add(t.SoakLeft), 0
	}
	t.Message = "soaks until " + t.SoakEnd.UTC().Format(time.RFC3339)
	if t.Due.IsZero() || t.Due.Equal(never) {
		t.Due = t.SoakEnd
	}
	return !r.Status.GetObserveTime().AsTime().Before(t.SoakEnd)
}

// Check looks at a cluster for an agenda, and reports whether GKE must be read for the end of a soak.
// The record is nil if there is none.
func (parts Parts) Check(r *cluster.Record, now time.Time) (read bool, err error) {
	if err := parts.Follow(News{Before: r, After: r}, now); err != nil {
		return false, err
	}
	p := parts.busy()
	if p == nil || p.Target.State != Soaking || p.Target.Due.After(now) {
		return false, nil
	}
	p.Target.Due = now.Add(readTimeout)
	return true, nil
}

func pathsOf(texts []string) (paths field.Set) {
	for _, text := range texts {
		paths = append(paths, field.Path(text))
	}
	return paths
}
