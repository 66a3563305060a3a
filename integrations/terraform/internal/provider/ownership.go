package provider

import (
	"context"
	"encoding/json"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// An ownership is how firmly a state holds its cluster. It is kept in the resource's private state.
type ownership struct {
	InState bool
	// Provisional says that the cluster had the mark when it was last read. Whichever state removes that gets the cluster.
	Provisional bool
	// Update is the operation of this state's last update, which removes the mark once it is accepted.
	Update string
}

// settle returns what has become of an ownership, given the cluster as it is now.
func (r *clusterResource) settle(ctx context.Context, was ownership, cluster *slipwayv1.Cluster) (ownership, error) {
	switch {
	case isMarked(cluster):
		return ownership{InState: true, Provisional: true, Update: was.Update}, nil
	case !was.Provisional:
		return ownership{InState: true}, nil
	case was.Update == "":
		return ownership{}, nil
	}
	update, err := r.client.Operations.GetOperation(ctx, &longrunningpb.GetOperationRequest{Name: was.Update})
	if err != nil {
		return was, err
	}
	accepted := client.MetadataOf(update).GetRevision() != 0 // a held operation has none until it is released
	return ownership{InState: accepted}, nil
}

// confirm settles an ownership after an update, which fails if it has only followed another state's removal of the mark.
func (r *clusterResource) confirm(ctx context.Context, owned *ownership, cluster *slipwayv1.Cluster) error {
	settled, err := r.settle(ctx, *owned, cluster)
	if err != nil {
		return err
	}
	if !settled.InState {
		return errTaken(cluster.GetName())
	}
	*owned = settled
	return nil
}

// privateState stands for a type that the framework does not export.
type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

const ownershipKey = "ownership"

func ownershipIn(ctx context.Context, private privateState) (o ownership) {
	data, _ := private.GetKey(ctx, ownershipKey) // it refuses only the framework's own keys
	_ = json.Unmarshal(data, &o)                 // there is nothing before a create or an import
	return o
}

func (o ownership) storeIn(ctx context.Context, private privateState) diag.Diagnostics {
	data, _ := json.Marshal(o) // these fields can always be encoded
	return private.SetKey(ctx, ownershipKey, data)
}
