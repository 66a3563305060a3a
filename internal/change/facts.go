package change

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/store"
)

// optionalReadTimeout is how long a change waits for an answer from GKE that it can do without.
const optionalReadTimeout = 2 * time.Second

func newFacts() admission.Facts {
	return admission.Facts{
		UID: uuid.NewString(), OperationID: uuid.Must(uuid.NewV7()).String(),
		Blocks: map[admission.AddressRange][]admission.ReservedBlock{}, Usage: map[string]admission.Usage{},
		Revisions: map[admission.RevisionKey]*slipwayv1.Cluster{}, Operations: map[string]*cluster.Operation{},
	}
}

// gather adds the facts that a decision needs. tx is nil outside a transaction.
func (s *submission) gather(ctx context.Context, tx *store.Tx, need *admission.Need) error {
	if need.GKE != nil {
		s.facts.GKE = &admission.GKEFacts{}
		if tx == nil {
			s.askGKE(ctx, *need.GKE)
		}
	}
	for _, r := range need.Blocks {
		if err := s.readBlocks(ctx, tx, r); err != nil {
			return err
		}
	}
	switch {
	case need.Revision != nil:
		return s.readRevision(ctx, tx, *need.Revision)
	case need.Usage != "":
		return s.readUsage(ctx, tx, need.Usage)
	case need.Operation != "":
		return s.readOperation(ctx, tx, need.Operation)
	case need.Inspect != nil:
		s.inspect(ctx, tx, *need.Inspect)
		return nil
	case need.Held:
		return s.readHeld(ctx, tx)
	default:
		return nil
	}
}

// reader returns the transaction's, if there is one.
func (s *submission) reader(tx *store.Tx) store.Reader {
	if tx != nil {
		return tx.Reader
	}
	return s.store.Reader
}

func (s *submission) askGKE(ctx context.Context, need admission.GKENeed) {
	if need.Optional {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, optionalReadTimeout)
		defer cancel()
	}
	if need.Read == nil {
		s.facts.GKE.Versions, _ = s.gke.Versions(ctx, s.name.Project, s.name.Location)
		return
	}
	reading := s.gke.Read(ctx, s.name, *need.Read)
	s.facts.GKE.Reading, s.facts.GKE.Versions = &reading, reading.Versions
}

func (s *submission) inspect(ctx context.Context, tx *store.Tx, ask cluster.Inspect) {
	if tx == nil {
		s.facts.Inspected = new(s.gke.Inspect(ctx, s.name, ask))
		return
	}
	late := &slipwayv1.Inspection{State: slipwayv1.Inspection_FAILED, Message: "the cluster changed just as the request came; withdraw it and send it again to have it inspected"}
	s.facts.Inspected = &cluster.Inspected{Inspection: late}
}

func (s *submission) readBlocks(ctx context.Context, tx *store.Tx, r admission.AddressRange) error {
	if tx != nil {
		if err := tx.LockNetwork(ctx, r.Network); err != nil {
			return err
		}
	}
	rows, err := s.reader(tx).ReservedBlocks(ctx, r.Network, r.Prefix)
	blocks := make([]admission.ReservedBlock, len(rows))
	for i, row := range rows {
		blocks[i] = admission.ReservedBlock{Prefix: row.Block, Holder: row.ClusterName}
	}
	s.facts.Blocks[r] = blocks
	return err
}

func (s *submission) readUsage(ctx context.Context, tx *store.Tx, team string) error {
	if tx != nil {
		if err := tx.LockTeam(ctx, team); err != nil {
			return err
		}
	}
	usage, err := s.reader(tx).TeamUsage(ctx, team, s.name)
	s.facts.Usage[team] = admission.Usage{Clusters: int(usage.Clusters), Nodes: int(usage.Nodes)}
	return err
}

// readRevision takes no lock, as a revision never changes.
func (s *submission) readRevision(ctx context.Context, tx *store.Tx, key admission.RevisionKey) (err error) {
	s.facts.Revisions[key], err = s.reader(tx).Revision(ctx, key.UID, key.Number)
	return err
}

// readOperation takes no lock of its own: that on the cluster's name covers its holds.
func (s *submission) readOperation(ctx context.Context, tx *store.Tx, id string) (err error) {
	s.facts.Operations[id], err = s.reader(tx).OperationWithHold(ctx, id)
	return err
}

func (s *submission) readHeld(ctx context.Context, tx *store.Tx) error {
	if tx != nil {
		if err := tx.LockHoldsOf(ctx, s.actor.Name); err != nil {
			return err
		}
	}
	held, err := s.reader(tx).CountHolds(ctx, s.name, s.actor.Name)
	s.facts.Held = &admission.HeldCounts{OfCluster: int(held.OfCluster), OfCaller: int(held.OfCaller)}
	return err
}

// lockFacts reads the facts from the database again, under their locks.
func (s *submission) lockFacts(ctx context.Context, tx *store.Tx) error {
	blocks, usage := maps.Clone(s.facts.Blocks), maps.Clone(s.facts.Usage)
	byNetwork := func(a, b admission.AddressRange) int { return cmp.Compare(a.Network, b.Network) }
	for _, r := range slices.SortedFunc(maps.Keys(blocks), byNetwork) {
		if err := s.readBlocks(ctx, tx, r); err != nil {
			return err
		}
	}
	for team := range usage {
		if err := s.readUsage(ctx, tx, team); err != nil {
			return err
		}
	}
	s.outdated = s.outdated || !maps.EqualFunc(blocks, s.facts.Blocks, slices.Equal) || !maps.Equal(usage, s.facts.Usage)
	for id, was := range s.facts.Operations {
		if err := s.readOperation(ctx, tx, id); err != nil {
			return err
		}
		is := s.facts.Operations[id]
		s.outdated = s.outdated || is == nil || !is.Equal(was)
	}
	if was := s.facts.Held; was != nil {
		if err := s.readHeld(ctx, tx); err != nil {
			return err
		}
		s.outdated = s.outdated || *was != *s.facts.Held
	}
	return nil
}
