package service

import (
	"context"
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/rollout"
	"github.com/slipway/slipway/internal/store"
	"github.com/slipway/slipway/internal/store/query"
)

// visibilityOf returns the targets of a rollout that the caller may see.
func (c call) visibilityOf(r *rollout.Rollout) store.Visibility {
	visible := store.Visibility{Reach: c.reach()}
	for _, approval := range r.Terms.GetRollout().GetApprovals() {
		if c.rules.MayGive(approval, c.actor) {
			visible.Rules = append(visible.Rules, approval.GetRule())
		}
	}
	return visible
}

// rollout returns the named one with the counts of the targets that the caller may see, if there are any or it is theirs.
func (s *Service) rollout(ctx context.Context, name string) (*rollout.Rollout, []rollout.Counts, error) {
	r, err := s.Store.Rollout(ctx, name)
	if err != nil {
		return nil, nil, err
	} else if r == nil {
		return nil, nil, rollout.ErrNotFound(name)
	}
	visible, err := s.Store.CountTargets(ctx, r, callOf(ctx).visibilityOf(r))
	if err == nil && r.Creator.Name != callOf(ctx).Caller && !slices.ContainsFunc(visible, func(counts rollout.Counts) bool { return counts.Total() > 0 }) {
		err = rollout.ErrNotFound(name)
	}
	return r, visible, err
}

func (s *Service) showRollout(ctx context.Context, r *rollout.Rollout) (*slipwayv1.Rollout, error) {
	c := callOf(ctx)
	visible, err := s.Store.CountTargets(ctx, r, c.visibilityOf(r))
	if err != nil {
		return nil, err
	}
	return r.Proto(visible, c.rules), nil
}

// GetRollout implements slipwayv1.RolloutServiceServer.
func (s *Service) GetRollout(ctx context.Context, request *slipwayv1.GetRolloutRequest) (*slipwayv1.Rollout, error) {
	c := callOf(ctx)
	r, visible, err := s.rollout(ctx, request.GetName())
	if err != nil {
		return nil, err
	}
	out := r.Proto(visible, c.rules)
	if request.GetView() == slipwayv1.GetRolloutRequest_BASIC {
		return out, nil
	}
	if out.Preview, err = s.Store.RolloutPreview(ctx, r); err != nil || r.IsAll(visible) {
		return out, err
	}
	names, err := s.Store.VisibleTargets(ctx, r, c.visibilityOf(r))
	out.Preview = rollout.Within(out.GetPreview(), names)
	return out, err
}

// ListRollouts implements slipwayv1.RolloutServiceServer.
func (s *Service) ListRollouts(ctx context.Context, request *slipwayv1.ListRolloutsRequest) (*slipwayv1.ListRolloutsResponse, error) {
	c := callOf(ctx)
	page, err := s.Store.ListRollouts(ctx, store.Visibility{Reach: c.reach(), Rules: c.rules.ApprovalRulesOf(c.actor)},
		query.Request{Filter: request.GetFilter(), PageSize: request.GetPageSize(), PageToken: request.GetPageToken()})
	if err != nil {
		return nil, err
	}
	reply := &slipwayv1.ListRolloutsResponse{NextPageToken: page.NextToken, TotalSize: page.Total, Rollouts: make([]*slipwayv1.Rollout, len(page.Items))}
	for i, r := range page.Items {
		if reply.Rollouts[i], err = s.showRollout(ctx, r); err != nil {
			return nil, err
		}
	}
	return reply, nil
}

// ListRolloutTargets implements slipwayv1.RolloutServiceServer.
func (s *Service) ListRolloutTargets(ctx context.Context, request *slipwayv1.ListRolloutTargetsRequest) (*slipwayv1.ListRolloutTargetsResponse, error) {
	r, _, err := s.rollout(ctx, request.GetParent())
	if err != nil {
		return nil, err
	}
	page, err := s.Store.ListTargets(ctx, r, callOf(ctx).visibilityOf(r),
		query.Request{Filter: request.GetFilter(), PageSize: request.GetPageSize(), PageToken: request.GetPageToken()})
	reply := &slipwayv1.ListRolloutTargetsResponse{NextPageToken: page.NextToken, TotalSize: page.Total}
	for _, t := range page.Items {
		target := r.TargetProto(t)
		if request.GetView() == slipwayv1.GetRolloutRequest_BASIC {
			target.Plan = nil
		}
		reply.Targets = append(reply.Targets, target)
	}
	return reply, err
}
