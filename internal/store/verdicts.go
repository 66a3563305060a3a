package store

import (
	"cmp"
	"context"
	"iter"

	"github.com/google/uuid"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/db"
)

// A Judgement is as much of a record as policies need, with its verdict.
type Judgement struct {
	Resource *slipwayv1.Cluster
	Status   *slipwayv1.ClusterStatus
	Verdict  cluster.Verdict

	saves int64
}

// Judgements yields, in batches, the stored judgements of the clusters that GKE shows, less
// those by the policies with the digest, if that is not nil. It ends after an error.
func (s *Store) Judgements(ctx context.Context, exceptDigest *string) iter.Seq2[[]Judgement, error] {
	return func(yield func([]Judgement, error) bool) {
		for after := uuid.Nil.String(); ; {
			rows, err := s.q.ClustersToJudge(ctx, db.ClustersToJudgeParams{After: after, ExceptDigest: exceptDigest, Format: format})
			x, batch := codec{err}, make([]Judgement, len(rows))
			for i, row := range rows {
				batch[i], after = Judgement{
					Resource: decode[slipwayv1.Cluster](&x, row.Resource), Status: x.decodeStatus(row.Status, row.Observed),
					Verdict: cluster.Verdict{Violations: x.decodeViolations(row.Violations)}, saves: row.Saves,
				}, row.UID
			}
			if len(rows) == 0 && x.err == nil || !yield(batch, x.err) || x.err != nil {
				return
			}
		}
	}
}

// SaveJudgements stores new verdicts, and with them the columns that a record of an
// earlier release lacks. It skips a record that has been saved since it was read.
func (s *Store) SaveJudgements(ctx context.Context, batch []Judgement) error {
	return s.Update(ctx, func(tx *Tx) error {
		for _, j := range batch {
			p, err := j.columns()
			if err == nil {
				err = tx.later.SaveJudgement(ctx, p)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (j Judgement) columns() (db.SaveJudgementParams, error) {
	var x codec
	p := db.SaveJudgementParams{
		UID: j.Resource.GetUid(), Saves: j.saves, ClassDigest: j.Resource.GetClassDigest(), PauseEndTime: optionalTime(j.Resource.GetPause().GetEndTime()),
		// The last release stored only each pool's own.
		NodeVersion: cmp.Or(j.Status.GetNodeVersion(), spec.OldestVersion(j.Status.GetNodePools())),
		Conditions:  untrueConditions(j.Status), Violations: noViolations,
	}
	if j.Status.GetObserved() != nil {
		p.PolicyDigest = &j.Verdict.Policies
	}
	if len(j.Verdict.Violations) > 0 {
		p.Violations = encodeJSON(&x, j.Verdict.Violations)
	}
	return p, x.err
}

const noViolations = "{}"

func (c *codec) decodeViolations(text string) map[string]string {
	if text == noViolations {
		return nil
	}
	return decodeJSON[map[string]string](c, text)
}
