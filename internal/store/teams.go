package store

import (
	"context"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/db"
)

// Usage is how much of its quota a team has taken.
type Usage = db.TeamUsageRow

// TeamUsage returns the usage of a team, apart from one cluster.
func (s Reader) TeamUsage(ctx context.Context, team string, except spec.Name) (Usage, error) {
	return s.q.TeamUsage(ctx, db.TeamUsageParams{Team: team, ExceptName: except.String()})
}

// LockTeam keeps any other request from adding to the team's usage until the transaction ends.
func (t *Tx) LockTeam(ctx context.Context, team string) error { return t.q.LockKey(ctx, "teams/"+team) }

// MoveOperations gives all of a cluster's operations to its present team.
func (t *Tx) MoveOperations(ctx context.Context, r *cluster.Record) error {
	return t.q.MoveOperations(ctx, db.MoveOperationsParams{ClusterName: r.Name.String(), ClusterUID: r.UID(), Team: r.Resource.GetTeam()})
}
