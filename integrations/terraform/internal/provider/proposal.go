package provider

import (
	"context"
	"fmt"
	"slices"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// An action is what an apply has to do.
type action int

const (
	nothing  action = iota // the cluster is as configured
	send                   // ask for the change
	follow                 // wait for an operation that has been asked for already
	recreate               // reconcile, because the cluster was deleted from outside
)

// A proposal is Slipway's answer to a configuration.
type proposal struct {
	*client.Change
	action action
	// operation is the one to follow.
	operation *longrunningpb.Operation
	// otherHeld is the cluster's held operations that are not this change.
	otherHeld []*longrunningpb.Operation
}

// propose asks what it takes to bring a cluster from its prior state, which is null for a create, to what a request says.
func (r *clusterResource) propose(ctx context.Context, request *slipwayv1.UpdateClusterRequest, prior tftypes.Value) (*proposal, error) {
	request = proto.CloneOf(request)
	cluster := request.GetCluster()
	if !prior.IsNull() {
		cluster.Etag = stringAt(prior, "etag")
		return r.proposeRequest(ctx, request)
	}
	begun, err := r.unfinished(ctx, cluster.GetName())
	if err != nil {
		return nil, err
	}
	mark(cluster)
	cluster.Etag, request.InWindow = begun.GetEtag(), false // a new cluster has no window to wait for
	p, err := r.proposeRequest(ctx, request)
	if err == nil && p.Current.GetUid() != begun.GetUid() {
		return nil, errTaken(cluster.GetName())
	}
	return p, err
}

func (r *clusterResource) proposeRequest(ctx context.Context, request *slipwayv1.UpdateClusterRequest) (*proposal, error) {
	change, err := r.client.Plan(ctx, request)
	if client.ReasonOf(err) == client.WrongState {
		return r.proposeForAbsent(ctx, request.GetCluster().GetName(), err)
	} else if err != nil {
		return nil, err
	}
	open, err := r.openOperations(ctx, request.GetCluster().GetName())
	if err != nil {
		return nil, err
	}
	return choose(change, open), nil
}

// choose decides what to do about a change, given the cluster's open operations.
func choose(change *client.Change, open []*longrunningpb.Operation) *proposal {
	p, isEmpty := &proposal{Change: change}, client.IsEmptyPlan(change.Plan)
	for _, operation := range open {
		switch held := client.IsHeld(operation); {
		case held && !isEmpty && asksTheSame(operation, change):
			p.operation = operation
		case held:
			p.otherHeld = append(p.otherHeld, operation)
		case isEmpty && p.operation == nil && appliesSpec(operation): // a plan counts on what is queued as done
			p.operation = operation
		}
	}
	if p.operation != nil {
		p.action = follow
	} else if !isEmpty || isUnapplied(change.Current) {
		p.action = send
	}
	return p
}

func asksTheSame(held *longrunningpb.Operation, change *client.Change) bool {
	meta, request := client.MetadataOf(held), change.Request
	hold := meta.GetHold()
	return client.SamePlan(meta.GetPlan(), change.Plan) && hold.GetInWindow() == request.GetInWindow() &&
		hold.GetIgnoreFreeze() == request.GetIgnoreFreeze() && hold.GetAcceptFindings() == request.GetAcceptFindings()
}

func appliesSpec(operation *longrunningpb.Operation) bool {
	verb := client.MetadataOf(operation).GetVerb()
	return verb == slipwayv1.OperationMetadata_CREATE || verb == slipwayv1.OperationMetadata_UPDATE || verb == slipwayv1.OperationMetadata_RECONCILE
}

// isUnapplied reports whether a failed operation has left some of the spec unverified, which can be so with no step left to take.
func isUnapplied(cluster *slipwayv1.Cluster) bool {
	return slices.ContainsFunc(cluster.GetStatus().GetConditions(), func(c *slipwayv1.Condition) bool {
		return c.GetType() == "Applied" && c.GetReason() == "Unapplied"
	})
}

// proposeForAbsent answers a plan that was refused because the cluster is missing, or is being deleted.
// To fail would also stop `terraform destroy`, which begins with an ordinary plan.
func (r *clusterResource) proposeForAbsent(ctx context.Context, name string, refused error) (*proposal, error) {
	// The plan has read GKE, but the record may not know yet what it saw.
	current, err := r.client.Clusters.RefreshCluster(ctx, &slipwayv1.RefreshClusterRequest{Name: name})
	if err != nil {
		return nil, err
	}
	open, err := r.openOperations(ctx, name)
	if err != nil {
		return nil, err
	}
	switch i := slices.IndexFunc(open, deletes); {
	case current.GetState() == slipwayv1.Cluster_DELETING && i >= 0:
		return &proposal{Change: &client.Change{Current: current}, action: follow, operation: open[i]}, nil
	case current.GetState() != slipwayv1.Cluster_MISSING:
		return nil, refused
	}
	rehearsal, err := r.client.Clusters.ReconcileCluster(ctx, &slipwayv1.ReconcileClusterRequest{Name: name, ValidateOnly: true})
	if client.ReasonOf(err) == client.PermissionDenied {
		return nil, refused // that tells a viewer more
	} else if err != nil {
		return nil, err
	}
	plan := client.MetadataOf(rehearsal).GetPlan()
	p := choose(&client.Change{Plan: plan, Current: current}, open)
	if p.action == send {
		p.action = recreate
	}
	return p, nil
}

// openOperations returns a cluster's unfinished operations, newest first. A held create is among them, although it has no record.
func (r *clusterResource) openOperations(ctx context.Context, name string) (open []*longrunningpb.Operation, _ error) {
	for operation, err := range r.client.ListOperations(ctx, &longrunningpb.ListOperationsRequest{Filter: fmt.Sprintf("target = %q AND NOT done", name)}) {
		if err != nil {
			return nil, err
		}
		open = append(open, operation)
	}
	return open, nil
}

// hasPlan reports whether there is a plan to show and to hold the apply to.
func (p *proposal) hasPlan() bool { return p.action == send || !client.IsEmptyPlan(p.Plan) }
