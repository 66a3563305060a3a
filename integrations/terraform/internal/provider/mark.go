package provider

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// creatingMark is an annotation that a cluster has from its creation until Terraform is about to
// store it. So a cluster that has it is in no state, and the next apply may take it up. A request id
// would not do: it cannot tell an interrupted create from one that another configuration finished.
const (
	creatingMark      = "terraform/creating"
	creatingMarkField = "annotations[" + creatingMark + "]"
)

func mark(cluster *slipwayv1.Cluster) {
	if cluster.Annotations == nil {
		cluster.Annotations = map[string]string{}
	}
	cluster.Annotations[creatingMark] = "true"
}

// unmark returns the cluster without its mark. Where that would take
// an approval of its own, the mark stays, and goes with the next change.
func (r *clusterResource) unmark(ctx context.Context, cluster *slipwayv1.Cluster) (*slipwayv1.Cluster, error) {
	change, err := r.client.Plan(ctx, &slipwayv1.UpdateClusterRequest{
		Cluster:    &slipwayv1.Cluster{Name: cluster.GetName(), Etag: cluster.GetEtag()},
		UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{creatingMarkField}},
	})
	if err != nil || len(change.Plan.GetApprovals()) > 0 {
		return cluster, err
	}
	operation, err := r.client.Apply(ctx, change)
	if err != nil {
		return nil, err
	}
	return r.client.Wait(ctx, operation, nil)
}

// unfinished returns the cluster that this caller began to create under
// a name, or nil if the name is free. Any other cluster of that name is an error.
func (r *clusterResource) unfinished(ctx context.Context, name string) (*slipwayv1.Cluster, error) {
	cluster, err := r.client.Clusters.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: name})
	switch {
	case client.ReasonOf(err) == client.NotFound:
		return nil, nil
	case err != nil:
		return nil, err
	case cluster.GetAnnotations()[creatingMark] == "":
		return nil, errTaken(name)
	}

	// A rehearsal is the one way to learn the caller's own name.
	rehearsal, err := r.client.Clusters.UpdateCluster(ctx, &slipwayv1.UpdateClusterRequest{Cluster: &slipwayv1.Cluster{Name: name}, ValidateOnly: true})
	if client.ReasonOf(err) == client.PermissionDenied {
		return cluster, nil // a viewer can only plan, and whoever applies is checked then
	} else if err != nil {
		return nil, err
	}
	latest, err := r.client.Clusters.ListClusterRevisions(ctx, &slipwayv1.ListClusterRevisionsRequest{Parent: name, PageSize: 1})
	if err != nil {
		return nil, err
	}
	if revisions := latest.GetRevisions(); len(revisions) == 0 || revisions[0].GetActor() != client.MetadataOf(rehearsal).GetActor() {
		return nil, errTaken(name)
	}
	return cluster, nil
}

func errTaken(name string) error {
	return refusal(client.NameTaken, "name", fmt.Sprintf("Slipway already has a cluster %s. To manage it here, import it with that name as the id; "+
		"or choose another name. If Terraform means to replace it, untaint it or leave out -replace: the provider never does that", name))
}
