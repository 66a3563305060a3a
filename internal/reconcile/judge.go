package reconcile

import (
	"context"
	"time"
)

// judgeFleet gives a new verdict to each cluster that was judged by other policies, from its
// last read. A pass judges its own cluster, so this has work only after the policies change.
func (r *Reconciler) judgeFleet(ctx context.Context) error {
	rules := r.options.Rules()
	digest := rules.PolicyDigest()
	if due, err := r.store.AnyUnjudged(ctx, digest); err != nil || !due {
		return err
	}
	start := time.Now()
	for batch, err := range r.store.Judgements(ctx, digest) {
		if err != nil {
			return err
		}
		for i, j := range batch {
			batch[i].Verdict = rules.Judge(j.Resource, j.Status.GetObserved())
		}
		if err := r.store.SaveJudgements(ctx, batch); err != nil || r.options.Rules().PolicyDigest() != digest {
			return err
		}
		// It rests for as long as it has worked, and so takes at most half of a core and of a connection.
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Since(start)):
		}
		start = time.Now()
	}
	return nil
}
