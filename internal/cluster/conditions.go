package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

const (
	isTrue    = slipwayv1.Condition_TRUE
	isFalse   = slipwayv1.Condition_FALSE
	isUnknown = slipwayv1.Condition_UNKNOWN
)

// StoredConditions is the types of condition that a record's status can have, each with
// what it counts as in a status that lacks it.
var StoredConditions = map[string]slipwayv1.Condition_Status{
	"Ready": isUnknown, "Applied": isUnknown, "InSync": isUnknown, "NetworkPolicyEnforced": isUnknown, "NodesUpToDate": isUnknown,
	"DataplaneSettled": isTrue, "SettingsUnderstood": isTrue,
}

func (v *review) conditions() []*slipwayv1.Condition {
	r := v.r
	all := []*slipwayv1.Condition{r.judgeReady(), r.applied()}
	if r.Live.Cluster != nil {
		all = append(append(all, v.inSync()), settings.Conditions(r.Live, r.Rolls)...)
	}
	if r.showsGap() {
		return settings.InPolicyGap(all)
	}
	return all
}

func condition(kind string, status slipwayv1.Condition_Status, reason, message string) *slipwayv1.Condition {
	return &slipwayv1.Condition{Type: kind, Status: status, Reason: reason, Message: message}
}

// judgeReady says whether our cluster is there and healthy.
func (r *Record) judgeReady() *slipwayv1.Condition {
	const kind = "Ready"
	live := r.Live.Cluster
	switch status := live.GetStatus(); {
	case r.ReadError != "":
		return condition(kind, isUnknown, "Unreadable", "GKE cannot be read: "+r.ReadError)
	case r.Presence == Foreign:
		return condition(kind, isFalse, "NameTaken", errNameTaken(r.Name).Error())
	case r.Presence == Claimed:
		return condition(kind, isFalse, "Claimed", ErrClaimed(live).Error())
	case r.Phase == Missing && r.Deletion() == nil:
		return condition(kind, isFalse, "Missing", ErrMissing.Error())
	case live == nil:
		return condition(kind, isFalse, "Absent", "GKE does not show the cluster.")
	case r.deletesCluster():
		return condition(kind, isFalse, "Deleting", "GKE has been asked to delete the cluster.")
	case status != containerpb.Cluster_RUNNING && status != containerpb.Cluster_RECONCILING:
		return condition(kind, isFalse, "NotRunning", trouble(live))
	}
	for _, pool := range r.expectedPools() {
		if reason, message := plan.PoolTrouble(r.Live, pool); reason != "" {
			return condition(kind, isFalse, reason, message)
		}
	}
	return condition(kind, isTrue, "Running", "")
}

// deletesCluster reports whether a delete of ours has outdated the last read.
func (r *Record) deletesCluster() bool {
	op := r.Current()
	return r.Phase == Replacing || op != nil && op.Phase == Polling && op.Call.Method == plan.DeleteCluster
}

// expectedPools names the pools that should be running: those of ours that are
// there, and those in the spec, unless an open operation has yet to create them.
func (r *Record) expectedPools() (names []string) {
	has := func(s *slipwayv1.ClusterSpec, name string) bool {
		return slices.ContainsFunc(s.GetNodePools(), func(pool *slipwayv1.NodePool) bool { return pool.GetName() == name })
	}
	for _, pool := range r.Live.Cluster.GetNodePools() {
		if has(r.Owned, pool.GetName()) {
			names = append(names, pool.GetName())
		}
	}
	var unmade field.Set
	for _, pool := range r.Resource.GetEffectiveSpec().GetNodePools() {
		if has(r.Applied, pool.GetName()) {
			names = append(names, pool.GetName())
		} else {
			unmade = append(unmade, field.Pool(pool.GetName()))
		}
	}
	for _, path := range r.WithoutQueued(unmade) {
		name, _ := path.PoolName()
		names = append(names, name)
	}
	return names
}

// trouble gives a cluster's status with GKE's words about it.
func trouble(live *containerpb.Cluster) string {
	words := []string{"GKE shows it as " + live.GetStatus().String() + "."}
	for _, c := range live.GetConditions() {
		words = append(words, c.GetMessage())
	}
	if message := live.GetStatusMessage(); len(words) == 1 && message != "" { //nolint:staticcheck // not every failure has a condition
		words = append(words, message)
	}
	return strings.Join(words, " ")
}

// applied says whether all of the effective spec has been verified.
func (r *Record) applied() *slipwayv1.Condition {
	const kind = "Applied"
	unapplied := r.Unapplied()
	left := r.WithoutQueued(unapplied)
	switch created := r.Applied != nil && r.Phase.HasRun(); {
	case !created && len(r.Queue) == 0 && r.Phase == Established:
		return condition(kind, isFalse, "Unapplied", "The cluster is there, but was never verified. Reconcile to do that. "+r.LastFailure)
	case !created && len(r.Queue) == 0:
		return condition(kind, isFalse, "NotCreated", "The cluster was not created. Change its spec, reconcile, or delete it. "+r.LastFailure)
	case created && len(left) > 0:
		return condition(kind, isFalse, "Unapplied",
			fmt.Sprintf("Not applied: %s. Name them in an update, or reconcile, to try again. %s", left.Summary(), r.LastFailure))
	case !created || len(unapplied) > 0:
		return condition(kind, isFalse, "InProgress", "An operation is under way.")
	default:
		return condition(kind, isTrue, "Verified", "")
	}
}

// inSync says whether the cluster is as applied, and if not, why it stays so.
func (v *review) inSync() *slipwayv1.Condition {
	const kind = "InSync"
	switch {
	case len(v.status.GetDrift()) == 0:
		return condition(kind, isTrue, "NoDrift", "")
	case v.r.Current() != nil:
		return condition(kind, isFalse, "InProgress", "An operation is under way.")
	default:
		return condition(kind, isFalse, cmp.Or(v.unrepaired.GetReason(), "Drifted"), v.unrepaired.GetMessage())
	}
}

// stamp gives each condition the time at which it took its status.
func stamp(conditions, before []*slipwayv1.Condition, now time.Time) []*slipwayv1.Condition {
	for _, c := range conditions {
		c.Message, c.TransitionTime = strings.TrimSpace(c.GetMessage()), timestamppb.New(now)
		i := slices.IndexFunc(before, func(old *slipwayv1.Condition) bool { return old.GetType() == c.GetType() })
		if i >= 0 && before[i].GetStatus() == c.GetStatus() {
			c.TransitionTime = before[i].GetTransitionTime()
		}
	}
	return conditions
}
