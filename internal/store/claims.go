package store

import (
	"context"
	"net/netip"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/db"
)

// TakenBlocks returns every block that is claimed in a network. Nobody else can
// claim one there until this transaction ends.
func (t *Tx) TakenBlocks(ctx context.Context, network string) ([]netip.Prefix, error) {
	if err := t.q.LockKey(ctx, network); err != nil {
		return nil, err
	}
	return t.q.NetworkClaims(ctx, network)
}

// ClaimBlock reserves a block of addresses for a cluster. If other clusters
// hold any of it, it reserves nothing and returns their blocks.
func (t *Tx) ClaimBlock(ctx context.Context, name spec.Name, claim spec.AddressReservation) (clashes []netip.Prefix, err error) {
	// The constraint alone is safe, but would refuse a block that was just chosen as free.
	if err := t.q.LockKey(ctx, claim.Network); err != nil {
		return nil, err
	}
	inserted, err := t.q.InsertClaim(ctx, db.InsertClaimParams{
		ClusterName: name.String(), Project: name.Project, Network: claim.Network, Block: claim.Block.Masked(),
	})
	if err != nil || inserted > 0 {
		return nil, err
	}
	// Either the cluster holds this block already, or the constraint refused it.
	return t.q.ClashingClaims(ctx, db.ClashingClaimsParams{Network: claim.Network, Block: claim.Block.Masked(), ClusterName: name.String()})
}

// ReleaseBlocks gives back all of a cluster's blocks but those to keep.
func (t *Tx) ReleaseBlocks(ctx context.Context, name spec.Name, keep []spec.AddressReservation) error {
	keys := make([]string, len(keep))
	for i, claim := range keep {
		keys[i] = claim.Network + " " + claim.Block.Masked().String()
	}
	return t.q.ReleaseClaims(ctx, db.ReleaseClaimsParams{ClusterName: name.String(), Keep: keys})
}

// SettleBlocks deals with the blocks of a record that is being dropped. They
// stay with a cluster that is abandoned, also past later records of its name,
// until GKE shows nothing under that name.
func (t *Tx) SettleBlocks(ctx context.Context, c *Cluster, abandoned bool) error {
	switch {
	case abandoned:
		return t.q.AbandonClaims(ctx, c.Name.String())
	case c.Presence == Absent:
		return t.ReleaseBlocks(ctx, c.Name, nil)
	default:
		return t.q.ReleaseUnabandonedClaims(ctx, c.Name.String())
	}
}

// AbandonedHolders names the clusters in a project that hold blocks but have no record.
func (s *Store) AbandonedHolders(ctx context.Context, project string) ([]string, error) {
	return s.q.AbandonedClaims(ctx, project)
}
