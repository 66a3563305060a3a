package provider

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// creatingMark is an annotation that a cluster has from its creation until one state has made it its own by
// removing it. Until then an apply may take the cluster up, and none deletes it. A request id would not do:
// it cannot tell an interrupted create from one that another configuration finished.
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

func isMarked(cluster *slipwayv1.Cluster) bool { return cluster.GetAnnotations()[creatingMark] != "" }

var errUnmarkingIsHeld = errors.New("removing it needs an approval")

// unmark returns the cluster without its mark. The request has the etag, so of several applies only one succeeds.
func (r *clusterResource) unmark(ctx context.Context, cluster *slipwayv1.Cluster) (*slipwayv1.Cluster, error) {
	if !isMarked(cluster) {
		return nil, &client.Error{Reason: client.EtagMismatch}
	}
	change, err := r.client.Plan(ctx, &slipwayv1.UpdateClusterRequest{
		Cluster:    &slipwayv1.Cluster{Name: cluster.GetName(), Etag: cluster.GetEtag()},
		UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{creatingMarkField}},
	})
	if err != nil {
		return nil, err
	}
	if len(change.Plan.GetApprovals()) > 0 {
		return nil, errUnmarkingIsHeld
	}
	operation, err := r.client.Apply(ctx, change)
	if err != nil {
		return nil, err
	}
	if unmarked, err := r.client.Wait(ctx, operation, nil); err == nil {
		return unmarked, nil
	}
	// The mark went when the request was accepted. The next refresh brings the new etag.
	cluster = proto.CloneOf(cluster)
	delete(cluster.GetAnnotations(), creatingMark)
	return cluster, nil
}

// checkUnmarked refuses to delete a cluster that has the mark, as another state may hold it too.
func (r *clusterResource) checkUnmarked(ctx context.Context, name string) error {
	cluster, err := r.client.Clusters.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: name})
	if err != nil || !isMarked(cluster) {
		return err
	}
	return refusal(client.WrongState, "name", "the cluster has the annotation "+creatingMark+", so another state may hold it too. "+
		"Apply once, which removes that, and then destroy; or use `slipway delete`")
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
	case !isMarked(cluster):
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
		"or choose another name. If Terraform means to replace it, untaint it: the provider never does that", name))
}
