package gkesim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"

	"github.com/slipway/slipway/internal/gkesim/model"
)

// keptCalls is how many calls the log holds.
const keptCalls = 200_000

// A Call is one request to the Container, Compute or Pub/Sub API.
type Call struct {
	Method string
	// Resource is what the call names; for a create, what it creates.
	Resource string
	Code     codes.Code
	Write    bool
	// Request is the message of a Container write, and nil otherwise. Do not change it.
	Request proto.Message
	// Operation names the operation that a Container write started.
	Operation string
	// Message is the error's text. If a rule refused the call, Rule names it and Wording says
	// whether the text was "observed" on real GKE or "invented".
	Message, Rule, Wording string
}

// An Effect is what a fault does to a call.
type Effect string

const (
	// EffectError refuses the call with the fault's code, by default UNAVAILABLE.
	EffectError Effect = "ERROR"
	// EffectLoseReply carries the call out and answers UNAVAILABLE.
	EffectLoseReply Effect = "LOSE_REPLY"
	// EffectFailOperation ends the call's operation DONE with the fault's code, by default INTERNAL.
	EffectFailOperation Effect = "FAIL_OPERATION"
	// EffectIgnore ends the call's operation DONE without changing anything.
	EffectIgnore Effect = "IGNORE"
)

// A Fault spoils the calls that it matches. Where several match, the oldest acts.
type Fault struct {
	// Method is as in the call log. Empty matches every method that the effect can act on.
	Method string `json:"method"`
	// Resource matches as a substring.
	Resource string     `json:"resource"`
	Effect   Effect     `json:"effect"`
	Code     codes.Code `json:"code"`
	Message  string     `json:"message"`
	// Times is how many calls it spoils; 0 means always. A call that GKE refuses anyway uses up
	// only an EffectError.
	Times int `json:"times"`
}

func (f Fault) err() error {
	code, message := codes.Unavailable, "The service is currently unavailable."
	if f.Effect == EffectFailOperation {
		code, message = codes.Internal, "Internal error."
	}
	return status.Error(cmp.Or(f.Code, code), cmp.Or(f.Message, message))
}

func (f Fault) matches(call Call) bool {
	return (f.Method == "" || f.Method == call.Method) && strings.Contains(call.Resource, f.Resource) && f.actsOn(call.Method)
}

func (f Fault) actsOn(method string) bool {
	return f.Effect == EffectError || f.Effect == EffectLoseReply || methods[method].startsOperation
}

// AddFault adds a fault, unless it could never act.
func (s *Sim) AddFault(f Fault) error {
	_, known := methods[f.Method]
	switch {
	case !slices.Contains([]Effect{EffectError, EffectLoseReply, EffectFailOperation, EffectIgnore}, f.Effect):
		return fmt.Errorf("effect %q must be ERROR, LOSE_REPLY, FAIL_OPERATION or IGNORE", f.Effect)
	case f.Method != "" && !known:
		return fmt.Errorf("method %q is unknown: spell it as the call log does, such as CreateCluster", f.Method)
	case f.Method != "" && !f.actsOn(f.Method):
		return fmt.Errorf("effect %s needs a method that starts an operation, which %s does not", f.Effect, f.Method)
	case f.Times < 0:
		return errors.New("times must not be negative: leave it out for always")
	}
	defer s.enter()()
	s.faults = append(s.faults, &f)
	return nil
}

// ClearFaults removes all faults. Operations that are already spoilt stay so.
func (s *Sim) ClearFaults() {
	defer s.enter()()
	s.faults = nil
}

// Calls returns the latest calls, oldest first.
func (s *Sim) Calls() []Call {
	defer s.enter()()
	return slices.Clone(s.calls)
}

// ClearCalls empties the call log.
func (s *Sim) ClearCalls() {
	defer s.enter()()
	s.calls = nil
}

// exchange runs one API call under the lock, with the quotas, the faults and the log around it.
// If serve starts an operation, it passes the fault on to it.
func (s *Sim) exchange(call Call, serve func(*Call, Fault) error) error {
	defer s.enter()()
	call.Write = methods[call.Method].write
	err := cmp.Or(s.checkAccess(call), s.checkRate(call))
	if err == nil {
		err = s.withFault(&call, serve)
	}
	answer := status.Convert(err)
	call.Code, call.Message = answer.Code(), answer.Message()
	if refusal, ok := errors.AsType[*model.RuleError](err); ok {
		call.Rule, call.Wording = refusal.Rule, string(refusal.Wording)
		details := []protoadapt.MessageV1{&errdetails.RequestInfo{RequestId: fmt.Sprintf("%#x", s.clock.now.UnixNano())}}
		if refusal.Rule == busyRule {
			details = append(details, busyInfo)
		}
		if detailed, err := answer.WithDetails(details...); err == nil {
			answer = detailed
		}
	}
	s.calls = append(s.calls, call)
	s.calls = s.calls[max(0, len(s.calls)-keptCalls):]
	return answer.Err()
}

func (s *Sim) withFault(call *Call, serve func(*Call, Fault) error) error {
	i := slices.IndexFunc(s.faults, func(f *Fault) bool { return f.matches(*call) })
	if i < 0 {
		return serve(call, Fault{})
	}
	fault := s.faults[i]
	if fault.Effect != EffectError {
		if err := serve(call, *fault); err != nil {
			return err
		}
	}
	if fault.Times == 1 {
		s.faults = slices.Delete(s.faults, i, i+1)
	}
	fault.Times = max(0, fault.Times-1)
	if fault.Effect == EffectError || fault.Effect == EffectLoseReply {
		return fault.err()
	}
	return nil
}
