package reconcile

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/store"
)

// rivalryDelay is how long a judge leaves alone the verdicts of a worker that has other
// policies. Otherwise the two would undo each other's work for as long as they differ.
const rivalryDelay = time.Minute

// maxRounds is how often a judge goes through the fleet before it takes what is left for another
// worker's verdicts. One round is not enough, as it skips the clusters that are being saved.
const maxRounds = 3

// A judge gives the fleet new verdicts when the policies change, from each cluster's
// last read. A pass judges its own cluster, so at other times there is nothing to do.
type judge struct {
	*Reconciler
	// rounds counts those that it has made by the policies with the digest.
	digest string
	rounds int
	// undoneSince is when it began to find verdicts by others all the same, or zero.
	undoneSince time.Time
}

func (j *judge) look(ctx context.Context, due store.Due) error {
	rules := j.options.Rules()
	digest := rules.PolicyDigest()
	if digest != j.digest {
		j.digest, j.rounds = digest, 0
	}
	switch {
	case !due.Unjudged(digest):
		j.rounds, j.undoneSince = maxRounds, time.Time{}
		return nil
	case j.rounds < maxRounds:
	case j.undoneSince.IsZero():
		j.undoneSince = time.Now()
		return nil
	case time.Since(j.undoneSince) < rivalryDelay:
		return nil
	default:
		j.log.WarnContext(ctx, "another worker judges clusters by other policies; give every replica the same configuration")
	}
	j.undoneSince = time.Time{}
	start := time.Now()
	for batch, err := range j.store.Judgements(ctx, &digest) {
		if err != nil {
			return err
		}
		for i, stored := range batch {
			batch[i].Verdict = rules.Judge(stored.Resource, stored.Status.GetObserved())
		}
		if err := j.store.SaveJudgements(ctx, batch); err != nil || j.options.Rules().PolicyDigest() != digest {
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
	j.rounds++
	return nil
}
