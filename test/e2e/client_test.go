package e2e

import (
	"fmt"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/document"
)

type operation = longrunningpb.Operation

// cluster reads a cluster from YAML.
func (w *world) cluster(id, yaml string) *slipwayv1.Cluster {
	w.Helper()
	cluster := &slipwayv1.Cluster{}
	_, err := document.Read("test.yaml", strings.NewReader(yaml), cluster)
	w.must(err)
	cluster.Name = named(id)
	return cluster
}

func (w *world) tryCreate(id, yaml string) (*operation, error) {
	w.Helper()
	return w.api.CreateCluster(w.Context(), &slipwayv1.CreateClusterRequest{Parent: parent, ClusterId: id, Cluster: w.cluster(id, yaml)})
}

// create makes a cluster, and forgets the calls that took.
func (w *world) create(id, yaml string) *slipwayv1.Cluster {
	w.Helper()
	w.succeeds(w.tryCreate(id, yaml))
	w.sim.ClearCalls()
	return w.get(id)
}

type updateOption func(*slipwayv1.UpdateClusterRequest)

func mask(paths ...string) updateOption {
	return func(r *slipwayv1.UpdateClusterRequest) { r.UpdateMask = &fieldmaskpb.FieldMask{Paths: paths} }
}

func upTo(impact slipwayv1.Plan_Impact) updateOption {
	return func(r *slipwayv1.UpdateClusterRequest) { r.MaxImpact = impact }
}

func allowPreview(r *slipwayv1.UpdateClusterRequest) { r.AllowPreview = true }

func withDigest(digest string) updateOption {
	return func(r *slipwayv1.UpdateClusterRequest) { r.PlanDigest = digest }
}

func (w *world) update(id, yaml string, options ...updateOption) (*operation, error) {
	w.Helper()
	request := &slipwayv1.UpdateClusterRequest{Cluster: w.cluster(id, yaml)}
	for _, option := range options {
		option(request)
	}
	return w.api.UpdateCluster(w.Context(), request)
}

func (w *world) plan(id, yaml string, paths ...string) *slipwayv1.Plan {
	w.Helper()
	plan, err := w.api.PlanCluster(w.Context(), &slipwayv1.PlanClusterRequest{Cluster: w.cluster(id, yaml), UpdateMask: &fieldmaskpb.FieldMask{Paths: paths}})
	w.must(err)
	return plan
}

func (w *world) tryPlan(id, yaml string) (*slipwayv1.Plan, error) {
	w.Helper()
	return w.api.PlanCluster(w.Context(), &slipwayv1.PlanClusterRequest{Cluster: w.cluster(id, yaml)})
}

func (w *world) reconcile(id string, impact slipwayv1.Plan_Impact) (*operation, error) {
	return w.api.ReconcileCluster(w.Context(), &slipwayv1.ReconcileClusterRequest{Name: named(id), MaxImpact: impact})
}

func (w *world) delete(id string) (*operation, error) {
	return w.api.DeleteCluster(w.Context(), &slipwayv1.DeleteClusterRequest{Name: named(id)})
}

func (w *world) abandon(id string) (*operation, error) {
	return w.api.DeleteCluster(w.Context(), &slipwayv1.DeleteClusterRequest{Name: named(id), Abandon: true})
}

func (w *world) pause(id string) error {
	_, err := w.api.PauseCluster(w.Context(), &slipwayv1.PauseClusterRequest{Name: named(id)})
	return err
}

func (w *world) resume(id string) error {
	_, err := w.api.ResumeCluster(w.Context(), &slipwayv1.ResumeClusterRequest{Name: named(id)})
	return err
}

func (w *world) cancel(op *operation) error {
	_, err := w.ops.CancelOperation(w.Context(), &longrunningpb.CancelOperationRequest{Name: op.GetName()})
	return err
}

func (w *world) get(id string) *slipwayv1.Cluster {
	w.Helper()
	cluster, err := w.api.GetCluster(w.Context(), &slipwayv1.GetClusterRequest{Name: named(id)})
	w.must(err)
	return cluster
}

func (w *world) exists(id string) bool {
	w.Helper()
	_, err := w.api.GetCluster(w.Context(), &slipwayv1.GetClusterRequest{Name: named(id)})
	if status.Code(err) != codes.NotFound {
		w.must(err)
	}
	return err == nil
}

func (w *world) tryRefresh(id string) (*slipwayv1.Cluster, error) {
	return w.api.RefreshCluster(w.Context(), &slipwayv1.RefreshClusterRequest{Name: named(id)})
}

func (w *world) refresh(id string) *slipwayv1.Cluster {
	w.Helper()
	cluster, err := w.tryRefresh(id)
	w.must(err)
	return cluster
}

// settle reads GKE, and returns the cluster once whatever that set off has ended.
func (w *world) settle(id string) *slipwayv1.Cluster {
	w.Helper()
	for {
		cluster := w.refresh(id)
		if cluster.GetStatus().GetOperation() == "" {
			return cluster
		}
		w.wait(&operation{Name: cluster.GetStatus().GetOperation()})
	}
}

