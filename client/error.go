package client

import (
	"context"
	"regexp"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// An Error says why a call or an operation failed. A call that was ended by its
// context returns the context's error instead.
type Error struct {
	Code codes.Code
	// Reason is the server's. If it gave none, as when it was not reached, it is the name of the code.
	Reason Reason
	// Message has a line for each problem, with the way out.
	Message string
	// Violations are those of the problems that concern one field.
	Violations []Violation

	status *status.Status // as it came; nil if the caller made the error
}

// A Violation is what is wrong with one field.
type Violation struct {
	// Field is a path such as spec.nodePools[web].machineType, or a parameter such as maxImpact.
	Field   string
	Reason  Reason
	Message string
}

func (e *Error) Error() string { return string(e.Reason) + ": " + e.Message }

// GRPCStatus lets the functions of gRPC's status package read the error.
func (e *Error) GRPCStatus() *status.Status {
	if e.status != nil {
		return e.status
	}
	s, _ := status.New(e.Code, e.Message).WithDetails(&errdetails.ErrorInfo{Reason: string(e.Reason), Domain: "slipway"}) // nil for the code OK, which is no error
	return s
}

// grpcWrapping is what gRPC puts around the cause of a call that it has given up on.
var grpcWrapping = regexp.MustCompile(`^max retries exhausted: .*? desc = (?:connection error: desc = "transport: (.*)"$)?`)

func newError(s *status.Status) *Error {
	e := &Error{
		Code:    s.Code(),
		Reason:  Reason(code.Code(s.Code()).String()),
		Message: strings.TrimSpace(grpcWrapping.ReplaceAllString(s.Message(), "$1")),
		status:  s,
	}
	for _, detail := range s.Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			e.Reason = Reason(detail.GetReason())
		case *errdetails.BadRequest:
			for _, v := range detail.GetFieldViolations() {
				e.Violations = append(e.Violations, Violation{Field: v.GetField(), Reason: Reason(v.GetReason()), Message: v.GetDescription()})
			}
		}
	}
	return e
}

func translateErrors(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	switch code := status.Code(err); {
	case err == nil:
		return nil
	case ctx.Err() != nil && (code == codes.Canceled || code == codes.DeadlineExceeded):
		return ctx.Err()
	default:
		return newError(status.Convert(err))
	}
}
