package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/store/db"
	"github.com/slipway/slipway/internal/store/query"
)

// A Selection is the clusters in a reach that match a filter.
type Selection struct {
	Reach  Reach
	Rules  Rules
	Filter string
	// Among, if not nil, narrows it to the clusters with these ids.
	Among []string
}

// A Selected is one of them.
type Selected struct{ UID, Name, Class string }

func (s Selection) request() query.Request {
	r := query.Request{Filter: s.Filter, Limits: s.Reach.limits("c.team", "c.project")}
	if s.Among != nil {
		r.Limits = append(r.Limits, query.Limit{Column: "c.uid", Values: s.Among})
	}
	return r
}

// CountSelected returns how many clusters a selection has.
func (s *Store) CountSelected(ctx context.Context, selection Selection) (total int, err error) {
	err = s.count(ctx, clusterTable(selection.Rules), selection.request(), nil, nil, func(n int32) { total = int(n) })
	return total, err
}

// Select returns all of them, in no order.
func (s *Store) Select(ctx context.Context, selection Selection) (all []Selected, err error) {
	var row Selected
	err = s.count(ctx, clusterTable(selection.Rules), selection.request(), []string{"c.uid", "c.name", "c.class"}, []any{&row.UID, &row.Name, &row.Class},
		func(int32) { all = append(all, row) })
	return all, err
}

// DigestOf changes when a cluster enters or leaves a selection, gets a revision, or is read from GKE with a change
// other than the size of a pool. The database works it out from plain columns, and sends no record.
func (s *Store) DigestOf(ctx context.Context, selection Selection) (string, error) {
	const digest = "coalesce(sum(hashtextextended(concat(c.uid, extract(epoch FROM c.update_time), split_part(c.fingerprint, '/', 1)), 0)), 0)::text"
	statement, err := clusterTable(selection.Rules).Aggregate(selection.request(), digest)
	if err != nil {
		return "", err
	}
	rows, err := s.run(ctx, statement)
	if err != nil {
		return "", err
	}
	return pgx.CollectExactlyOneRow(rows, pgx.RowTo[string])
}

// Records returns those with the ids that there are, by id. A record's queue may be from a
// moment later than the rest of it, so they will do for a preview, but what is stored from them must check Saves.
func (s Reader) Records(ctx context.Context, uids []string) (map[string]*cluster.Record, error) {
	rows, err := s.q.ClustersByUID(ctx, uids)
	if err != nil {
		return nil, err
	}
	operations, err := s.q.OpenOperationsOfClusters(ctx, uids)
	if err != nil {
		return nil, err
	}
	open, records := map[string][]db.Operation{}, make(map[string]*cluster.Record, len(rows))
	for _, op := range operations {
		open[op.ClusterUID] = append(open[op.ClusterUID], op)
	}
	for _, row := range rows {
		if records[row.UID], err = decodeRecord(row, open[row.UID]); err != nil {
			return nil, err
		}
	}
	return records, nil
}
