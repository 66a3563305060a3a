// Package change is the one door by which a record is changed on someone's
// behalf. It loads what admission.Decide needs, and stores what that decides.
//
// A change is decided without any lock, so that a large one holds no connection
// while it is planned. Its transaction then checks that nothing it depended on
// has moved, and only if something has does it decide again, under the locks.
package change

import (
	"bytes"
	"context"
	"errors"
	"time"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

// A Door takes changes. It is safe for concurrent use.
type Door struct {
	store *store.Store
	gke   *gke.Client
	turns turns
}

// NewDoor returns a door to the records in a store.
func NewDoor(s *store.Store, client *gke.Client) *Door { return &Door{store: s, gke: client} }

// A submission is one change on its way through the door.
type submission struct {
	*Door
	change *changev1.Change
	actor  admission.Actor
	config *admission.Config
	name   spec.Name

	// decision is the latest, and record and facts are what it was made on.
	decision admission.Decision
	record   *cluster.Record
	facts    admission.Facts
	// outdated is set once either has been found to have moved.
	outdated bool
}

// Rehearse decides a change in full. It stores nothing and takes no lock.
func (d *Door) Rehearse(ctx context.Context, change *changev1.Change, actor admission.Actor, config *admission.Config) (admission.Decision, error) {
	s, err := d.load(ctx, change, actor, config)
	if err != nil {
		return admission.Decision{}, err
	}
	s.facts.Rehearsal = true
	err = s.decide(ctx, nil)
	return s.decision, err
}

// Submit decides a change and stores it. A change whose request id was seen before
// is not made again: its decision has the first operation, and the record as it is now.
func (d *Door) Submit(ctx context.Context, change *changev1.Change, actor admission.Actor, config *admission.Config) (admission.Decision, error) {
	s, err := d.load(ctx, change, actor, config)
	if err != nil {
		return admission.Decision{}, err
	}
	if refusal := s.decide(ctx, nil); refusal != nil {
		// A repeat is often refused because of what the first did, as when that made the record.
		if repeated, err := s.repeat(ctx, d.store.Reader); repeated || err != nil {
			return s.decision, err
		}
		return admission.Decision{}, refusal
	}
	done, err := d.turns.take(ctx, s.name)
	if err != nil {
		return admission.Decision{}, err
	}
	defer done()
	err = d.store.Update(ctx, func(tx *store.Tx) error { return s.commit(ctx, tx) })
	return s.decision, err
}

func (d *Door) load(ctx context.Context, change *changev1.Change, actor admission.Actor, config *admission.Config) (*submission, error) {
	name, err := spec.ParseName(change.GetCluster())
	if err != nil {
		return nil, err
	}
	if err := admission.CheckRequestID(change.GetRequestId()); err != nil {
		return nil, err
	}
	s := &submission{Door: d, change: change, actor: actor, config: config, name: name, facts: newFacts()}
	s.record, err = d.store.Record(ctx, name)
	return s, err
}

// decide calls admission.Decide until that has all the facts it needs. Inside a
// transaction it reads them under their locks, and never calls GKE.
func (s *submission) decide(ctx context.Context, tx *store.Tx) (err error) {
	for {
		s.decision, err = admission.Decide(s.record, s.change, s.actor, s.config, s.facts, time.Now().Truncate(time.Microsecond))
		need, lacksFacts := errors.AsType[*admission.Need](err)
		if !lacksFacts {
			return err
		}
		if err := s.gather(ctx, tx, need); err != nil {
			return err
		}
	}
}

// commit stores the decision, or the one that the record and the facts call for now.
func (s *submission) commit(ctx context.Context, tx *store.Tx) error {
	if err := s.lockRecord(ctx, tx); err != nil {
		return err
	}
	if repeated, err := s.repeat(ctx, tx.Reader); repeated || err != nil {
		return err
	}
	if err := s.lockFacts(ctx, tx); err != nil {
		return err
	}
	if s.outdated {
		if err := s.decide(ctx, tx); err != nil {
			return err
		}
	}
	if err := s.save(ctx, tx); err != nil || s.change.GetRequestId() == "" {
		return err
	}
	return tx.InsertReceipt(ctx, s.requestKey(), store.Receipt{Digest: s.change.GetRequestDigest(), Operation: s.decision.Operation})
}

// lockRecord locks the cluster's name, and loads its record again if that has moved.
func (s *submission) lockRecord(ctx context.Context, tx *store.Tx) error {
	now, err := tx.LockName(ctx, s.name)
	switch was := s.record; {
	case err != nil:
	case now.UID == "":
		s.record, s.outdated = nil, s.outdated || was != nil
	case was == nil || now.Moved(was):
		if s.record, err = tx.LockedRecord(ctx, now.UID); err != nil {
			return err
		}
		if s.outdated = true; was != nil && s.facts.GKE != nil && s.record.Fingerprint != was.Fingerprint {
			s.facts.GKE.Reading = nil // the worker has read GKE since, perhaps later than we did
		}
	}
	return err
}

func (s *submission) requestKey() store.RequestKey {
	return store.RequestKey{Cluster: s.name, Actor: s.actor.Name, ID: s.change.GetRequestId()}
}

// repeat answers a change whose request id was seen before.
func (s *submission) repeat(ctx context.Context, from store.Reader) (repeated bool, err error) {
	key := s.requestKey()
	if key.ID == "" {
		return false, nil
	}
	receipt, err := from.Receipt(ctx, key)
	if receipt == nil || err != nil {
		return false, err
	}
	if !bytes.Equal(receipt.Digest, s.change.GetRequestDigest()) {
		return true, fault.New(fault.InvalidRequest, "requestId", "%q was used for a different request to this cluster; give each request an id of its own", key.ID)
	}
	// The cluster may have moved to another team since.
	access := s.config.AccessOf(s.actor)
	if s.record != nil {
		err = access.CheckTeam(admission.Editor, s.record.Resource.GetTeam(), s.name.Project)
	}
	if op := receipt.Operation; op != nil && err == nil {
		err = access.CheckTeam(admission.Editor, op.Team, s.name.Project)
	}
	s.decision = admission.Decision{Record: s.record, Operation: receipt.Operation}
	return true, err
}
