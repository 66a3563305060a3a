package change

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/rollout"
	"github.com/slipway/slipway/internal/store"
)

// A RolloutCall is what every request that makes or controls a rollout has.
type RolloutCall struct {
	Actor  admission.Actor
	Config *admission.Config
	// Digest tells a repeat from another request with the same id.
	RequestID    string
	Digest       []byte
	ValidateOnly bool
}

// CreateRollout previews a rollout over the clusters that its filter selects from those given,
// and stores it. It returns no draft if it has stored the same request before.
func (d *Door) CreateRollout(ctx context.Context, call RolloutCall, name string, sent *slipwayv1.Rollout, from store.Selection) (*rollout.Draft, error) {
	asked, err := rollout.Check(sent)
	if err != nil {
		return nil, err
	}
	if repeated, err := call.checkName(ctx, d.store.Reader, name); repeated || err != nil {
		return nil, err
	}
	candidates, err := d.selectCandidates(ctx, asked, from)
	if err != nil {
		return nil, err
	}
	draft := rollout.New(uuid.NewString(), name, asked, candidates, call.Actor, call.Config, time.Now())
	if err := d.finish(ctx, draft, call); err != nil || call.ValidateOnly {
		return draft, err
	}
	var stored *rollout.Draft
	err = d.store.Update(ctx, func(tx *store.Tx) (err error) {
		stored, err = call.insert(ctx, tx, draft)
		return err
	})
	return stored, err
}

// RevertRollout is CreateRollout for the rollout that puts back what the request's has changed. It cancels that one.
func (d *Door) RevertRollout(ctx context.Context, call RolloutCall, name string, request *slipwayv1.RevertRolloutRequest) (stored *rollout.Draft, err error) {
	if repeated, err := call.checkName(ctx, d.store.Reader, name); repeated || err != nil {
		return nil, err
	}
	// If the original changes another cluster during the preview, it is paused, and so holds still for a second preview.
	for outdated := true; outdated && err == nil; {
		var original *rollout.Rollout
		if original, stored, err = d.draftRevert(ctx, call, name, request); err != nil || call.ValidateOnly {
			return stored, err
		}
		draft := stored
		err = d.store.Update(ctx, func(tx *store.Tx) error {
			latest, err := lockRollout(ctx, tx, original.Name())
			if err != nil {
				return err
			}
			outdated = latest.Accepted != original.Accepted
			if outdated {
				latest.PauseFor(call.Actor.Name, call.Actor.Name+" paused it to revert it", time.Now())
				return tx.SaveRollout(ctx, latest, time.Now())
			}
			latest.CancelFor(call.Actor.Name, call.Actor.Name+" reverted it with "+name, time.Now())
			if err := tx.SaveRollout(ctx, latest, time.Now()); err != nil {
				return err
			}
			stored, err = call.insert(ctx, tx, draft)
			return err
		})
	}
	return stored, err
}

func (d *Door) draftRevert(ctx context.Context, call RolloutCall, name string, request *slipwayv1.RevertRolloutRequest) (*rollout.Rollout, *rollout.Draft, error) {
	original, err := d.store.Rollout(ctx, request.GetName())
	if err != nil || original == nil {
		return nil, nil, cmp.Or(err, rollout.ErrNotFound(request.GetName()))
	}
	changed, err := d.store.ReversibleTargets(ctx, original)
	if err != nil {
		return nil, nil, err
	}
	draft, err := original.Revert(uuid.NewString(), name, request, changed, call.Actor, time.Now())
	if err != nil {
		return nil, nil, err
	}
	return original, draft, d.finish(ctx, draft, call)
}

// checkName checks that a new rollout's name is free, and reports whether it is this same request that has taken it.
func (call RolloutCall) checkName(ctx context.Context, from store.Reader, name string) (repeated bool, err error) {
	taken, err := from.Rollout(ctx, name)
	if err != nil || taken == nil {
		return false, err
	}
	if repeated, err := call.repeats(ctx, from, name); repeated || err != nil {
		return repeated, err
	}
	return false, fault.New(fault.NameTaken, "rolloutId", "there is a rollout %s already; choose another id", name)
}

// repeats reports whether the same request to the named rollout has been carried out.
func (call RolloutCall) repeats(ctx context.Context, from store.Reader, name string) (bool, error) {
	if call.RequestID == "" || call.ValidateOnly {
		return false, nil
	}
	digest, err := from.RolloutReceipt(ctx, name, call.Actor.Name, call.RequestID)
	if digest != nil && !bytes.Equal(digest, call.Digest) {
		return false, fault.New(fault.InvalidRequest, "requestId", "%q was used for a different request to this rollout; give each request an id of its own", call.RequestID)
	}
	return digest != nil, err
}

func (call RolloutCall) keepReceipt(ctx context.Context, tx *store.Tx, r *rollout.Rollout) error {
	if call.RequestID == "" {
		return nil
	}
	return tx.InsertRolloutReceipt(ctx, r, call.Actor.Name, call.RequestID, call.Digest)
}

// insert returns the draft, or nil if a repeat of the request has been quicker.
func (call RolloutCall) insert(ctx context.Context, tx *store.Tx, draft *rollout.Draft) (*rollout.Draft, error) {
	inserted, err := tx.InsertRollout(ctx, draft)
	if err != nil {
		return nil, err
	}
	if !inserted {
		_, err := call.checkName(ctx, tx.Reader, draft.Name())
		return nil, err
	}
	return draft, call.keepReceipt(ctx, tx, draft.Rollout)
}

// ControlRollout lets control change the named rollout, and stores that. control is given the
// targets that have failed, and those whose cluster has one of the names or short names.
func (d *Door) ControlRollout(ctx context.Context, call RolloutCall, name string, clusters []string, control func(*rollout.Rollout, []*rollout.Target) error) (r *rollout.Rollout, err error) {
	err = d.store.Update(ctx, func(tx *store.Tx) (err error) {
		if r, err = lockRollout(ctx, tx, name); err != nil {
			return err
		}
		if repeated, err := call.repeats(ctx, tx.Reader, name); repeated || err != nil {
			return err
		}
		targets, err := tx.FailedOrNamedTargets(ctx, r, clusters)
		if err != nil {
			return err
		}
		before := map[*rollout.Target]rollout.State{}
		for _, t := range targets {
			before[t] = t.State
		}
		if err := control(r, targets); err != nil || call.ValidateOnly {
			return err
		}
		if err := tx.SaveTargets(ctx, r, slices.DeleteFunc(targets, func(t *rollout.Target) bool { return t.State == before[t] })...); err != nil {
			return err
		}
		if err := tx.SaveRollout(ctx, r, time.Now()); err != nil {
			return err
		}
		return call.keepReceipt(ctx, tx, r)
	})
	return r, err
}

func lockRollout(ctx context.Context, tx *store.Tx, name string) (*rollout.Rollout, error) {
	r, err := tx.LockRollout(ctx, name)
	if err == nil && r == nil {
		err = rollout.ErrNotFound(name)
	}
	return r, err
}
