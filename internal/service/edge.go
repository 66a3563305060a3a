package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/store"
)

// A request that needs only the database is refused after quickTimeout, so
// that callers learn soon of one that hangs. These may take longer.
var timeouts = map[string]time.Duration{
	slipwayv1.ClusterService_PlanCluster_FullMethodName:           30 * time.Second,
	slipwayv1.ClusterService_RefreshCluster_FullMethodName:        30 * time.Second,
	slipwayv1.ClusterService_InspectCluster_FullMethodName:        30 * time.Second,
	slipwayv1.ClusterService_AdoptCluster_FullMethodName:          30 * time.Second,
	slipwayv1.ClusterService_ListUnmanagedClusters_FullMethodName: 30 * time.Second,
	slipwayv1.ClusterService_GetCatalog_FullMethodName:            30 * time.Second,
	slipwayv1.RolloutService_CreateRollout_FullMethodName:         50 * time.Second,
	slipwayv1.RolloutService_RevertRollout_FullMethodName:         50 * time.Second,
	longrunningpb.Operations_WaitOperation_FullMethodName:         maxWait + quickTimeout,
}

const quickTimeout = 10 * time.Second

var mayInspect = map[string]bool{
	slipwayv1.ClusterService_InspectCluster_FullMethodName:   true,
	slipwayv1.ClusterService_PlanCluster_FullMethodName:      true,
	slipwayv1.ClusterService_UpdateCluster_FullMethodName:    true,
	slipwayv1.ClusterService_ReconcileCluster_FullMethodName: true,
	slipwayv1.ClusterService_RollbackCluster_FullMethodName:  true,
	slipwayv1.ClusterService_DeleteCluster_FullMethodName:    true,
}

// Intercept wraps every unary call: it checks who is calling, refuses what this
// server does not understand, bounds the time, translates its error and logs it.
func (s *Service) Intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	var c call
	start := time.Now()
	message, _ := request.(proto.Message)
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("panic: %v\n%s", panicked, debug.Stack())
		}
		cause := err
		err = translate(ctx, err)
		s.Log.Log(ctx, levelOf(status.Code(err), message), "request", "method", info.FullMethod, "caller", c.Caller, "resource", resourceOf(message),
			"code", status.Code(err).String(), "duration", time.Since(start), "error", cause)
	}()
	if c, err = s.admit(ctx, info.FullMethod, message); err != nil {
		return nil, err
	}
	var unknown fault.List
	if findUnknown(message.ProtoReflect(), "", &unknown); len(unknown) > 0 {
		return nil, unknown.Err()
	}
	bounded, cancel := context.WithTimeout(context.WithValue(ctx, callKey{}, c), c.timeout(info.FullMethod, message))
	defer cancel()
	return handle(bounded, request)
}

// timeout returns how long a request may take. An inspection that fails must leave it time to say so.
func (c call) timeout(method string, request proto.Message) time.Duration {
	limit := max(timeouts[method], quickTimeout)
	if mayInspect[method] && c.rules.Inspects(projectIn(resourceOf(request))) {
		limit += gke.InspectionTimeout
	}
	return limit
}

func levelOf(code codes.Code, request proto.Message) slog.Level {
	// That is how the console asks which buttons to show, and must not read as an attempt.
	if dry, ok := request.(interface{ GetValidateOnly() bool }); ok && dry.GetValidateOnly() && code == codes.PermissionDenied {
		return slog.LevelInfo
	}
	switch code {
	case codes.OK:
		return slog.LevelDebug
	case codes.Unauthenticated, codes.PermissionDenied:
		return slog.LevelWarn
	case codes.Internal:
		return slog.LevelError
	default:
		return slog.LevelInfo
	}
}

// translate chooses what the caller is told. It is the only place that does.
func translate(ctx context.Context, err error) error {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	if fromGKE, ok := errors.AsType[*cluster.CallError](err); ok && ctx.Err() == nil {
		if fromGKE.Lasting() {
			return fault.New(fromGKE.Reason, "", "GKE refused: %v", err)
		}
		return fault.New(fault.Unavailable, "", "GKE cannot be read; try again shortly: %v", err)
	}
	switch _, isStatus := status.FromError(err); {
	case isStatus:
		return err
	case ctx.Err() != nil:
		return status.FromContextError(ctx.Err()).Err()
	case errors.Is(err, store.ErrNewerFormat):
		return fault.New(fault.Unavailable, "", "a newer version of Slipway has written this cluster's record; try again when every server has been upgraded")
	case store.IsUnavailable(err) || errors.Is(err, context.DeadlineExceeded):
		return fault.New(fault.Unavailable, "", "Slipway's database does not answer; try again shortly, with the same requestId")
	default:
		return status.Error(codes.Internal, "Slipway has hit an internal error; its log has the details")
	}
}

// findUnknown lists the fields and enum values in m that a newer client may
// send and this server would otherwise skip.
func findUnknown(m protoreflect.Message, at field.Path, found *fault.List) {
	const advice = "leave it out, or upgrade the server"
	if raw := m.GetUnknown(); len(raw) > 0 {
		number, _, _ := protowire.ConsumeTag(raw)
		found.Addf(fault.InvalidSpec, at, "%s has no field number %d; %s", m.Descriptor().Name(), number, advice)
	}
	for fd, value := range m.Range {
		if fd.IsMap() || fd.Message() == nil && fd.Enum() == nil || fd.Message() != nil && outputOnly(fd) {
			continue
		}
		path := at.Child(fd.JSONName())
		if fd.FullName().Parent().Parent() == "slipway.v1" && (fd.Name() == "cluster" || fd.Name() == "rollout") {
			path = "" // a resource's fields have the same names in every request
		}
		check := func(v protoreflect.Value) {
			if fd.Message() != nil {
				findUnknown(v.Message(), path, found)
			} else if fd.Enum() != nil && fd.Enum().Values().ByNumber(v.Enum()) == nil && !outputOnly(fd) {
				found.Addf(fault.InvalidSpec, path, "%s has no value %d; %s", fd.Enum().Name(), v.Enum(), advice)
			}
		}
		if !fd.IsList() {
			check(value)
			continue
		}
		for i := range value.List().Len() {
			check(value.List().Get(i))
		}
	}
}

// outputOnly is too slow to ask of every field in a large request.
func outputOnly(fd protoreflect.FieldDescriptor) bool {
	behaviours, _ := proto.GetExtension(fd.Options(), annotations.E_FieldBehavior).([]annotations.FieldBehavior)
	return slices.Contains(behaviours, annotations.FieldBehavior_OUTPUT_ONLY)
}
