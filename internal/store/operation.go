package store

import (
	"fmt"
	"strings"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/google/uuid"
	"go.opentelemetry.io/otel/propagation"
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
	// Error or Response is set when it ends. A deletion has neither on success.
	Error    *statuspb.Status
	Response *slipwayv1.Cluster
}

// Work is what an operation may do, and what it has done.
type Work struct {
	// Fields is what the request named, and so what the operation answers for.
	Fields field.Set `json:"fields,omitempty"`

	MaxImpact    slipwayv1.Plan_Impact `json:"maxImpact,omitempty"`
	IgnoreFreeze bool                  `json:"ignoreFreeze,omitempty"`
	AllowPreview bool                  `json:"allowPreview,omitempty"`
	PlanDigest   string                `json:"planDigest,omitempty"`
	// Pools is the pools that the accepted plan or the request named; no other
	// may be disrupted.
	Pools []string `json:"pools,omitempty"`
	// MayReplace is whether the accepted plan allowed for replacing the cluster.
	MayReplace bool `json:"mayReplace,omitempty"`
	// WasProtected and LeftProtected are the deletion protection before and
	// after the request.
	WasProtected  bool `json:"wasProtected,omitempty"`
	LeftProtected bool `json:"leftProtected,omitempty"`

	// Started is whether a write was attempted.
	Started bool `json:"started,omitempty"`
	// Created is whether this operation made the cluster that is there.
	Created bool `json:"created,omitempty"`
	// Call is the write under way. It is stored before it is sent.
	Call *Call `json:"call,omitempty"`
	// Tries counts, by step key, the writes that GKE carried out.
	Tries map[string]int `json:"tries,omitempty"`
	// StepKeys identifies the steps in the metadata, in their order.
	StepKeys []string `json:"stepKeys,omitempty"`
	// Waits counts the waits in a row, for backing off.
	Waits int `json:"waits,omitempty"`
	// Surprises counts the writes that went wrong in a way that may not last.
	Surprises int `json:"surprises,omitempty"`
	// VisibleBy is when the last finished write must show in a read.
	VisibleBy time.Time `json:"visibleBy,omitzero"`
	// Failure ends the operation once the cluster has been read back.
	Failure *Failure `json:"failure,omitempty"`
	// Trace is the W3C trace context of the request.
	Trace propagation.MapCarrier `json:"trace,omitempty"`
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
	// InternalError is GKE's words, if that was its answer.
	InternalError string `json:"internalError,omitempty"`
	// Roll is the node recreation that will follow it, if any.
	Roll *plan.Roll `json:"roll,omitempty"`
}

// A Failure is GKE's refusal of a call, or the error that it ended with.
type Failure struct {
	Reason  fault.Reason `json:"reason"`
	Fields  field.Set    `json:"fields,omitempty"`
	Message string       `json:"message"`
}

// NewOperation returns an open operation on the cluster's current revision.
func NewOperation(c *Cluster, verb slipwayv1.OperationMetadata_Verb, actor string, now time.Time) *Operation {
	return &Operation{
		ID: uuid.Must(uuid.NewV7()).String(), ClusterUID: c.UID(), Team: c.Resource.GetTeam(),
		Metadata: &slipwayv1.OperationMetadata{
			Target: c.Name.String(), Verb: verb, Actor: actor,
			CreateTime: timestamppb.New(now), Revision: c.Resource.GetRevision(),
		},
	}
}

// Accept shows a plan as the operation's steps, and lets it disrupt what that does.
func (o *Operation) Accept(accepted plan.Plan) {
	shown := accepted.Proto()
	o.Metadata.Steps, o.MayReplace = shown.GetSteps(), accepted.Replaces
	o.Metadata.Warnings = append(o.Metadata.Warnings, shown.GetWarnings()...)
	for i, step := range accepted.Steps {
		o.Metadata.Steps[i].State = slipwayv1.Step_PENDING
		o.StepKeys = append(o.StepKeys, step.Key)
		if step.Pool != "" && step.Impact > slipwayv1.Plan_IN_PLACE {
			o.Pools = append(o.Pools, step.Pool)
		}
	}
}

// OperationID returns the id in an operation's name.
func OperationID(name string) (id string, ok bool) {
	rest, ok := strings.CutPrefix(name, operationPrefix)
	parsed, err := uuid.Parse(rest)
	return parsed.String(), ok && err == nil
}

// Name returns the operation's name in the API.
func (o *Operation) Name() string { return operationPrefix + o.ID }

// Verb returns what the operation does.
func (o *Operation) Verb() slipwayv1.OperationMetadata_Verb { return o.Metadata.GetVerb() }

// Done reports whether the operation has ended.
func (o *Operation) Done() bool { return o.Metadata.GetEndTime() != nil }

// DropsRecord reports whether the operation is a delete or an abandon.
func (o *Operation) DropsRecord() bool {
	return o.Verb() == slipwayv1.OperationMetadata_DELETE || o.Verb() == slipwayv1.OperationMetadata_ABANDON
}

// End marks the operation as failed with err, or as succeeded if that is nil.
func (o *Operation) End(err error, now time.Time) {
	m := o.Metadata
	m.EndTime, m.WaitingFor, o.Call = timestamppb.New(now), "", nil
	for _, step := range m.GetSteps() {
		if step.GetState() == slipwayv1.Step_PENDING || step.GetState() == slipwayv1.Step_RUNNING {
			step.State = slipwayv1.Step_SKIPPED
		}
	}
	if err != nil {
		o.Error = status.Convert(err).Proto()
	} else {
		m.ProgressPercent = 100
	}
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
