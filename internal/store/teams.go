package store

import (
	"context"

	"github.com/slipway/slipway/internal/store/db"
)

// Usage is how much of its quota a team has taken.
type Usage = db.TeamUsageRow

// OthersUsage returns the usage of a cluster's team, apart from that cluster.
// No other transaction can ask about the team until this one ends.
func (t *Tx) OthersUsage(ctx context.Context, c *Cluster) (Usage, error) {
	if err := t.q.LockKey(ctx, "teams/"+c.Resource.GetTeam()); err != nil {
		return Usage{}, err
	}
	return t.q.TeamUsage(ctx, db.TeamUsageParams{Team: c.Resource.GetTeam(), ExceptUID: c.UID()})
}

// MoveOperations gives all of a cluster's operations to its present team.
func (t *Tx) MoveOperations(ctx context.Context, c *Cluster) error {
	return t.q.MoveOperations(ctx, db.MoveOperationsParams{ClusterName: c.Name.String(), ClusterUID: c.UID(), Team: c.Resource.GetTeam()})
}
