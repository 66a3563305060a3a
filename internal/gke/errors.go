package gke

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/slipway/slipway/internal/fault"
)

// A Kind says what to do about an error.
type Kind int

// The kinds. After all but Unanswered, a write is known not to have happened.
const (
	// Unanswered: Google was not reached, or its reply was lost. Look before repeating.
	Unanswered Kind = iota
	// Busy: another operation is running, or we call too often. Wait.
	Busy
	// Stale: the cluster changed since it was read. Read and plan again.
	Stale
	// NodesOutdated: the change must wait until GKE has recreated the nodes.
	NodesOutdated
	// NotFound: there is no such resource.
	NotFound
	// AlreadyExists: there is one of that name.
	AlreadyExists
	// Refused: the same call will fail again.
	Refused
)

// An Error is a failed call, or a failed operation.
type Error struct {
	Kind Kind
	// Reason is what to tell the user, if this ends their operation.
	Reason fault.Reason
	// Internal is whether Google blamed itself. That is usually brief, but it is
	// also how some requests are refused for good.
	Internal bool
	// Message is Google's own words.
	Message string
}

func (e *Error) Error() string { return e.Message }

// AsError returns the *Error in err's chain; any other error counts as Unanswered.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Kind: Unanswered, Reason: fault.Unavailable, Message: err.Error()}
}

func isKind(err error, kind Kind) bool { return err != nil && AsError(err).Kind == kind }

// Codes alone mislead: busy and stale share FAILED_PRECONDITION, and a lack of
// Compute quota is PERMISSION_DENIED. So the text decides too.
var (
	busyText      = regexp.MustCompile(`(?i)incompatible operation|please wait and try again|currently being created|operation in progress|resourceNotReady`)
	rateLimitText = regexp.MustCompile(`(?i)quota metric|rate ?limit|concurrent operations`)
	staleText     = regexp.MustCompile(`(?i)fingerprint|resource.?version|\betag\b`)
	stockoutText  = regexp.MustCompile(`(?i)STOCKOUT|does not have enough resources|RESOURCE_POOL_EXHAUSTED`)
	quotaText     = regexp.MustCompile(`(?i)insufficient (\w+ )?quota|QUOTA_EXCEEDED|quota '\w+' exceeded|quota exceeded|\bclusters\b.*\bquota\b|\bquota\b.*\bclusters\b`)
)

// classify turns the error of a call into an *Error, and nil into nil.
func classify(err error) error {
	if err == nil {
		return nil
	}
	s := status.Convert(err)
	if wrapped, ok := errors.AsType[statusError](err); ok {
		s = wrapped.GRPCStatus() // without the client's wrapping in its message
	}
	e := &Error{Kind: kindOf(s), Internal: s.Code() == codes.Internal, Message: cmp.Or(s.Message(), s.Code().String())}
	e.Reason = reasonOf(e.Message, fault.GKERefused)
	return e
}

type statusError interface {
	error
	GRPCStatus() *status.Status
}

func kindOf(s *status.Status) Kind {
	text := s.Message()
	switch code := s.Code(); code {
	case codes.NotFound:
		return NotFound
	case codes.AlreadyExists:
		return AlreadyExists
	case codes.Aborted:
		return Stale
	case codes.Unauthenticated: // our credentials, which no change to the request would mend
		return Busy
	case codes.ResourceExhausted, codes.PermissionDenied:
		if rateLimitText.MatchString(text) || (code == codes.ResourceExhausted && reasonOf(text, "") == "") {
			return Busy
		}
		return Refused
	case codes.FailedPrecondition, codes.InvalidArgument:
		switch {
		case hasReason(s, "CLUSTER_ALREADY_HAS_OPERATION") || busyText.MatchString(text):
			return Busy
		case strings.Contains(text, "requires recreation"):
			return NodesOutdated
		case code == codes.FailedPrecondition && staleText.MatchString(text):
			return Stale
		}
		return Refused
	case codes.Unimplemented, codes.OutOfRange:
		return Refused
	default:
		return Unanswered
	}
}

func hasReason(s *status.Status, reason string) bool {
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetReason() == reason {
			return true
		}
	}
	return false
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
func failure(text string) *Error {
	return &Error{Kind: Refused, Reason: reasonOf(text, fault.GKEFailed), Message: text}
}
