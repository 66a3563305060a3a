package store

import (
	"slices"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// A Cluster is the whole record of one cluster.
type Cluster struct {
	Name spec.Name
	// Resource is what was asked for: the API's Cluster without state and
	// status. Only requests change it.
	Resource *slipwayv1.Cluster
	// ClassSpec is its class as that was when the cluster took it; nil without one.
	ClassSpec *slipwayv1.ClusterSpec
	Actual
	// Queue is the open operations, in the order accepted.
	Queue []*Operation
	// Wake counts the reasons to look at the cluster, and Epoch the passes over it.
	Wake, Epoch int64
}

// Actual is what is known of the real cluster. Only the cluster's job changes it.
type Actual struct {
	Status *slipwayv1.ClusterStatus
	// Applied is the fields that were verified; nil before any were.
	Applied *slipwayv1.ClusterSpec
	// Owned is the entries that we declared, until their removal is verified.
	Owned *slipwayv1.ClusterSpec
	// Live is the last read, and is empty unless the cluster there is ours.
	Live plan.Live
	// Predecessor is the cluster being replaced, until its successor runs.
	Predecessor *plan.Live
	// Fingerprint identifies the last read, for sweeps to compare with.
	Fingerprint string
	// ObservedWake is the last Wake that an attempt to read GKE has answered.
	ObservedWake int64
	Memory
}

// Memory is what the job must carry from one pass to the next.
type Memory struct {
	Presence Presence `json:"presence,omitempty"`
	// GKEID is the id of our incarnation. Until it is known, the label decides.
	GKEID string `json:"gkeId,omitempty"`
	// MayExist is whether we ever sent a create that GKE did not refuse.
	MayExist bool `json:"mayExist,omitempty"`
	// EverRan is whether this incarnation was seen running.
	EverRan bool `json:"everRan,omitempty"`
	// UnansweredUntil is when the last write that got no answer can no longer land.
	UnansweredUntil time.Time `json:"unansweredUntil,omitzero"`
	// RecentCalls names our latest GKE operations, lest one be taken for a lost one.
	RecentCalls []string `json:"recentCalls,omitempty"`
	// ReadError is why the last read failed, if it did.
	ReadError string `json:"readError,omitempty"`
	// LastFailure is the error of the latest operation, if it had one.
	LastFailure string `json:"lastFailure,omitempty"`
	// Rolls is the node recreations that GKE still owes.
	Rolls []plan.Roll `json:"rolls,omitempty"`
	// FollowUps is the fields with steps left to do once those are over.
	FollowUps field.Set `json:"followUps,omitempty"`
	// Corrections is the recent repairs of each field.
	Corrections map[field.Path]Correction `json:"corrections,omitempty"`
	// ExpiryTried is when its ttl last started a delete.
	ExpiryTried time.Time `json:"expiryTried,omitzero"`
	// Held stops work that nobody asked for, from a restore until a reconcile.
	Held bool `json:"held,omitempty"`
}

// A Correction is the recent repairs of one field.
type Correction struct {
	Times  []time.Time `json:"times,omitempty"`
	Failed bool        `json:"failed,omitempty"`
}

// UID returns the record's id.
func (c *Cluster) UID() string { return c.Resource.GetUid() }

// Replacing reports whether the first operation has gone too far with a
// replacement for anything but a delete to stop it.
func (c *Cluster) Replacing() bool {
	return c.Predecessor != nil && len(c.Queue) > 0 && c.Queue[0].Started
}

// Deletion returns the open operation that will drop the record, or nil.
func (c *Cluster) Deletion() *Operation {
	if i := slices.IndexFunc(c.Queue, (*Operation).DropsRecord); i >= 0 {
		return c.Queue[i]
	}
	return nil
}

// Pause returns the pause in force, or nil.
func (c *Cluster) Pause(now time.Time) *slipwayv1.Pause { return inForce(c.Resource.GetPause(), now) }

func inForce(pause *slipwayv1.Pause, now time.Time) *slipwayv1.Pause {
	if pause.GetEndTime().AsTime().After(now) {
		return pause
	}
	return nil
}

// State derives where the cluster is in its life.
func (c *Cluster) State() slipwayv1.Cluster_State {
	switch {
	case c.Deletion() != nil:
		return slipwayv1.Cluster_DELETING
	case len(c.Queue) > 0 && c.Queue[0].Verb() == slipwayv1.OperationMetadata_CREATE:
		return slipwayv1.Cluster_CREATING
	case len(c.Queue) > 0 && !c.EverRan && c.Predecessor == nil:
		return slipwayv1.Cluster_CREATING
	case len(c.Queue) > 0:
		return slipwayv1.Cluster_UPDATING
	case c.Missing():
		return slipwayv1.Cluster_MISSING
	case !c.EverRan || c.Live.Cluster == nil || c.Live.Cluster.GetStatus() == containerpb.Cluster_ERROR:
		return slipwayv1.Cluster_FAILED
	default:
		return slipwayv1.Cluster_ACTIVE
	}
}

// Unapplied returns the fields of the effective spec that are not verified.
func (c *Cluster) Unapplied() field.Set { return field.Diff(c.Applied, c.Resource.GetEffectiveSpec()) }

// MaxNodes returns the most nodes that the cluster can reach if resource is
// what it is asked to be. A pool that is shrinking or going still has its size.
func (c *Cluster) MaxNodes(resource *slipwayv1.Cluster) int {
	return func() (n int) {
		for _, m := range spec.MaxNodes(c.Name, c.Status.GetObserved(), resource.GetEffectiveSpec(), c.Applied) {
			n += m
		}
		return n
	}()
}

// Input returns the planner's input for bringing the named fields to their
// values in want. Every other field stays as applied, so that nothing that an
// earlier operation failed at is tried again unasked.
func (c *Cluster) Input(want *slipwayv1.ClusterSpec, fields field.Set, now time.Time) plan.Input {
	scope := c.widen(fields)
	return plan.Input{
		Name: c.Name, UID: c.UID(), Scope: scope, Now: now,
		Want:    field.Overlay(c.Applied, want, scope),
		Owned:   field.Overlay(nil, c.Owned, scope),
		Applied: c.Applied, Live: c.Live, Predecessor: c.Predecessor, NeverRan: !c.EverRan, Rolls: c.Rolls,
	}
}

// widen extends fields to the whole of any cluster, pool or exclusion that was
// never applied or is to be made anew, as a part of one cannot be made alone.
func (c *Cluster) widen(fields field.Set) field.Set {
	if c.Applied == nil || (c.Live.Cluster == nil && (!c.EverRan || c.Predecessor != nil) && !c.Replacing()) {
		return field.Set{field.Spec}
	}
	applied := field.FlattenSpec(c.Applied)
	wide := make(field.Set, len(fields))
	for i, path := range fields {
		wide[i] = path
		if element, ok := path.Element(); ok && applied.Text(element) == "" {
			wide[i] = element
		}
	}
	return wide.Union(nil)
}

// Drift returns where the last read differs from what was applied.
func (c *Cluster) Drift(versions *containerpb.ServerConfig, now time.Time) (drift []*slipwayv1.Drift) {
	if c.Applied == nil {
		return nil
	}
	in := c.Input(c.Applied, field.Set{field.Spec}, now)
	in.Versions, in.Owned = versions, nil // nothing is to be removed
	for _, d := range plan.Drift(in) {
		drift = append(drift, &slipwayv1.Drift{Field: d.Field, Desired: d.Desired, Actual: d.Actual})
	}
	return drift
}

// Proto returns the cluster as the API shows it.
func (c *Cluster) Proto(now time.Time) *slipwayv1.Cluster {
	out := proto.CloneOf(c.Resource)
	out.State, out.Status, out.Pause = c.State(), proto.CloneOf(c.Status), c.Pause(now)
	return out
}
