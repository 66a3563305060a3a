package cluster

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/google/uuid"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
)

// SystemActor is the actor of what Slipway does unasked.
const SystemActor = "slipway"

const operationPrefix = "operations/"

// An Operation is one accepted request and how far it has come.
type Operation struct {
	ID         string
	ClusterUID string
	Team       string
	Metadata   *slipwayv1.OperationMetadata
	// Want is the effective spec that the operation takes its Fields from.
	Want *slipwayv1.ClusterSpec
	Work
	// Hold is set exactly while it is Held.
	Hold *Hold
	// Error or Response is set when it ends. A deletion has neither on success.
	Error    *statuspb.Status
	Response *slipwayv1.Cluster
}

// Work is what an operation may do, and what it has done.
type Work struct {
	Phase OperationPhase `json:"phase"`
	// Fields is what the operation answers for: at first, what the request named.
	Fields field.Set `json:"fields,omitempty"`
	// Repeats is whether the request was an update that changed nothing in the record.
	Repeats bool `json:"repeats,omitempty"`
	Consent
	// Request is what the approval rules were shown. It is nil if there were none, and nothing else could hold it.
	Request *Request `json:"request,omitempty"`
	// Trace is the W3C trace context of the request.
	Trace map[string]string `json:"trace,omitempty"`

	Progress Progress `json:"progress,omitempty"`
	// Created is whether the cluster that is there is one that this operation made.
	Created bool `json:"created,omitempty"`
	// StepKeys identifies the steps in the metadata, in their order.
	StepKeys []string `json:"stepKeys,omitempty"`
	// Tries counts, by step key, the writes that GKE carried out.
	Tries map[string]int `json:"tries,omitempty"`
	Retries

	Inspected InspectedPlan `json:"inspected,omitzero"`
	// Slot is the time that the project's pacing gave to its next write.
	Slot time.Time `json:"slot,omitzero"`
	// Call is the write under way, in Sending and Polling.
	Call *Call `json:"call,omitempty"`
	// Failure is why it is Failing.
	Failure *Failure `json:"failure,omitempty"`
	// Gap is how far it has come if it turns Calico off to migrate. GapFailure is why it is GapRestoring.
	Gap        Gap        `json:"gap,omitempty"`
	GapFailure fault.List `json:"gapFailure,omitempty"`
	// Awaits is the fields that it kept when it stepped aside, if it ever did.
	Awaits field.Set `json:"awaits,omitempty"`
	// Resume is when it comes back from Aside or Deferred by itself; zero if
	// another operation has to end first.
	Resume time.Time `json:"resume,omitzero"`
}

// Consent is what the request allowed.
type Consent struct {
	MaxImpact      slipwayv1.Plan_Impact `json:"maxImpact,omitempty"`
	IgnoreFreeze   bool                  `json:"ignoreFreeze,omitempty"`
	AllowPreview   bool                  `json:"allowPreview,omitempty"`
	AllowPolicyGap bool                  `json:"allowPolicyGap,omitempty"`
	PlanDigest     string                `json:"planDigest,omitempty"`
	// AcceptFindings lets it go ahead whatever an inspection finds.
	AcceptFindings bool `json:"acceptFindings,omitempty"`
	// Pools is the pools that the accepted plan or the request named; no other
	// may be disrupted.
	Pools []string `json:"pools,omitempty"`
	// MayReplace is whether the accepted plan allowed for replacing the cluster.
	MayReplace bool `json:"mayReplace,omitempty"`
	// WasProtected and LeftProtected are the deletion protection before and
	// after the request.
	WasProtected  bool `json:"wasProtected,omitempty"`
	LeftProtected bool `json:"leftProtected,omitempty"`
	// A delete gets past protection if the cluster is thought never to have run, or to
	// be gone. ProtectedID is then the one that did run, which it must not delete. With
	// OnlyIfNeverRan it must not delete any that turns out to have run.
	ProtectedID    string `json:"protectedId,omitempty"`
	OnlyIfNeverRan bool   `json:"onlyIfNeverRan,omitempty"`
}

// Progress is the most that an operation's writes may have done. It only grows.
type Progress int

