package service

import (
	"context"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
)

// ListClasses implements slipwayv1.ClusterServiceServer.
func (s *Service) ListClasses(ctx context.Context, _ *slipwayv1.ListClassesRequest) (*slipwayv1.ListClassesResponse, error) {
	reply := &slipwayv1.ListClassesResponse{}
	for _, class := range callOf(ctx).rules.Classes {
		reply.Classes = append(reply.Classes, class.ClusterClass)
	}
	return reply, nil
}

// ListTeams implements slipwayv1.ClusterServiceServer.
func (s *Service) ListTeams(ctx context.Context, _ *slipwayv1.ListTeamsRequest) (*slipwayv1.ListTeamsResponse, error) {
	c := callOf(ctx)
	return &slipwayv1.ListTeamsResponse{Teams: c.Teams, Caller: c.Caller, Admin: c.Admin}, nil
}

// ListChannels implements slipwayv1.ClusterServiceServer.
func (s *Service) ListChannels(ctx context.Context, r *slipwayv1.ListChannelsRequest) (*slipwayv1.ListChannelsResponse, error) {
	project, location, err := parseParent(r.GetParent())
	if err != nil {
		return nil, err
	}
	if project == "" || location == "" {
		return nil, fault.New(fault.InvalidRequest, "parent", "versions differ from place to place; name one project and one location")
	}
	config, err := s.GKE.Versions(ctx, project, location)
	if err != nil {
		return nil, err
	}
	reply := &slipwayv1.ListChannelsResponse{}
	for _, offered := range config.GetChannels() {
		if channel := slipwayv1.ClusterSpec_ReleaseChannel_value[offered.GetChannel().String()]; channel != 0 {
			reply.Channels = append(reply.Channels, &slipwayv1.Channel{
				Channel: slipwayv1.ClusterSpec_ReleaseChannel(channel), DefaultVersion: offered.GetDefaultVersion(), Versions: offered.GetValidVersions(),
			})
		}
	}
	return reply, nil
}
