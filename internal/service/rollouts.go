package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/google/uuid"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/change"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/rollout"
	"github.com/slipway/slipway/internal/store"
)

// CreateRollout implements slipwayv1.RolloutServiceServer.
func (s *Service) CreateRollout(ctx context.Context, r *slipwayv1.CreateRolloutRequest) (*slipwayv1.Rollout, error) {
	c := callOf(ctx)
	call, err := c.rolloutCall(r)
	if err != nil {
		return nil, err
	}
	name, err := rolloutToCreate(r, c.Caller)
	if err != nil {
		return nil, err
	}
	draft, err := s.Door.CreateRollout(ctx, call, name, r.GetRollout(), store.Selection{Reach: c.reachAs(admission.Editor), Rules: RulesOf(c.rules)})
	if err != nil {
		return nil, err
	}
	return s.showDraft(ctx, call, name, draft)
}

func rolloutToCreate(r *slipwayv1.CreateRolloutRequest, caller string) (string, error) {
	switch id, given := r.GetRolloutId(), rollout.IDOf(r.GetRollout().GetName()); {
	case id != "" && given != "" && id != given:
		return "", fault.New(fault.InvalidRequest, "name", "%.80q contradicts the rolloutId %.80q; make them agree, or leave the name out", given, id)
	case id != "":
		return rollout.NameOf(id, "rolloutId")
	case given != "":
		return rollout.NameOf(given, "name")
	default: // a repeat must come to the same name
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", caller, cmp.Or(r.GetRequestId(), uuid.NewString())))
		return rollout.NameOf(fmt.Sprintf("r-%.5x", sum), "rolloutId")
	}
}

// RevertRollout implements slipwayv1.RolloutServiceServer.
func (s *Service) RevertRollout(ctx context.Context, r *slipwayv1.RevertRolloutRequest) (*slipwayv1.Rollout, error) {
	call, err := s.admitControl(ctx, r)
	if err != nil {
		return nil, err
	}
	name, err := rollout.NameOf(cmp.Or(r.GetRolloutId(), fmt.Sprintf("%.56s-revert", rollout.IDOf(r.GetName()))), "rolloutId")
	if err != nil {
		return nil, err
	}
	draft, err := s.Door.RevertRollout(ctx, call, name, r)
	if err != nil {
		return nil, err
	}
	return s.showDraft(ctx, call, name, draft)
}

// showDraft answers a request that makes a rollout. The draft is nil if the request was a repeat.
func (s *Service) showDraft(ctx context.Context, call change.RolloutCall, name string, draft *rollout.Draft) (*slipwayv1.Rollout, error) {
	if draft == nil {
		return s.GetRollout(ctx, &slipwayv1.GetRolloutRequest{Name: name})
	}
	out := draft.Proto(nil, call.Config)
	if out.Preview = draft.Preview; call.ValidateOnly {
		out.State, out.CreateTime, out.CurrentWave = slipwayv1.Rollout_STATE_UNSPECIFIED, nil, ""
	}
	return out, nil
}

// PauseRollout implements slipwayv1.RolloutServiceServer.
func (s *Service) PauseRollout(ctx context.Context, r *slipwayv1.PauseRolloutRequest) (*slipwayv1.Rollout, error) {
	return s.control(ctx, r, nil, func(stored *rollout.Rollout, _ []*rollout.Target) error {
		return stored.Pause(callOf(ctx).Caller, r.GetReason(), time.Now())
	})
}

// ResumeRollout implements slipwayv1.RolloutServiceServer.
func (s *Service) ResumeRollout(ctx context.Context, r *slipwayv1.ResumeRolloutRequest) (*slipwayv1.Rollout, error) {
	return s.control(ctx, r, r.GetSkip(), func(stored *rollout.Rollout, targets []*rollout.Target) error {
		return stored.Resume(callOf(ctx).Caller, r, targets)
	})
}

// CancelRollout implements slipwayv1.RolloutServiceServer.
func (s *Service) CancelRollout(ctx context.Context, r *slipwayv1.CancelRolloutRequest) (*slipwayv1.Rollout, error) {
	return s.control(ctx, r, nil, func(stored *rollout.Rollout, _ []*rollout.Target) error {
		return stored.Cancel(callOf(ctx).Caller, time.Now())
	})
}

// AdvanceRollout implements slipwayv1.RolloutServiceServer.
func (s *Service) AdvanceRollout(ctx context.Context, r *slipwayv1.AdvanceRolloutRequest) (*slipwayv1.Rollout, error) {
	return s.control(ctx, r, nil, func(stored *rollout.Rollout, _ []*rollout.Target) error {
		return stored.Advance(callOf(ctx).Caller, r.GetWave())
	})
}

// ApproveRollout implements slipwayv1.RolloutServiceServer.
func (s *Service) ApproveRollout(ctx context.Context, r *slipwayv1.ApproveRolloutRequest) (*slipwayv1.Rollout, error) {
	return s.control(ctx, r, nil, func(stored *rollout.Rollout, _ []*rollout.Target) error {
		c := callOf(ctx)
		return stored.Approve(c.actor, r.GetComment(), c.rules, time.Now())
	})
}

// A controlRequest is any request that changes a rollout that is there.
type controlRequest interface {
	mutatingRequest
	GetName() string
}

func (s *Service) control(ctx context.Context, r controlRequest, clusters []string, do func(*rollout.Rollout, []*rollout.Target) error) (*slipwayv1.Rollout, error) {
	call, err := s.admitControl(ctx, r)
	if err != nil {
		return nil, err
	}
	changed, err := s.Door.ControlRollout(ctx, call, r.GetName(), clusters, do)
	if err != nil {
		return nil, err
	}
	return s.showRollout(ctx, changed)
}

// admitControl refuses a caller who may not see the rollout, or where the RPC takes an editor, may not edit all its targets.
// Its creator can always stop it, even after one of its clusters has moved to another team.
func (s *Service) admitControl(ctx context.Context, r controlRequest) (change.RolloutCall, error) {
	c := callOf(ctx)
	stored, _, err := s.rollout(ctx, r.GetName())
	if err != nil {
		return change.RolloutCall{}, err
	}
	if c.role == admission.Editor && (!onlyStops(r) || stored.Creator.Name != c.Caller) {
		editable, err := s.Store.CountTargets(ctx, stored, store.Visibility{Reach: c.reachAs(admission.Editor)})
		if err != nil {
			return change.RolloutCall{}, err
		}
		if !stored.IsAll(editable) {
			return change.RolloutCall{}, fault.New(fault.PermissionDenied, "", "controlling a rollout takes an editor of all its clusters, which %s is not; ask an admin. Its creator can still pause or cancel it", c.Caller)
		}
	}
	return c.rolloutCall(r)
}

func onlyStops(r controlRequest) bool {
	switch r.(type) {
	case *slipwayv1.PauseRolloutRequest, *slipwayv1.CancelRolloutRequest:
		return true
	default:
		return false
	}
}

func (c call) rolloutCall(r mutatingRequest) (change.RolloutCall, error) {
	digest, err := digestOf(r)
	return change.RolloutCall{Actor: c.actor, Config: c.rules, RequestID: r.GetRequestId(), Digest: digest, ValidateOnly: r.GetValidateOnly()},
		cmp.Or(err, admission.CheckRequestID(r.GetRequestId()))
}
