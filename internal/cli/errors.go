package cli

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/slipway/slipway/client"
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

// report prints an error about subject, which may be empty. If the request came
// from a file, each field at fault is shown with its line.
func (a *app) report(subject string, source *document.Source, err error) {
	e, ok := errors.AsType[*client.Error](err)
	if !ok {
		e = &client.Error{Message: strings.TrimSpace(err.Error())}
	}
	reason, lines := string(e.Reason), strings.Split(e.Message, "\n")
	locate(lines, e.Violations, source)
	if advice := a.advice(e.Reason); advice != "" {
		lines = append(lines, advice)
	}
	if ok && strings.Contains(e.Message, "allowPolicyGap") { // the reason is shared with refusals that it would not help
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
func locate(lines []string, violations []client.Violation, source *document.Source) {
	if source == nil {
		return
	}
	for i, line := range lines {
		for _, violation := range violations {
			if message, ok := strings.CutPrefix(line, violation.Field+": "); ok {
				lines[i] = source.Problem(violation.Field, message).String()
			}
		}
	}
}

// advice gives the way out in this program's terms; the server speaks of request fields.
func (a *app) advice(reason client.Reason) string {
	return map[client.Reason]string{
		client.Unavailable:       "The server is " + a.server + "; --server or SLIPWAY_SERVER names another.",
		client.Unauthenticated:   "Sign in with 'slipway login', or give a token in SLIPWAY_TOKEN or with --token.",
		client.Frozen:            "--ignore-freeze goes ahead regardless.",
		client.WorkloadsAtRisk:   "--accept-findings goes ahead regardless.",
		client.Paused:            "'slipway resume' ends the pause.",
		client.DeletionProtected: "'slipway unprotect' turns protection off.",
		client.Expired:           "Run the command again to ask anew.",
		client.PlanChanged:       "Plan again, and review what it would do now.",
	}[reason]
}
