package change

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/rollout"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

const (
	// agendaSize is how many targets are tried in one look at a rollout, and how many soaks are checked.
	agendaSize        = 100
	agendaParallelism = 4
)

// MoveRollout looks at the named rollout once, and carries out its agenda. Whatever that changes makes the rollout due again.
func (d *Door) MoveRollout(ctx context.Context, name string, config *admission.Config) (err error) {
	defer recoverTo(&err)
	var (
		r      *rollout.Rollout
		agenda rollout.Agenda
	)
	err = d.store.Update(ctx, func(tx *store.Tx) error {
		stored, err := lockRollout(ctx, tx, name)
		if err != nil {
			return err
		}
		targets, err := tx.NextTargets(ctx, stored, agendaSize)
		if err != nil {
			return err
		}
		r, agenda = rollout.Next(stored, targets, config, time.Now())
		return tx.SaveRollout(ctx, r, agenda.Due)
	})
	if err != nil {
		return err
	}
	errs := []error{
		inParallel(agenda.Submit, func(request rollout.Request) error { return d.submitFor(ctx, request, config) }),
		inParallel(agenda.Check, func(t *rollout.Target) error { return d.check(ctx, t) }),
	}
	f := &forecaster{Door: d, actor: r.Creator, config: config}
	for left, free := agenda.Try, agenda.Slots; len(left) > 0 && free > 0; {
		var mu sync.Mutex
		batch := left[:min(free, len(left))]
		left, errs = left[len(batch):], append(errs, inParallel(batch, func(t *rollout.Target) error {
			started, err := f.try(ctx, r, t)
			mu.Lock()
			defer mu.Unlock()
			if started {
				free--
			}
			return err
		}))
	}
	return errors.Join(errs...)
}

// inParallel does every item, whether or not others fail, and returns the first error.
func inParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(agendaParallelism)
	for _, item := range items {
		group.Go(func() (err error) {
			defer recoverTo(&err)
			return do(item)
		})
	}
	return group.Wait()
}

// submitFor ignores a refusal, which means that the operation has moved on. Its target has heard of that.
func (d *Door) submitFor(ctx context.Context, request rollout.Request, config *admission.Config) error {
	if _, err := d.Submit(ctx, request.Change, request.Actor, config); err != nil && fault.ReasonOf(err) == "" {
		return fmt.Errorf("%s: %w", request.Change.GetCluster(), err)
	}
	return nil
}

// check brings a target up to date with its cluster's record, and asks for a read if its soak needs one.
func (d *Door) check(ctx context.Context, t *rollout.Target) error {
	return d.store.Update(ctx, func(tx *store.Tx) error {
		var record *cluster.Record
		_, err := tx.Lock(ctx, t.ClusterUID)
		if err == nil {
			record, err = tx.LockedRecord(ctx, t.ClusterUID)
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		var read bool
		err = tx.UpdateParts(ctx, t.ClusterUID, func(parts rollout.Parts) (err error) {
			read, err = parts.Check(record, time.Now())
			return err
		})
		if err == nil && read {
			_, err = tx.Wake(ctx, t.ClusterUID)
		}
		return err
	})
}

// try starts a pending target, or stores why it does not start.
func (f *forecaster) try(ctx context.Context, r *rollout.Rollout, t *rollout.Target) (started bool, err error) {
	name, err := spec.ParseName(t.Cluster)
	if err != nil {
		return false, err
	}
	record, err := f.store.Record(ctx, name)
	proposal := rollout.Refused(err)
	if err == nil {
		proposal = r.Propose(t, record, f.decider(ctx, record))
	}
	change, err := f.consider(ctx, r, t, proposal, record)
	if change == nil {
		return false, err
	}
	_, err = f.Submit(ctx, change, f.actor, f.config)
	if err == nil || rollout.IsOvertaken(err) {
		return err == nil, nil
	}
	_, err = f.consider(ctx, r, t, rollout.Refused(err), record)
	return false, err
}

// consider stores what a proposal means for its target, and returns the change to submit, if any. It does nothing
// if the record, which may be nil, has been saved since: what the target would wait for may be over, and nothing would wake it.
func (f *forecaster) consider(ctx context.Context, r *rollout.Rollout, t *rollout.Target, proposal rollout.Proposal, record *cluster.Record) (change *changev1.Change, err error) {
	err = f.store.Update(ctx, func(tx *store.Tx) error {
		change = nil
		now, err := tx.Lock(ctx, t.ClusterUID)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if err == nil && record != nil && now.Saves != record.Saves {
			return nil
		}
		return tx.UpdateParts(ctx, t.ClusterUID, func(parts rollout.Parts) error {
			change = parts.Consider(r.Name(), proposal, record, f.config, time.Now())
			return nil
		})
	})
	if err == nil && proposal.Undecided() {
		err = fmt.Errorf("%s: %w", t.Cluster, proposal.Err)
	}
	if err != nil {
		return nil, err
	}
	return change, nil
}
