// Package fault describes why a request or an operation did not succeed, in
// terms that a caller can act on, and renders that as a google.rpc.Status.
package fault

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/slipway/slipway/internal/field"
)

// Domain is the domain of every ErrorInfo that Slipway returns.
const Domain = "slipway"

// A Reason is the stable name of a kind of failure. Programs switch on it.
type Reason string

// The reasons. docs/api.md says what each means.
const (
	InvalidSpec            Reason = "INVALID_SPEC"
	InvalidRequest         Reason = "INVALID_REQUEST"
	Unauthenticated        Reason = "UNAUTHENTICATED"
	PermissionDenied       Reason = "PERMISSION_DENIED"
	NotFound               Reason = "NOT_FOUND"
	NameTaken              Reason = "NAME_TAKEN"
	ImpactExceeded         Reason = "IMPACT_EXCEEDED"
	Immutable              Reason = "IMMUTABLE"
	DeletionProtected      Reason = "DELETION_PROTECTED"
	Frozen                 Reason = "FROZEN"
	Paused                 Reason = "PAUSED"
	WrongState             Reason = "WRONG_STATE"
	RangeInUse             Reason = "RANGE_IN_USE"
	PolicyViolation        Reason = "POLICY_VIOLATION"
	WorkloadsAtRisk        Reason = "WORKLOADS_AT_RISK"
	NotApplied             Reason = "NOT_APPLIED"
	GKERefused             Reason = "GKE_REFUSED"
	GKEFailed              Reason = "GKE_FAILED"
	EtagMismatch           Reason = "ETAG_MISMATCH"
	PlanChanged            Reason = "PLAN_CHANGED"
	EarlierOperationFailed Reason = "EARLIER_OPERATION_FAILED"
	DatabaseRestored       Reason = "DATABASE_RESTORED"
	QuotaExceeded          Reason = "QUOTA_EXCEEDED"
	GKEQuota               Reason = "GKE_QUOTA"
	Stockout               Reason = "STOCKOUT"
	Rejected               Reason = "REJECTED"
	Expired                Reason = "EXPIRED"
	Cancelled              Reason = "CANCELLED"
	Unavailable            Reason = "UNAVAILABLE"
)

var codeOf = map[Reason]codes.Code{
	InvalidSpec:            codes.InvalidArgument,
	InvalidRequest:         codes.InvalidArgument,
	Unauthenticated:        codes.Unauthenticated,
	PermissionDenied:       codes.PermissionDenied,
	NotFound:               codes.NotFound,
	NameTaken:              codes.AlreadyExists,
	ImpactExceeded:         codes.FailedPrecondition,
	Immutable:              codes.FailedPrecondition,
	DeletionProtected:      codes.FailedPrecondition,
	Frozen:                 codes.FailedPrecondition,
	Paused:                 codes.FailedPrecondition,
	WrongState:             codes.FailedPrecondition,
	RangeInUse:             codes.FailedPrecondition,
	PolicyViolation:        codes.FailedPrecondition,
	WorkloadsAtRisk:        codes.FailedPrecondition,
	NotApplied:             codes.FailedPrecondition,
	GKERefused:             codes.FailedPrecondition,
	GKEFailed:              codes.FailedPrecondition,
	EtagMismatch:           codes.Aborted,
	PlanChanged:            codes.Aborted,
	EarlierOperationFailed: codes.Aborted,
	DatabaseRestored:       codes.Aborted,
	QuotaExceeded:          codes.ResourceExhausted,
	GKEQuota:               codes.ResourceExhausted,
	Stockout:               codes.ResourceExhausted,
	Rejected:               codes.FailedPrecondition,
	Expired:                codes.DeadlineExceeded,
	Cancelled:              codes.Canceled,
	Unavailable:            codes.Unavailable,
}

// A Violation is one thing that is wrong. Its message says what, and the way out.
type Violation struct {
	Reason  Reason
	Field   field.Path // empty if no one field is at fault
	Message string
}

func (v Violation) String() string {
	if v.Field == "" {
		return v.Message
	}
	return string(v.Field) + ": " + v.Message
}

// A List collects violations, so that a caller learns of all of them at once.
type List []Violation

// Addf appends a violation.
func (l *List) Addf(reason Reason, at field.Path, format string, args ...any) {
	*l = append(*l, Violation{Reason: reason, Field: at, Message: fmt.Sprintf(format, args...)})
}

// maxViolations keeps an error small enough to send, and to read.
const maxViolations = 100

// Err returns the list as an *Error, or nil if it is empty.
func (l List) Err() error {
	if len(l) == 0 {
		return nil
	}
	if more := len(l) - maxViolations; more > 0 {
		l = l[:maxViolations:maxViolations]
		l.Addf(l[0].Reason, "", "and %d more", more)
	}
	return &Error{Violations: l}
}

// An Error is one or more violations. The first decides the code and the reason.
type Error struct {
	Violations List
	// RetryAfter, unless zero, is when the same request may succeed.
	RetryAfter time.Duration
}

// New returns an error with one violation.
func New(reason Reason, at field.Path, format string, args ...any) error {
	var l List
	l.Addf(reason, at, format, args...)
	return l.Err()
}

// ReasonOf returns the reason of the *Error in err's chain, or "" if there is none.
func ReasonOf(err error) Reason {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Violations[0].Reason
	}
	return ""
}

func (e *Error) Error() string {
	parts := make([]string, len(e.Violations))
	for i, v := range e.Violations {
		parts[i] = v.String()
	}
	return strings.Join(parts, "\n")
}

// GRPCStatus renders the error with its ErrorInfo, BadRequest and RetryInfo details.
func (e *Error) GRPCStatus() *status.Status {
	reason := e.Violations[0].Reason
	bad := &errdetails.BadRequest{}
	for _, v := range e.Violations {
		if v.Field != "" {
			bad.FieldViolations = append(bad.FieldViolations, &errdetails.BadRequest_FieldViolation{
				Field: validText(string(v.Field)), Description: validText(v.Message), Reason: string(v.Reason),
			})
		}
	}
	// WithDetails fails only for code OK and for text that is not UTF-8.
	s, _ := status.New(codeOf[reason], validText(e.Error())).WithDetails(&errdetails.ErrorInfo{Reason: string(reason), Domain: Domain})
	if len(bad.GetFieldViolations()) > 0 {
		s, _ = s.WithDetails(bad)
	}
	if e.RetryAfter > 0 {
		s, _ = s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(e.RetryAfter)})
	}
	return s
}

func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
