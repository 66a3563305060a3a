package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/slipway/slipway/internal/cli/screen"
	"github.com/slipway/slipway/internal/document"
)

// exitCode ends the program. As an error, it means that all has been said.
type exitCode int

const (
	exitFailed      exitCode = 1
	exitChanges     exitCode = 2
	exitRefused     exitCode = 3
	exitHeld        exitCode = 4
	exitHalted      exitCode = 5
	exitPaused      exitCode = 6
	exitCancelled   exitCode = 7
	exitInterrupted exitCode = 130
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// refusalError is the client's own refusal of what it was given.
type refusalError struct{ error }

func refusef(format string, args ...any) error { return refusalError{fmt.Errorf(format, args...)} }

// exitCodeOf classifies an error that arose before any operation began.
func exitCodeOf(err error) exitCode {
	if _, ok := errors.AsType[refusalError](err); ok {
		return exitRefused
	}
	switch status.Code(err) {
	case codes.InvalidArgument, codes.FailedPrecondition, codes.Aborted, codes.AlreadyExists, codes.NotFound,
		codes.ResourceExhausted, codes.PermissionDenied, codes.Unauthenticated:
		return exitRefused
	default:
		return exitFailed
	}
}

// grpcWrapping is what gRPC puts around the cause of a call that it has given up on.
var grpcWrapping = regexp.MustCompile(`^max retries exhausted: .*? desc = (?:connection error: desc = "transport: (.*)"$)?`)

// report prints an error about subject, which may be empty. If the request came
// from a file, each field at fault is shown with its line.
func (a *app) report(subject string, source *document.Source, err error) {
	s, fromServer := status.FromError(err)
	lines := strings.Split(strings.TrimSpace(grpcWrapping.ReplaceAllString(s.Message(), "$1")), "\n")
	var reason string
	if fromServer {
		reason = code.Code(s.Code()).String()
	}
	for _, detail := range s.Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			reason = detail.GetReason()
		case *errdetails.BadRequest:
			locate(lines, detail, source)
		}
	}
	if advice := a.advice(reason); advice != "" {
		lines = append(lines, advice)
	}
	if strings.Contains(s.Message(), "allowPolicyGap") { // the reason is shared with refusals that it would not help
		lines = append(lines, "--allow-policy-gap, with --allow-preview, lets the migration turn Calico off.")
	}

	label := screen.Red("Error:")
	if heading := strings.TrimPrefix(subject+": "+reason, ": "); heading != "" {
		a.errs.Line("%s %s", label, strings.TrimSuffix(heading, ": "))
	} else if len(lines) == 1 {
		a.errs.Line("%s %s", label, lines[0])
		return
	} else {
		a.errs.Line("%s", label)
	}
	for _, line := range lines {
		a.errs.Line("  %s", line)
	}
}

// locate puts a file and line before each line of a message that is about a field.
func locate(lines []string, bad *errdetails.BadRequest, source *document.Source) {
	if source == nil {
		return
	}
	for i, line := range lines {
		for _, violation := range bad.GetFieldViolations() {
			if message, ok := strings.CutPrefix(line, violation.GetField()+": "); ok {
				lines[i] = source.Problem(violation.GetField(), message).String()
			}
		}
	}
}

// advice gives the way out in this program's terms; the server speaks of request fields.
func (a *app) advice(reason string) string {
	return map[string]string{
		"UNAVAILABLE":        "The server is " + a.server + "; --server or SLIPWAY_SERVER names another.",
		"UNAUTHENTICATED":    "Give a token in SLIPWAY_TOKEN or with --token.",
		"FROZEN":             "--ignore-freeze goes ahead regardless.",
		"WORKLOADS_AT_RISK":  "--accept-findings goes ahead regardless.",
		"PAUSED":             "'slipway resume' ends the pause.",
		"DELETION_PROTECTED": "'slipway unprotect' turns protection off.",
		"EXPIRED":            "Run the command again to ask anew.",
		"PLAN_CHANGED":       "Run the command again to review the new plan.",
	}[reason]
}
