package cluster

import (
	"cloud.google.com/go/container/apiv1/containerpb"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// OwnerLabelPath is the field of an operation that writes only the ownership label.
var OwnerLabelPath = settings.Labels.Path().Key(settings.OwnerLabel)

// Presence says what stands under a cluster's name in GKE.
type Presence string

// The presences. Before the first read there is none.
const (
	Absent  Presence = "absent"
	Ours    Presence = "ours"
	Foreign Presence = "foreign" // another cluster of the same name
	Claimed Presence = "claimed" // ours, but labelled by another installation
)

// presenceOf says whose the given cluster is, which may be nil.
func (r *Record) presenceOf(live *containerpb.Cluster) Presence {
	id, label := live.GetId(), live.GetResourceLabels()[settings.OwnerLabel]
	switch {
	case live == nil:
		return Absent
	// A restored record may have missed a replacement, and so hold an old id.
	case label == r.UID() && (r.GKEID == "" || r.Restored):
		return Ours
	case id == "" || id != r.GKEID && id != r.RanID:
		return Foreign
	case label != "" && label != r.UID():
		return Claimed
	default:
		return Ours
	}
}

// CheckOwnership refuses work on the cluster that was last read, unless it is ours or absent.
func (r *Record) CheckOwnership() error {
	switch r.Presence {
	case Foreign:
		return errNameTaken(r.Name)
	case Claimed:
		return ErrClaimed(r.Live.Cluster)
	default:
		return nil
	}
}

// Runs reports whether a cluster, which may be nil, can be serving workloads.
func Runs(live *containerpb.Cluster) bool {
	status := live.GetStatus()
	return status == containerpb.Cluster_RUNNING || status == containerpb.Cluster_RECONCILING || status == containerpb.Cluster_DEGRADED
}

// ErrMissing refuses work on a cluster that is Missing.
var ErrMissing = fault.New(fault.WrongState, "", "the cluster was deleted from outside Slipway; reconcile to create it again, or delete its record")

// ErrProtected refuses to delete a cluster that has run and is protected.
var ErrProtected = fault.New(fault.DeletionProtected, "deletionProtection", "the cluster is protected; set this to false in an update, then delete it")

func errNameTaken(name spec.Name) error {
	return fault.New(fault.NameTaken, "name",
		"GKE has a cluster %s that Slipway did not create, and will not touch; choose another name, or adopt that cluster (after deleting any record of this name)", name)
}

// ErrClaimed refuses work on a cluster that has another record's label.
func ErrClaimed(live *containerpb.Cluster) error {
	return fault.New(fault.NameTaken, "name",
		"the cluster's label %s=%q belongs to another record, perhaps in another Slipway; abandon the cluster in one of them, or remove the label",
		settings.OwnerLabel, live.GetResourceLabels()[settings.OwnerLabel])
}
