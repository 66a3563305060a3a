package settings

import (
	"slices"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// GKE migrates no cluster that has Calico on. The policy gap is the time from turning
// that off until Dataplane V2 enforces policies. Package cluster sees it through.

// OpensPolicyGap is the key of the step that turns Calico off for a migration.
var OpensPolicyGap = string(Dataplane.Path()) + ":calico"

// calicoOffFirst is what a cluster with Calico lacks to migrate to Dataplane V2.
const calicoOffFirst = "Calico turned off: by this request, with allowPolicyGap=true, which leaves policies unenforced until the migration ends; " +
	"or by an earlier request (networkPolicy: false)"

// turnCalicoOffFirst leaves the add-on, so that one call can bring enforcement back.
func turnCalicoOffFirst(e *clusterEdit) {
	at := NetworkPolicy.Path()
	d := e.Add(&containerpb.SetNetworkPolicyRequest{NetworkPolicy: calico(false)})
	d.Key, d.Description = OpensPolicyGap, "Turn off Calico, leaving NetworkPolicies unenforced until the migration ends"
	// The migration recreates the nodes for both steps.
	d.Changes, d.PendingEffect = []*slipwayv1.FieldChange{plan.FieldChange(at, "true", "false")}, ""
	e.Warnf(at, "NetworkPolicies are not enforced from when Calico is turned off until GKE has recreated every node with Dataplane V2. "+
		"To keep that short, the operation starts in the maintenance window, if there is one. Once Calico is off, it cannot be cancelled")
}

// NeedsWindow reports whether a step of the plan must wait for the maintenance window, outside of
// which GKE would not recreate the nodes. That holds for the step that opens a policy gap. So that
// a waiting operation has changed nothing, it also holds for its first, unless the plan moves the window.
func NeedsWindow(p plan.Plan, step plan.Step, isFirst bool) bool {
	opensGap := func(s plan.Step) bool { return s.Key == OpensPolicyGap }
	movesWindow := func(s plan.Step) bool {
		_, ok := s.Request.GKE.(*containerpb.SetMaintenancePolicyRequest)
		return ok
	}
	return opensGap(step) || isFirst && slices.ContainsFunc(p.Steps, opensGap) && !slices.ContainsFunc(p.Steps, movesWindow)
}

// An Enforcer is what enforces a cluster's NetworkPolicies, or will once GKE has recreated the nodes.
type Enforcer int

// The enforcers.
const (
	NoEnforcer Enforcer = iota
	ByCalico
	// ByMigration: GKE is migrating the cluster, and finishes that by itself.
	ByMigration
	ByDataplaneV2
)

// EnforcerOf returns the enforcer of a cluster.
func EnforcerOf(c *containerpb.Cluster) Enforcer {
	switch {
	case dataplaneV2(c):
		return ByDataplaneV2
	case migrating(c):
		return ByMigration
	case calicoEnforces(c):
		return ByCalico
	default:
		return NoEnforcer
	}
}

// CalicoRestoration returns the plan that turns Calico back on. It is empty if there is no cluster, or that has an enforcer.
func CalicoRestoration(name spec.Name, live plan.Live, now time.Time) plan.Plan {
	if live.Cluster == nil || EnforcerOf(live.Cluster) != NoEnforcer {
		return plan.Plan{}
	}
	want := &slipwayv1.ClusterSpec{Networking: &slipwayv1.Networking{NetworkPolicy: new(true)}}
	return All.Plan(plan.Input{Name: name, Want: want, Scope: field.Set{NetworkPolicy.Path()}, Live: live, Now: now})
}

// InPolicyGap returns the conditions as they are from the write that opens a gap, which no read may have shown yet.
func InPolicyGap(conditions []*slipwayv1.Condition) []*slipwayv1.Condition {
	const why = "Calico is turned off for the migration to Dataplane V2, which enforces policies once GKE has recreated every node"
	return append(where(conditions, func(c *slipwayv1.Condition) bool {
		return c.GetType() != policyEnforced && c.GetType() != dataplaneSettled
	}),
		condition(policyEnforced, slipwayv1.Condition_FALSE, "PolicyGap", why), dataplaneMigrating(why))
}