// The degrees of progress.
const (
	NothingWritten Progress = iota
	// Written: GKE accepted a write, or did not answer one.
	Written
	// Disrupted: GKE accepted a write that disrupts workloads.
	Disrupted
)

// Retries counts what has gone wrong since GKE last carried out a write.
type Retries struct {
	// Waits counts the waits in a row, for backing off.
	Waits int `json:"waits,omitempty"`
	// RefusedReads counts the reads in a row that GKE refused.
	RefusedReads int `json:"refusedReads,omitempty"`
	// StaleErrors counts the writes that were refused for their etag, and TransientErrors
	// those refused for another reason that a fresh read may explain.
	StaleErrors     int `json:"staleErrors,omitempty"`
	TransientErrors int `json:"transientErrors,omitempty"`
	// SawUnhealthy is whether a read has shown something broken, which a second must confirm.
	SawUnhealthy bool `json:"sawUnhealthy,omitempty"`
	// InternalErrors counts the writes that GKE answered with an internal error, or that timed out.
	InternalErrors int `json:"internalErrors,omitempty"`
}

// A Call is the intent to make one write, and then GKE's operation for it.
type Call struct {
	Key      string    `json:"key"`
	Fields   field.Set `json:"fields,omitempty"`
	Disrupts bool      `json:"disrupts,omitempty"`
	// Method and Pool tell its operation from others if the reply is lost.
	Method string    `json:"method"`
	Pool   string    `json:"pool,omitempty"`
	Sent   time.Time `json:"sent"`
	// Deadline is when the write can no longer land.
	Deadline time.Time `json:"deadline"`
	// Operation is GKE's name for the work; empty while there is no answer.
	Operation string `json:"operation,omitempty"`
	// InternalError is GKE's words if that was its answer, or ours if it timed out.
	InternalError string `json:"internalError,omitempty"`
	// Creates names the pools that the write makes.
	Creates []string `json:"creates,omitempty"`
	// FormerID is, for a create, the incarnation that last ran under the name.
	FormerID string `json:"formerId,omitempty"`
	// Roll is the node recreation that will follow it, if any.
	Roll *plan.Roll `json:"roll,omitempty"`
	// Prerequisite is the node recreation to wait for if GKE says that it is still owed.
	Prerequisite *plan.Roll `json:"needs,omitempty"`
}

// A Failure is GKE's refusal of a call, or the error that it ended with.
type Failure struct {
	Reason  fault.Reason `json:"reason"`
	Fields  field.Set    `json:"fields,omitempty"`
	Message string       `json:"message"`
}

func (f *Failure) err() error {
	var at field.Path
	if len(f.Fields) == 1 {
		at = f.Fields[0]
	}
	return fault.New(f.Reason, at, "%s", f.Message)
}

// NewOperation returns an operation on the record's current revision. It does not queue it.
func (r *Record) NewOperation(id string, verb slipwayv1.OperationMetadata_Verb, actor string, now time.Time) *Operation {
	return &Operation{
		ID: id, ClusterUID: r.UID(), Team: r.Resource.GetTeam(), Work: Work{Phase: Queued},
		Metadata: &slipwayv1.OperationMetadata{
			Target: r.Name.String(), Verb: verb, Actor: actor,
			CreateTime: timestamppb.New(now), Revision: r.Resource.GetRevision(),
		},
	}
}

// Accept shows a plan as the operation's steps, and lets it disrupt what that
// does. It returns the plan as the API shows it.
func (o *Operation) Accept(accepted plan.Plan) *slipwayv1.Plan {
	o.MayReplace = accepted.Replaces
	for _, step := range accepted.Steps {
		if step.Pool != "" && step.Impact > slipwayv1.Plan_IN_PLACE {
			o.Pools = append(o.Pools, step.Pool)
		}
	}
	return o.show(accepted)
}

// Clone returns an operation that can be changed without changing o.
func (o *Operation) Clone() *Operation {
	c := *o
	c.Metadata, c.Tries = field.ShallowCopy(o.Metadata), maps.Clone(o.Tries)
	c.Metadata.Warnings, c.Metadata.Steps = slices.Clone(o.Metadata.GetWarnings()), slices.Clone(o.Metadata.GetSteps())
	if o.Call != nil {
		c.Call = new(*o.Call)
	}
	if o.Hold != nil {
		c.Hold, c.Metadata.Hold = new(*o.Hold), proto.CloneOf(o.Metadata.GetHold())
		c.Hold.Approvers = maps.Clone(o.Hold.Approvers)
	}
	return &c
}

