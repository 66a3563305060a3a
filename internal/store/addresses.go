package store

import (
	"context"
	"net/netip"

	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/db"
)

// A ReservedBlock is a block of addresses, and the name of the cluster that holds it.
type ReservedBlock = db.OverlappingClaimsRow

// ReservedBlocks returns the blocks of a network that overlap the given one, in order.
func (s Reader) ReservedBlocks(ctx context.Context, network string, overlapping netip.Prefix) ([]ReservedBlock, error) {
	return s.q.OverlappingClaims(ctx, db.OverlappingClaimsParams{Network: network, Block: overlapping})
}

// LockNetwork keeps any other request from reserving a block in the network until the transaction ends.
func (t *Tx) LockNetwork(ctx context.Context, network string) error { return t.q.LockKey(ctx, network) }

// ReserveBlock reserves a block for a cluster, unless some cluster holds part of it.
func (t *Tx) ReserveBlock(ctx context.Context, name spec.Name, r settings.AddressReservation) error {
	if err := t.LockNetwork(ctx, r.Network); err != nil {
		return err
	}
	return t.q.InsertClaim(ctx, db.InsertClaimParams{ClusterName: name.String(), Project: name.Project, Network: r.Network, Block: r.Block})
}

// ReleaseBlocks gives back all of a cluster's blocks but those to keep.
func (t *Tx) ReleaseBlocks(ctx context.Context, name spec.Name, keep []settings.AddressReservation) error {
	keys := make([]string, len(keep))
	for i, r := range keep {
		keys[i] = r.Network + " " + r.Block.String()
	}
	return t.q.ReleaseClaims(ctx, db.ReleaseClaimsParams{ClusterName: name.String(), Keep: keys})
}

// AbandonBlocks marks a cluster's blocks as those of an abandoned cluster.
func (t *Tx) AbandonBlocks(ctx context.Context, name spec.Name) error {
	return t.q.AbandonClaims(ctx, name.String())
}

// ReleaseUnabandonedBlocks gives back the blocks under a name, but for those of an abandoned cluster.
func (t *Tx) ReleaseUnabandonedBlocks(ctx context.Context, name spec.Name) error {
	return t.q.ReleaseUnabandonedClaims(ctx, name.String())
}

// AbandonedHolders names the clusters in a project that hold blocks but have no record.
func (s *Store) AbandonedHolders(ctx context.Context, project string) ([]string, error) {
	return s.q.AbandonedClaims(ctx, project)
}
