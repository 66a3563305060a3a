// Package cluster holds the record of a cluster and its operations, and decides
// what happens to them next. It does no I/O: Advance takes a record and what GKE
// said, and returns a new record and the one call to make.
//
// phase.go names every state that a cluster and an operation can be in.
package cluster

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// A Record is all that Slipway knows of one cluster. Copies share its messages,
// so those are replaced, never changed.
type Record struct {
	Name spec.Name
	// Resource is what was asked for: the API's Cluster without state and
	// status. Only requests change it.
	Resource *slipwayv1.Cluster
	// ClassSpec is its class as that was when the cluster took it; nil without one.
	ClassSpec *slipwayv1.ClusterSpec
	Actual
	// Queue is the open operations, in the order accepted.
	Queue []*Operation
	// Wake counts the times that a sweep or a caller has asked for a fresh read.
	Wake int64
	// Saves and Pass are the store's. They count the saves of the record and the
	// passes over it, and so tell whether a copy is still current.
	Saves, Pass int64
}

// Actual is what is known of the real cluster. Of requests, only an adoption sets it.
type Actual struct {
	Status *slipwayv1.ClusterStatus
	// Applied is the fields that were verified; nil before any were.
	Applied *slipwayv1.ClusterSpec
	// Owned is the entries that we declared, until their removal is verified.
	Owned *slipwayv1.ClusterSpec
	// Live is the last read, and is empty unless the cluster there is ours.
	Live plan.Live
	// Predecessor is the cluster that a replacement set out to delete. A new
	// cluster takes from it what the spec leaves unset, so it is kept until a
	// cluster under this name has been verified.
	Predecessor *plan.Live
	// Fingerprint identifies the last read, for sweeps to compare with.
	Fingerprint string
	// ObservedWake is the last Wake that an attempt to read GKE has answered.
	ObservedWake int64
	Memory
}

// Memory is what one pass must tell the next.
type Memory struct {
	Phase    Phase    `json:"phase"`
	Presence Presence `json:"presence,omitempty"`
	// GKEID is the id of our incarnation. Until it is known, the label decides.
	GKEID string `json:"gkeId,omitempty"`
	// RanID is the id of the last incarnation that is known to have run.
	RanID string `json:"ranId,omitempty"`
	// PreviousID is what GKEID was before the last create was sent. A read that lags
	// can still show that incarnation, and it has our label too.
	PreviousID string `json:"previousId,omitempty"`
	// CreationFailed is whether GKE reported that our last create failed, and FailedPools
	// names the pools that it failed to create for us. Only such a report shows that
	// something broken never ran: it may also have run, and broken, between two reads.
	CreationFailed bool     `json:"creationFailed,omitempty"`
	FailedPools    []string `json:"failedPools,omitempty"`
	// PoolSizes is each pool's nodes per zone when they were last read, so that a
	// read that lacks an instance group frees no quota.
	PoolSizes map[string]int32 `json:"poolSizes,omitempty"`
	// Origins is kept up to date by Advance; KnownOrigins adds what was accepted since.
	Origins plan.Origins `json:"origins,omitempty"`
	// Restored stops work that nobody asked for, from a restore until a reconcile. Its key is from format 2.
	Restored bool `json:"held,omitempty"`

	// LastWrite is the write that has ended and that no read has shown yet.
	LastWrite EndedWrite `json:"lastWrite,omitzero"`
	// UnansweredUntil is when the last write that got no answer can no longer land.
	UnansweredUntil time.Time `json:"unansweredUntil,omitzero"`
	// RecentCalls names our latest GKE operations, so that none of them is taken
	// for the operation of a write whose reply was lost.
	RecentCalls []string `json:"recentCalls,omitempty"`
	// ReadError is why the last read failed, if it did.
	ReadError string `json:"readError,omitempty"`
	// LastFailure is the error of the latest operation, if it had one.
	LastFailure string `json:"lastFailure,omitempty"`
	// FailedChanges is what operations did not apply, and nothing has since, oldest first.
	FailedChanges []FailedChange `json:"failedChanges,omitempty"`

	// Unchecked is the fields that format 2 took as applied without reading them back, and that GKE lacks.
	Unchecked field.Set `json:"unchecked,omitempty"`

	// Rolls is the node recreations that GKE still owes.
	Rolls []plan.Roll `json:"rolls,omitempty"`
	// FollowUps is the fields with steps left to do once those are over.
	FollowUps field.Set `json:"followUps,omitempty"`
	// Corrections is the recent repairs of each field.
	Corrections map[field.Path]Correction `json:"corrections,omitempty"`
	// ExpiryTried is when its ttl last started a delete.
	ExpiryTried time.Time `json:"expiryTried,omitzero"`
}

// An EndedWrite is a write whose operation in GKE is over.
type EndedWrite struct {
	Operation string `json:"operation"` // the id of ours
	Step      string `json:"step"`
	// VisibleBy is when it must show in a read.
	VisibleBy time.Time `json:"visibleBy"`
}

// A Correction is the recent repairs of one field.
type Correction struct {
	Times  []time.Time `json:"times,omitempty"`
	Failed bool        `json:"failed,omitempty"`
}

