package client

import (
	"context"
	"iter"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// Everywhere is the parent of the clusters of every project and location.
const Everywhere = "projects/-/locations/-"

// ListClusters yields the clusters of every page; without a parent, those of [Everywhere].
// In each iterator of this package, an error is the last thing yielded.
func (c *Client) ListClusters(ctx context.Context, request *slipwayv1.ListClustersRequest) iter.Seq2[*slipwayv1.Cluster, error] {
	placed := &slipwayv1.ListClustersRequest{Parent: Everywhere}
	proto.Merge(placed, request)
	return items(Pages(ctx, c.Clusters.ListClusters, placed), (*slipwayv1.ListClustersResponse).GetClusters)
}

// ListClusterRevisions yields a cluster's revisions, newest first.
func (c *Client) ListClusterRevisions(ctx context.Context, request *slipwayv1.ListClusterRevisionsRequest) iter.Seq2[*slipwayv1.ClusterRevision, error] {
	return items(Pages(ctx, c.Clusters.ListClusterRevisions, request), (*slipwayv1.ListClusterRevisionsResponse).GetRevisions)
}

// ListClusterEvents yields a cluster's events, newest first. [Client.Events] has those of the fleet.
func (c *Client) ListClusterEvents(ctx context.Context, request *slipwayv1.ListClusterEventsRequest) iter.Seq2[*slipwayv1.ClusterEvent, error] {
	return items(Pages(ctx, c.Clusters.ListClusterEvents, request), (*slipwayv1.ListClusterEventsResponse).GetEvents)
}

// ListOperations yields operations, newest first.
func (c *Client) ListOperations(ctx context.Context, request *longrunningpb.ListOperationsRequest) iter.Seq2[*longrunningpb.Operation, error] {
	return items(Pages(ctx, c.Operations.ListOperations, request), (*longrunningpb.ListOperationsResponse).GetOperations)
}

// ListRollouts yields rollouts, newest first.
func (c *Client) ListRollouts(ctx context.Context, request *slipwayv1.ListRolloutsRequest) iter.Seq2[*slipwayv1.Rollout, error] {
	return items(Pages(ctx, c.Rollouts.ListRollouts, request), (*slipwayv1.ListRolloutsResponse).GetRollouts)
}

// ListRolloutTargets yields a rollout's targets.
func (c *Client) ListRolloutTargets(ctx context.Context, request *slipwayv1.ListRolloutTargetsRequest) iter.Seq2[*slipwayv1.RolloutTarget, error] {
	return items(Pages(ctx, c.Rollouts.ListRolloutTargets, request), (*slipwayv1.ListRolloutTargetsResponse).GetTargets)
}

// A PageRequest asks for one page of a list.
type PageRequest interface {
	proto.Message
	GetPageToken() string
}

// A Page is one page of a list.
type Page interface{ GetNextPageToken() string }

// Pages yields the pages of a list method, such as c.Clusters.ListClusters, for callers who need
// a page's token or its total size. Each is fetched when the loop comes to it.
func Pages[R PageRequest, P Page](ctx context.Context, list func(context.Context, R, ...grpc.CallOption) (P, error), request R) iter.Seq2[P, error] {
	return func(yield func(P, error) bool) {
		next := copyOf(request)
		for {
			page, err := list(ctx, next)
			if !yield(page, err) || err != nil || page.GetNextPageToken() == "" {
				return
			}
			fields := next.ProtoReflect()
			fields.Set(fields.Descriptor().Fields().ByName("page_token"), protoreflect.ValueOfString(page.GetNextPageToken()))
		}
	}
}

// copyOf returns a copy that can be written to, also of nil.
func copyOf[M proto.Message](message M) M {
	copied, _ := message.ProtoReflect().New().Interface().(M)
	proto.Merge(copied, message)
	return copied
}

func items[P Page, T any](pages iter.Seq2[P, error], of func(P) []*T) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for page, err := range pages {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, item := range of(page) {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}
