package service

import (
	"context"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
)

// ListChannels implements slipwayv1.ClusterServiceServer.
func (s *Service) ListChannels(ctx context.Context, r *slipwayv1.ListChannelsRequest) (*slipwayv1.ListChannelsResponse, error) {
	project, location, err := parseParent(r.GetParent())
	if err != nil {
		return nil, err
	}
	if project == "-" || location == "-" {
		return nil, fault.New(fault.InvalidRequest, "parent", "versions differ from place to place; name one project and one location")
	}
	config, err := s.gke.Versions(ctx, r.GetParent())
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
