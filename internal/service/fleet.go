package service

import (
	"context"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/store"
	"github.com/slipway/slipway/internal/store/query"
)

// SummarizeFleet implements slipwayv1.ClusterServiceServer.
func (s *Service) SummarizeFleet(ctx context.Context, r *slipwayv1.SummarizeFleetRequest) (*slipwayv1.FleetSummary, error) {
	c := callOf(ctx)
	return s.Store.Summarize(ctx, c.reach(), RulesOf(c.rules), r.GetFilter())
}

// ListEvents implements slipwayv1.ClusterServiceServer.
func (s *Service) ListEvents(ctx context.Context, r *slipwayv1.ListEventsRequest) (*slipwayv1.ListEventsResponse, error) {
	page := store.FeedRequest{Request: query.Request{Filter: r.GetFilter(), PageSize: r.GetPageSize()}, NewestFirst: r.GetNewestFirst()}
	entries, cursor, err := s.Store.ListEvents(ctx, callOf(ctx).reach(), page, r.GetAfter())
	reply := &slipwayv1.ListEventsResponse{Cursor: cursor}
	for _, entry := range entries {
		reply.Events = append(reply.Events, entry.ClusterEvent)
	}
	return reply, err
}

// RulesOf returns what the store's filters and counts need of a configuration.
func RulesOf(config *admission.Config) store.Rules {
	rules := store.Rules{Policies: admission.Names(config.Policies), PolicyDigest: config.PolicyDigest(), ClassDigests: map[string]string{}}
	for _, class := range config.Classes {
		rules.ClassDigests[class.GetName()] = class.Digest
	}
	return rules
}
