package store

import (
	"context"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/rollout"
	"github.com/slipway/slipway/internal/store/db"
	"github.com/slipway/slipway/internal/store/query"
)

// A Visibility is the targets that someone may see: those in their reach, and those that need approval under their rules.
type Visibility struct {
	Reach
	Rules []string
}

// ListRollouts returns a page of the rollouts that had a visible target when they were created, newest first.
func (s *Store) ListRollouts(ctx context.Context, visible Visibility, r query.Request) (Page[*rollout.Rollout], error) {
	table := query.Table{
		With: "WITH seen AS (SELECT * FROM rollouts WHERE $1 OR scopes && $2 OR rules && $3) ", WithArgs: []any{visible.Everything, visible.scopes(), visible.Rules},
		Select: "uid, terms, creator, progress", Bytes: "octet_length(terms)", From: "seen", Key: query.Number("position"), NewestFirst: true,
		Columns: map[string]query.Column{
			"name":       query.Text("name"),
			"state":      query.Enum("state", slipwayv1.Rollout_State_value),
			"actor":      query.Text("(creator ->> 'name')"),
			"createTime": query.Time("create_time"),
			"endTime":    query.Time("end_time"),
		},
	}
	var row db.RolloutRow
	return countedList(ctx, s, table, r, []any{&row.UID, &row.Terms, &row.Creator, &row.Progress}, func(x *codec) *rollout.Rollout { return x.rollout(row) })
}

// ListTargets returns a page of the targets of a rollout that are visible, wave by wave.
func (s *Store) ListTargets(ctx context.Context, of *rollout.Rollout, visible Visibility, r query.Request) (Page[*rollout.Target], error) {
	var waves []string
	for _, wave := range of.Terms.GetRollout().GetWaves() {
		waves = append(waves, wave.GetName())
	}
	table := query.Table{
		With: `WITH seen AS (
			SELECT t.*, o.team, ($1::text[])[t.wave + 1] AS wave_name FROM rollout_targets t JOIN event_owners o USING (cluster_uid)
			WHERE $2 OR o.project || '/' || o.team = ANY($3) OR t.rules && $4
		) `, WithArgs: []any{waves, visible.Everything, visible.scopes(), visible.Rules},
		Select: "cluster_name, wave, state, operation_id, message, plan, memory", Bytes: "coalesce(octet_length(plan), 0) + octet_length(message)",
		From: "seen", Key: query.Number("position"),
		Columns: map[string]query.Column{
			"cluster":   query.Text("cluster_name"),
			"team":      query.Text("team"),
			"wave":      query.Text("wave_name"),
			"state":     query.Enum("state", slipwayv1.RolloutTarget_State_value),
			"operation": query.Text("coalesce('operations/' || operation_id, '')"),
			"message":   query.Text("message"),
		},
	}
	r.Limits = []query.Limit{{Column: "rollout_uid", Values: []string{of.UID}}}
	var row db.RolloutTarget
	return countedList(ctx, s, table, r, []any{&row.ClusterName, &row.Wave, &row.State, &row.OperationID, &row.Message, &row.Plan, &row.Memory},
		func(x *codec) *rollout.Target { return x.target(row) })
}

// CountTargets returns, wave by wave, the counts of a rollout's targets that are visible.
func (s Reader) CountTargets(ctx context.Context, r *rollout.Rollout, visible Visibility) ([]rollout.Counts, error) {
	counts := make([]rollout.Counts, len(r.Waves))
	if visible.Everything {
		for i, wave := range r.Waves {
			counts[i] = wave.Counts
		}
		return counts, nil
	}
	rows, err := s.q.CountVisibleTargets(ctx, db.CountVisibleTargetsParams{RolloutUID: r.UID, Scopes: visible.scopes(), Rules: visible.Rules})
	for _, row := range rows {
		counts[row.Wave][targetState(row.State)] = row.N
	}
	return counts, err
}

// VisibleTargets returns the names of the clusters of those targets.
func (s Reader) VisibleTargets(ctx context.Context, r *rollout.Rollout, visible Visibility) ([]string, error) {
	return s.q.VisibleTargets(ctx, db.VisibleTargetsParams{RolloutUID: r.UID, Scopes: visible.scopes(), Rules: visible.Rules})
}