func (w *world) operations(filter string) []*operation {
	w.Helper()
	page, err := w.ops.ListOperations(w.Context(), &longrunningpb.ListOperationsRequest{Filter: filter})
	w.must(err)
	return page.GetOperations()
}

// events returns a cluster's events as lines, newest first.
func (w *world) events(id string) string {
	w.Helper()
	page, err := w.api.ListClusterEvents(w.Context(), &slipwayv1.ListClusterEventsRequest{Parent: named(id)})
	w.must(err)
	var lines strings.Builder
	for _, event := range page.GetEvents() {
		fmt.Fprintln(&lines, event.GetType(), event.GetActor(), event.GetMessage())
	}
	return lines.String()
}

// accepted checks that a request was.
func (w *world) accepted(op *operation, err error) *operation {
	w.Helper()
	w.must(err)
	return op
}

func (w *world) wait(op *operation) *operation {
	w.Helper()
	op, err := w.ops.WaitOperation(w.Context(), &longrunningpb.WaitOperationRequest{Name: op.GetName(), Timeout: durationpb.New(hangTimeout)})
	w.must(err)
	if !op.GetDone() {
		w.Fatalf("the operation has not ended: %v", w.metadata(op))
	}
	return op
}

// latest returns an operation as it is now.
func (w *world) latest(op *operation) *operation {
	w.Helper()
	return w.accepted(w.ops.GetOperation(w.Context(), &longrunningpb.GetOperationRequest{Name: op.GetName()}))
}

// awaitWaitingFor returns once an operation says that it waits for something.
func (w *world) awaitWaitingFor(op *operation, what string) {
	w.Helper()
	w.until("the operation waits for "+what, func() bool {
		now := w.latest(op)
		if now.GetDone() {
			w.Fatalf("the operation ended without waiting for %q: %v", what, now.GetError())
		}
		return strings.Contains(w.metadata(now).GetWaitingFor(), what)
	})
}

func (w *world) metadata(op *operation) *slipwayv1.OperationMetadata {
	w.Helper()
	metadata := &slipwayv1.OperationMetadata{}
	w.must(op.GetMetadata().UnmarshalTo(metadata))
	return metadata
}

func (w *world) response(op *operation) *slipwayv1.Cluster {
	w.Helper()
	cluster := &slipwayv1.Cluster{}
	w.must(op.GetResponse().UnmarshalTo(cluster))
	return cluster
}

// succeeds checks that a request is accepted and that its operation succeeds.
func (w *world) succeeds(op *operation, err error) *operation {
	w.Helper()
	if op = w.wait(w.accepted(op, err)); op.GetError() != nil {
		w.Fatalf("the operation failed: %s", op.GetError().GetMessage())
	}
	return op
}

// fails checks that a request is accepted, and returns the error of its operation.
func (w *world) fails(op *operation, err error) problem {
	w.Helper()
	return problem{w, status.ErrorProto(w.wait(w.accepted(op, err)).GetError())}
}

// outcome returns the error of a request or, if that was accepted, of its operation.
func (w *world) outcome(op *operation, err error) problem {
	w.Helper()
	if err != nil {
		return problem{w, err}
	}
	return w.fails(op, nil)
}

// refused returns the error of a request itself.
func (w *world) refused(_ any, err error) problem { return problem{w, err} }

type problem struct {
	w   *world
	err error
}

// with checks the reason, and that the message has each of the given parts.
func (p problem) with(code codes.Code, reason string, parts ...string) {
	p.w.Helper()
	s, got := status.Convert(p.err), ""
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			got = info.GetReason()
		}
	}
	if s.Code() != code || got != reason {
		p.w.Fatalf("got %v %s (%s), want %v %s", s.Code(), got, s.Message(), code, reason)
	}
	p.w.contains("the error", s.Message(), parts...)
}

// condition returns a cluster's condition as "STATUS Reason: message".
func condition(cluster *slipwayv1.Cluster, kind string) string {
	for _, c := range cluster.GetStatus().GetConditions() {
		if c.GetType() == kind {
			return fmt.Sprintf("%s %s: %s", c.GetStatus(), c.GetReason(), c.GetMessage())
		}
	}
	return "absent"
}

// drift returns a cluster's drift as "field desired actual" items.
func drift(cluster *slipwayv1.Cluster) string {
	var items []string
	for _, d := range cluster.GetStatus().GetDrift() {
		items = append(items, strings.TrimSpace(d.GetField()+" "+d.GetDesired()+" "+d.GetActual()))
	}
	return strings.Join(items, "; ")
}

func pool(cluster *containerpb.Cluster, name string) *containerpb.NodePool {
	for _, p := range cluster.GetNodePools() {
		if p.GetName() == name {
			return p
		}
	}
	return nil
}

func poolStatus(cluster *slipwayv1.Cluster, name string) *slipwayv1.NodePoolStatus {
	for _, p := range cluster.GetStatus().GetNodePools() {
		if p.GetName() == name {
			return p
		}
	}
	return nil
}
