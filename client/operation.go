package client

import (
	"context"
	"errors"
	"iter"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// MetadataOf returns an operation's steps, its progress, and what it waits for. It is never nil.
func MetadataOf(operation *longrunningpb.Operation) *slipwayv1.OperationMetadata {
	meta := new(slipwayv1.OperationMetadata)
	_ = operation.GetMetadata().UnmarshalTo(meta) // without it there is just less to show
	return meta
}

// IsHeld reports whether an operation has yet to change anything because it waits, as for an approval or for its time.
func IsHeld(operation *longrunningpb.Operation) bool {
	return !operation.GetDone() && MetadataOf(operation).GetHold().GetWaitingFor() != slipwayv1.Hold_WAIT_UNSPECIFIED
}

// ErrNotDone is the result of an operation that has none yet.
var ErrNotDone = errors.New("the operation is not done")

// ResultOf returns the cluster that an operation ended with, which is nil if it deleted it, or the [*Error].
func ResultOf(operation *longrunningpb.Operation) (*slipwayv1.Cluster, error) {
	if !operation.GetDone() {
		return nil, ErrNotDone
	}
	if failure := operation.GetError(); failure != nil {
		return nil, newError(status.FromProto(failure))
	}
	cluster := new(slipwayv1.Cluster)
	if !operation.GetResponse().MessageIs(cluster) {
		return nil, nil
	}
	return cluster, operation.GetResponse().UnmarshalTo(cluster)
}

// Wait returns what [ResultOf] does once an operation is done, which for a held one can take days.
// If progress is not nil, it is called at the start and on each change. Ending ctx does not cancel the operation.
func (c *Client) Wait(ctx context.Context, operation *longrunningpb.Operation, progress func(*slipwayv1.OperationMetadata)) (*slipwayv1.Cluster, error) {
	for now, err := range c.Watch(ctx, operation) {
		if err != nil {
			return nil, err
		}
		if operation = now; progress != nil {
			progress(MetadataOf(operation))
		}
	}
	return ResultOf(operation)
}

// Watch yields an operation as it was given, and again whenever it has changed, until it is done.
// It outlasts a restart of the server, as [Client.RetryRead] does. An error says that
// watching failed, and is the last thing yielded; [ResultOf] says whether the operation did.
func (c *Client) Watch(ctx context.Context, operation *longrunningpb.Operation) iter.Seq2[*longrunningpb.Operation, error] {
	return func(yield func(*longrunningpb.Operation, error) bool) {
		c.watchers.Add(1)
		defer c.watchers.Add(-1)
		for seen := operation; yield(seen, nil) && !seen.GetDone(); {
			var err error
			if seen, err = c.awaitChange(ctx, seen); err != nil {
				yield(nil, err)
				return
			}
		}
	}
}

// heldInterval is how often a held operation, which may wait for days, is asked about.
const heldInterval = 5 * time.Second

func (c *Client) awaitChange(ctx context.Context, seen *longrunningpb.Operation) (now *longrunningpb.Operation, _ error) {
	for {
		// The server answers early only when the operation ends, so the timeout is how soon other progress shows.
		timeout := c.pollInterval()
		if IsHeld(seen) {
			timeout = max(timeout, heldInterval)
		}
		err := c.RetryRead(ctx, func() (err error) {
			now, err = c.Operations.WaitOperation(ctx, &longrunningpb.WaitOperationRequest{Name: seen.GetName(), Timeout: durationpb.New(timeout)})
			return err
		})
		if err != nil || !proto.Equal(now, seen) {
			return now, err
		}
	}
}

// pollInterval has all the watchers together ask about 20 times a second at most, up to 600 of them.
func (c *Client) pollInterval() time.Duration {
	return min(max(500*time.Millisecond, time.Duration(c.watchers.Load())*50*time.Millisecond), 30*time.Second)
}