// Equal reports whether two versions of an open operation are the same.
func (o *Operation) Equal(other *Operation) bool {
	return o.ID == other.ID && o.Want == other.Want && reflect.DeepEqual(o.Work, other.Work) && proto.Equal(o.Metadata, other.Metadata)
}

// OperationID returns the id in an operation's name.
func OperationID(name string) (id string, ok bool) {
	rest, ok := strings.CutPrefix(name, operationPrefix)
	parsed, err := uuid.Parse(rest)
	return parsed.String(), ok && err == nil
}

// OperationName returns the API's name for the operation with the id.
func OperationName(id string) string { return operationPrefix + id }

// Name returns the operation's name in the API.
func (o *Operation) Name() string { return OperationName(o.ID) }

// Verb returns what the operation does.
func (o *Operation) Verb() slipwayv1.OperationMetadata_Verb { return o.Metadata.GetVerb() }

// Done reports whether the operation has ended.
func (o *Operation) Done() bool { return o.Metadata.GetEndTime() != nil }

// CancelRequested reports whether the operation was asked to stop.
func (o *Operation) CancelRequested() bool { return o.Metadata.GetCancelRequested() }

// DropsRecord reports whether the operation is a delete or an abandon.
func (o *Operation) DropsRecord() bool {
	return o.Verb() == slipwayv1.OperationMetadata_DELETE || o.Verb() == slipwayv1.OperationMetadata_ABANDON
}

// WaitBehind shows that a queued operation waits for the one that is under way.
func (o *Operation) WaitBehind(current *Operation) {
	o.Metadata.WaitingFor = current.Name() + ", which is ahead of it"
}

// Started reports whether a write of the operation's can have reached GKE.
func (o *Operation) Started() bool { return o.Progress > NothingWritten || o.Call != nil }

// End marks the operation as failed with err, or as succeeded if that is nil.
func (o *Operation) End(err error, now time.Time) {
	m := o.Metadata
	o.Phase, o.Call, m.EndTime, m.WaitingFor = Ended, nil, timestamppb.New(now), ""
	for i, step := range m.GetSteps() {
		if step.GetState() == slipwayv1.Step_PENDING || step.GetState() == slipwayv1.Step_RUNNING {
			m.Steps[i] = withState(step, slipwayv1.Step_SKIPPED)
		}
	}
	if err != nil {
		o.Error = status.Convert(err).Proto()
	} else {
		m.ProgressPercent = 100
	}
}

// Event returns an event about the operation.
func (o *Operation) Event(kind slipwayv1.ClusterEvent_Type, actor, what string) Event {
	return Event{Type: kind, Actor: actor, OperationID: o.ID, Rollout: o.Rollout(), Message: fmt.Sprintf("%s: %s", o.Verb(), what), Fields: o.steppedFields()}
}

// steppedFields returns the fields that the operation's steps change.
func (o *Operation) steppedFields() (fields field.Set) {
	for _, step := range o.Metadata.GetSteps() {
		for _, change := range step.GetFields() {
			fields = append(fields, field.Path(change.GetField()))
		}
	}
	return fields
}

// Proto returns the operation as the API shows it.
func (o *Operation) Proto() (*longrunningpb.Operation, error) {
	metadata, err := anypb.New(o.Metadata)
	if err != nil {
		return nil, fmt.Errorf("pack the metadata of %s: %w", o.Name(), err)
	}
	out := &longrunningpb.Operation{Name: o.Name(), Metadata: metadata, Done: o.Done()}
	switch {
	case !o.Done():
	case o.Error != nil:
		out.Result = &longrunningpb.Operation_Error{Error: o.Error}
	default:
		var result proto.Message = o.Response
		if o.Response == nil {
			result = &emptypb.Empty{}
		}
		response, err := anypb.New(result)
		if err != nil {
			return nil, fmt.Errorf("pack the response of %s: %w", o.Name(), err)
		}
		out.Result = &longrunningpb.Operation_Response{Response: response}
	}
	return out, nil
}