// An Event is something that happened to a cluster.
type Event struct {
	Type           slipwayv1.ClusterEvent_Type
	Message, Actor string
	// OperationID and Rollout are empty if it belongs to none.
	OperationID, Rollout string
	Fields               field.Set
}

// UID returns the record's id.
func (r *Record) UID() string { return r.Resource.GetUid() }

// Clone returns a record that can be changed without changing r.
func (r *Record) Clone() *Record {
	c := *r
	c.FailedPools, c.RecentCalls, c.Rolls = slices.Clone(r.FailedPools), slices.Clone(r.RecentCalls), slices.Clone(r.Rolls)
	c.Corrections = maps.Clone(r.Corrections)
	c.Queue = make([]*Operation, len(r.Queue))
	for i, op := range r.Queue {
		c.Queue[i] = op.Clone()
	}
	return &c
}

// Unchanged reports whether Advance has left r as it was in before.
func (r *Record) Unchanged(before *Record) bool {
	return reflect.DeepEqual(r.Actual, before.Actual) && slices.EqualFunc(r.Queue, before.Queue, (*Operation).Equal)
}

// SameRequests reports whether no request was accepted between two versions of a record.
func (r *Record) SameRequests(later *Record) bool {
	return proto.Equal(r.Resource, later.Resource) && slices.EqualFunc(r.Queue, later.Queue, func(a, b *Operation) bool {
		return a.ID == b.ID && a.CancelRequested() == b.CancelRequested()
	})
}

// Rebase returns r, which was advanced from base, with what requests have done
// to base since: latest is the record as they left it.
func (r *Record) Rebase(base, latest *Record) *Record {
	out := r.Clone()
	out.Resource, out.ClassSpec, out.Wake, out.Saves = latest.Resource, latest.ClassSpec, latest.Wake, latest.Saves
	for _, op := range latest.Queue {
		if ours := out.Operation(op.ID); ours != nil {
			ours.Metadata.CancelRequested = op.CancelRequested()
		} else if base.Operation(op.ID) == nil {
			out.Queue = append(out.Queue, op)
		}
	}
	return out
}

// Operation returns the open operation with the id, or nil.
func (r *Record) Operation(id string) *Operation {
	return r.first(func(op *Operation) bool { return op.ID == id })
}

// Current returns the operation to work on: the one that is under way, or else
// the first that has not stepped aside. It is nil if there is neither.
func (r *Record) Current() *Operation {
	if op := r.first(func(op *Operation) bool { return op.Phase != Queued && op.Phase != Aside }); op != nil {
		return op
	}
	return r.first(func(op *Operation) bool { return op.Phase == Queued })
}

// Deletion returns the open operation that will drop the record, or nil.
func (r *Record) Deletion() *Operation { return r.first((*Operation).DropsRecord) }

func (r *Record) first(matches func(*Operation) bool) *Operation {
	if i := slices.IndexFunc(r.Queue, matches); i >= 0 {
		return r.Queue[i]
	}
	return nil
}

// CannotStop reports whether stopping the operation could leave no cluster where
// there was one. That holds for a replacement from its delete until the new
// cluster runs, and for a delete that has taken over from it.
func (r *Record) CannotStop(op *Operation) bool {
	return (r.Phase == Replacing || r.Phase == Rebuilding) && op.Started()
}

// CreateUnderWay reports whether GKE may be creating the cluster now.
func (r *Record) CreateUnderWay(now time.Time) bool {
	op := r.Current()
	return op != nil && (op.Call != nil && op.Call.Method == plan.CreateCluster || op.Created && now.Before(r.UnansweredUntil))
}

// RunningCall returns the write that GKE was last seen to be carrying out, or nil.
func (r *Record) RunningCall() *Call {
	if op := r.Current(); op != nil && op.Phase == Polling && op.Waits == 0 {
		return op.Call
	}
	return nil
}

// Pause returns the pause in force, or nil.
func (r *Record) Pause(now time.Time) *slipwayv1.Pause { return PauseOf(r.Resource, now) }

// PauseOf returns the cluster's pause if it is in force, or nil.
func PauseOf(c *slipwayv1.Cluster, now time.Time) *slipwayv1.Pause {
	if c.GetPause().GetEndTime().AsTime().After(now) {
		return c.GetPause()
	}
	return nil
}

// State sums up the phase and the queue for the API.
func (r *Record) State() slipwayv1.Cluster_State {
	switch busy := len(r.Queue) > 0; {
	case r.Deletion() != nil:
		return slipwayv1.Cluster_DELETING
	case busy && (r.Phase == New || r.Phase == Creating || r.Queue[0].Verb() == slipwayv1.OperationMetadata_CREATE):
		return slipwayv1.Cluster_CREATING
	case busy:
		return slipwayv1.Cluster_UPDATING
	case r.Phase == Missing:
		return slipwayv1.Cluster_MISSING
	case r.Phase != Established || r.Live.Cluster.GetStatus() == containerpb.Cluster_ERROR:
		return slipwayv1.Cluster_FAILED
	default:
		return slipwayv1.Cluster_ACTIVE
	}
}

// Proto returns the cluster as the API shows it.
func (r *Record) Proto(now time.Time) *slipwayv1.Cluster {
	out := field.ShallowCopy(r.Resource)
	out.State, out.Status, out.Pause = r.State(), r.Status, r.Pause(now)
	return out
}
