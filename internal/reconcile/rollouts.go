package reconcile

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/change"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/store"
)

const (
	// rolloutLease is how soon a rollout is looked at again if its worker dies. It only saves
	// work: two workers that start one target meet at its cluster's lock.
	rolloutLease = 20 * time.Second
	// maxRollouts is how many a process looks at at once, so that a slow one holds up no other.
	maxRollouts = 3
)

// runRollouts looks at each rollout when it is due, until ctx ends. Every replica may call it.
func (r *Reconciler) runRollouts(ctx context.Context, door *change.Door, news <-chan store.Due) {
	report := r.firstFailure(ctx, "cannot find the rollouts that are due")
	done, busy := make(chan struct{}), 0
	for anyDue := true; ctx.Err() == nil; {
		for anyDue && busy < maxRollouts {
			name, err := r.store.TakeDueRollout(ctx, rolloutLease)
			if report(err); name == "" {
				break
			}
			busy++
			go func() {
				r.moveRollout(ctx, door, name)
				done <- struct{}{}
			}()
		}
		select {
		case <-ctx.Done():
		case due := <-news:
			anyDue = due.Rollouts
		case <-r.store.RolloutIsDue():
			anyDue = true
		case <-done:
			anyDue, busy = true, busy-1
		}
	}
	for range busy {
		<-done
	}
}

func (r *Reconciler) moveRollout(ctx context.Context, door *change.Door, name string) {
	limited, cancel := context.WithTimeout(ctx, rolloutLease+gke.InspectionTimeout)
	defer cancel()
	if err := door.MoveRollout(limited, name, r.options.Rules()); err != nil && ctx.Err() == nil {
		r.log.ErrorContext(ctx, "cannot move a rollout on", "rollout", name, "error", err)
		select { // or a rollout that stays due would be tried again at once
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
	ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	_ = r.store.EndRolloutLease(ctx, name) // it runs out by itself
}
