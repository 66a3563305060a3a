package client

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Any call may be repeated, because each that changes something carries a request id.
const retryPolicy = `{"methodConfig": [{
	"name": [{}],
	"timeout": "120s",
	"retryPolicy": {
		"maxAttempts": 5, "initialBackoff": "0.2s", "maxBackoff": "2s", "backoffMultiplier": 2,
		"retryableStatusCodes": ["UNAVAILABLE"]
	}
}]}`

// maxOutage is how long the server may be away, as when it restarts, before waiting gives up.
const maxOutage = 5 * time.Minute

// A changeRequest is any request that changes a cluster or a rollout.
type changeRequest interface {
	proto.Message
	GetRequestId() string
	GetValidateOnly() bool
}

// addRequestID puts the id into a copy, as the caller may send the same message again to ask anew.
func addRequestID(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if r, ok := request.(changeRequest); ok && r.GetRequestId() == "" && !r.GetValidateOnly() && r.ProtoReflect().IsValid() {
		copied := proto.Clone(r).ProtoReflect()
		copied.Set(copied.Descriptor().Fields().ByName("request_id"), protoreflect.ValueOfString(uuid.NewString()))
		request = copied.Interface()
	}
	return invoke(ctx, method, request, reply, conn, options...)
}

// obeyRateLimit repeats a call when the server says to, so that a limit on
// requests slows a large job down instead of failing it half way.
func obeyRateLimit(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	for start := time.Now(); ; {
		err := invoke(ctx, method, request, reply, conn, options...)
		var delay time.Duration
		for _, detail := range status.Convert(err).Details() {
			if retry, ok := detail.(*errdetails.RetryInfo); ok {
				delay = retry.GetRetryDelay().AsDuration()
			}
		}
		if delay <= 0 || time.Since(start)+delay > maxOutage || sleep(ctx, delay) != nil {
			return err
		}
	}
}

// RetryRead calls read again, for up to five minutes, while it fails because the server is away or busy.
// That outlasts a restart, which the retries of a single call do not. It is not for changes, as
// each attempt would have a request id of its own.
func (c *Client) RetryRead(ctx context.Context, read func() error) error {
	for start := time.Now(); ; {
		err := read()
		switch {
		case !isOutage(err):
			c.away.Store(false)
			return err
		case time.Since(start) > maxOutage:
			return err
		}
		if !c.away.Swap(true) && c.onOutage != nil {
			c.onOutage(err)
		}
		if err := sleep(ctx, c.pollInterval()); err != nil {
			return err
		}
	}
}

// isOutage reports whether a read that failed so may succeed later.
func isOutage(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && (e.Code == codes.Unavailable || e.Code == codes.DeadlineExceeded || e.Code == codes.ResourceExhausted)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
