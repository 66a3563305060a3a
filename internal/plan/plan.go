// Package plan decides, without I/O, which calls to Google Cloud make a cluster
// match a spec. Previews, execution, verification, drift and adoption all use it.
// It knows clusters and pools, but no setting: package settings declares those.
package plan

import (
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

const (
	inPlace        = slipwayv1.Plan_IN_PLACE
	recreateNodes  = slipwayv1.Plan_RECREATE_NODES
	deleteNodePool = slipwayv1.Plan_DELETE_NODE_POOL
	replaceCluster = slipwayv1.Plan_REPLACE_CLUSTER
)

// Input is everything that a plan depends on.
type Input struct {
	Name spec.Name
	// UID is the value of the label that marks the cluster as ours, which every plan puts back if it is
	// missing. If it is empty, the label is ignored.
	UID  string
	Want *slipwayv1.ClusterSpec
	// Owned holds what was declared earlier. Its labels, taints, exclusions,
	// pools and ranges are removed unless Want has them too. It may be nil.
	Owned *slipwayv1.ClusterSpec
	// Applied is what was verified earlier, or nil.
	Applied *slipwayv1.ClusterSpec
	// Unchecked is the fields that an earlier release took as applied though GKE lacks their
	// values. They go on meaning nothing, with a warning, until a request is about them.
	Unchecked field.Set
	// FailedPools names the pools that we asked for and GKE failed to create. Only
	// these may be deleted without consent, and only while they are broken.
	FailedPools []string
	Origins     Origins
	// Scope limits the plan to the differences that overlap it. A creation and
	// a replacement always use all of Want.
	Scope field.Set
	Live  Live
	// Predecessor is the cluster that is being replaced, once it is gone. What
	// Want leaves unset is carried over from it.
	Predecessor *Live
	// NeverRan allows a cluster that never ran to be deleted and created again
	// without consent.
	NeverRan     bool
	Versions     *containerpb.ServerConfig // nil leaves versions unchecked and unresolved
	Rolls        []Roll                    // node recreations that GKE still owes
	AllowPreview bool
	// AllowPolicyGap lets a migration of the dataplane turn off what enforces network policy until then.
	AllowPolicyGap bool
	// MayReplace reports that the request allows a new cluster. A plan can show one
	// without it, but not in place of a Preview that was asked for.
	MayReplace bool
	// Repairs makes the plan answer for the health of pools that it does not change.
	Repairs bool
	Now     time.Time
}

// A Plan is the way from a live cluster to a spec. Every difference between
// them is a step, a refusal or a warning.
type Plan struct {
	// Steps are in order. Only the request of one that can start now is sure to
	// be fresh: after each, read the cluster and plan again.
	Steps    []Step
	Warnings []*slipwayv1.Warning
	Refusals fault.List
	// Unhealthy lists what no step mends and keeps the plan from being verified: what
	// GKE reports broken, and what cannot be read.
	Unhealthy fault.List
	// Settling, if not empty, says what GKE is still working on.
	Settling string
	// Migrating is the fields in scope that GKE has accepted, but that read back
	// only once it has recreated every node for a new dataplane.
	Migrating field.Set
	// Replaces reports that the steps delete the cluster and create it again.
	Replaces bool

	immutable fault.List // why the cluster is replaced, and the ways forward
	freeze    *Freeze    // the one in force, or nil
}

// A Freeze is a time in which nothing may be disrupted without Consent.IgnoreFreeze.
type Freeze struct {
	By          field.Path
	Description string
	End         time.Time
}

// A Step is one call. It vanishes from the plan once it has taken effect.
type Step struct {
	// Key is the same in every plan that has this step.
	Key         string
	Description string
	Changes     []*slipwayv1.FieldChange
	Impact      slipwayv1.Plan_Impact
	Evicts      bool   // it evicts pods, though it is IN_PLACE
	Pool        string // the one pool that it works on, if any
	Request     Request
	// After holds the keys of the steps that must be gone first.
	After []string
	// WaitsFor, if not empty, says why the step cannot start yet.
	WaitsFor string
	// WaitsForNodes reports that WaitsFor is a recreation of nodes by GKE, which
	// may be hours away.
	WaitsForNodes bool
	// Background reports that the wait may be long, so that an operation should
	// end and leave the step for later.
	Background bool
	// Tidies, if not empty, is the field whose change has taken effect and that
	// the step only clears up after. It has no Changes, and may run later.
	Tidies field.Path
	// PendingEffect, if not empty, says what is still to happen after the step.
	PendingEffect string
	// NeedsNewVersion reports that recreating nodes is not enough for that: each
	// pool must move to another version.
	NeedsNewVersion bool
}

// A Request is a call to Google Cloud. Exactly one field is set.
type Request struct {
	GKE     proto.Message // one of containerpb's request messages
	Peering *UpdatePeering
	Topic   *CreateTopic
}

// The methods that make or remove a cluster or a pool.
const (
	CreateCluster  = "CreateCluster"
	DeleteCluster  = "DeleteCluster"
	CreateNodePool = "CreateNodePool"
	DeleteNodePool = "DeleteNodePool"
)

// Method returns Google's name for the call, such as SetLabels.
func (r Request) Method() string {
	switch {
	case r.Peering != nil:
		return "UpdatePeering"
	case r.Topic != nil:
		return "CreateTopic"
	default:
		return strings.TrimSuffix(string(proto.MessageName(r.GKE).Name()), "Request")
	}
}

// UpdatePeering sets the exchange of custom routes on a network's peering.
type UpdatePeering struct {
	Network, Name              string
	ImportRoutes, ExportRoutes bool
}

// CreateTopic makes the Pub/Sub topic projects/P/topics/T.
type CreateTopic struct{ Name string }

// Consent is what a request allows.
type Consent struct {
	MaxImpact               slipwayv1.Plan_Impact
	IgnoreFreeze, Protected bool
}

// A Difference is a managed field that GKE no longer has as it was applied.
type Difference struct {
	*slipwayv1.Drift
	Impact slipwayv1.Plan_Impact // of the repair
	// Obstacle, if not empty, says why no step can repair it short of a new cluster or pool.
	Obstacle string
}
