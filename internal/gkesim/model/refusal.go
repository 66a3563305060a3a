package model

import (
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Wording says where the text of a refusal comes from.
type Wording string

const (
	// Observed wording contains text that real GKE was seen to send.
	Observed Wording = "observed"
	// Invented wording belongs to a documented rule whose error nobody has published.
	Invented Wording = "invented"
)

// A RuleError is GKE saying no, at once or at the end of an operation.
type RuleError struct {
	Rule    string
	Wording Wording
	Code    codes.Code
	Message string
}

func (r *RuleError) Error() string { return r.Message }

// GRPCStatus lets the status package read a RuleError.
func (r *RuleError) GRPCStatus() *status.Status { return status.New(r.Code, r.Message) }

// Refuse returns a refusal with the given code under the named rule.
func (w Wording) Refuse(code codes.Code, rule, format string, args ...any) error {
	return &RuleError{Rule: rule, Wording: w, Code: code, Message: fmt.Sprintf(format, args...)}
}

func observed(rule, format string, args ...any) error {
	return Observed.Refuse(codes.InvalidArgument, rule, format, args...)
}

func invented(rule, format string, args ...any) error {
	return Invented.Refuse(codes.InvalidArgument, rule, format, args...)
}

// Unmodelled is the answer to anything that GKE does and the simulator does not.
func Unmodelled(what string) error {
	return status.Errorf(codes.Unimplemented, "The simulator does not model %s.", what)
}
