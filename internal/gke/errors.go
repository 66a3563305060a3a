package gke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/slipway/slipway/internal/fault"

	"github.com/slipway/slipway/internal/cluster"
)

// asCallError returns the CallError in err's chain, and nil for nil. Any other error counts as unanswered.
func asCallError(err error) *cluster.CallError {
	if err == nil {
		return nil
	}
	e := cluster.CallError{Kind: cluster.Unanswered, Reason: fault.Unavailable}
	if known, ok := errors.AsType[*cluster.CallError](err); ok {
		e = *known
	}
	e.Message = clip(err.Error()) // with what the call was for
	return &e
}

func isKind(err error, kind cluster.ErrorKind) bool {
	return err != nil && asCallError(err).Kind == kind
}

// Codes alone mislead: busy and stale share FAILED_PRECONDITION, and a lack of
// Compute quota is PERMISSION_DENIED. So the text decides too.
var (
	busyText      = regexp.MustCompile(`(?i)incompatible operation|please wait and try again|currently being created|operation in progress|resourceNotReady`)
	rateLimitText = regexp.MustCompile(`(?i)quota metric|rate ?limit|concurrent operations`)
	staleText     = regexp.MustCompile(`(?i)fingerprint|resource.?version|\betag\b`)
	stockoutText  = regexp.MustCompile(`(?i)STOCKOUT|does not have enough resources|RESOURCE_POOL_EXHAUSTED`)
	quotaText     = regexp.MustCompile(`(?i)insufficient (\w+ )?quota|QUOTA_EXCEEDED|quota '\w+' exceeded|quota exceeded|\bclusters\b.*\bquota\b|\bquota\b.*\bclusters\b`)
)

// classify turns the error of a call into a *cluster.CallError, and nil into nil.
func classify(err error) error {
	if err == nil {
		return nil
	}
	s := status.Convert(err)
	if wrapped, ok := errors.AsType[statusError](err); ok {
		s = wrapped.GRPCStatus() // without the client's wrapping in its message
	}
	e := &cluster.CallError{Kind: kindOf(s), Internal: s.Code() == codes.Internal, Message: cmp.Or(s.Message(), s.Code().String())}
	e.Reason = reasonOf(e.Message, fault.GKERefused)
	e.TimedOut = s.Code() == codes.DeadlineExceeded || errors.Is(err, context.DeadlineExceeded)
	e.Denied = s.Code() == codes.PermissionDenied && e.Kind == cluster.Refused
	return e
}

type statusError interface {
	error
	GRPCStatus() *status.Status
}

func kindOf(s *status.Status) cluster.ErrorKind {
	text := s.Message()
	switch code := s.Code(); code {
	case codes.NotFound:
		return cluster.NotFound
	case codes.AlreadyExists:
		return cluster.AlreadyExists
	case codes.Aborted:
		if isBusy(s) {
			return cluster.Busy
		}
		return cluster.Stale
	case codes.Unauthenticated: // our credentials, which no change to the request would mend
		return cluster.Busy
	case codes.ResourceExhausted, codes.PermissionDenied:
		if rateLimitText.MatchString(text) || (code == codes.ResourceExhausted && reasonOf(text, "") == "") {
			return cluster.Busy
		}
		return cluster.Refused
	case codes.FailedPrecondition, codes.InvalidArgument:
		switch {
		case isBusy(s):
			return cluster.Busy
		case strings.Contains(text, "requires recreation"):
			return cluster.NodesOutdated
		case code == codes.FailedPrecondition && staleText.MatchString(text):
			return cluster.Stale
		}
		return cluster.Refused
	case codes.Unimplemented, codes.OutOfRange:
		return cluster.Refused
	default:
		return cluster.Unanswered
	}
}

func isBusy(s *status.Status) bool {
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetReason() == "CLUSTER_ALREADY_HAS_OPERATION" {
			return true
		}
	}
	return busyText.MatchString(s.Message())
}

func reasonOf(text string, otherwise fault.Reason) fault.Reason {
	switch {
	case stockoutText.MatchString(text):
		return fault.Stockout
	case quotaText.MatchString(text):
		return fault.GKEQuota
	default:
		return otherwise
	}
}

// failure is the error of an operation that ended with the given words.
func failure(text string) *cluster.CallError {
	return &cluster.CallError{Kind: cluster.Refused, Reason: reasonOf(text, fault.GKEFailed), Message: clip(text)}
}

// clip bounds text from Google, which is stored with the operation and in the status.
func clip(text string) string { return fmt.Sprintf("%.4000s", text) }
