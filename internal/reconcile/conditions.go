package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/store"
)

const (
	isTrue    = slipwayv1.Condition_TRUE
	isFalse   = slipwayv1.Condition_FALSE
	isUnknown = slipwayv1.Condition_UNKNOWN
)

func (r *review) conditions() []*slipwayv1.Condition {
	all := []*slipwayv1.Condition{ready(r.c), applied(r.c)}
	if r.c.Live.Cluster != nil {
		all = append(append(all, r.inSync()), plan.Conditions(r.c.Live, r.c.Rolls)...)
	}
	return all
}

func condition(kind string, status slipwayv1.Condition_Status, reason, message string) *slipwayv1.Condition {
	return &slipwayv1.Condition{Type: kind, Status: status, Reason: reason, Message: message}
}

// ready says whether our cluster is there and healthy.
func ready(c *store.Cluster) *slipwayv1.Condition {
	const kind = "Ready"
	live := c.Live.Cluster
	switch status := live.GetStatus(); {
	case c.ReadError != "":
		return condition(kind, isUnknown, "Unreadable", "GKE cannot be read: "+c.ReadError)
	case c.Presence == store.Foreign:
		return condition(kind, isFalse, "NameTaken", store.ErrNameTaken(c.Name).Error())
	case c.Presence == store.Claimed:
		return condition(kind, isFalse, "Claimed", store.ErrClaimed(live).Error())
	case c.Missing() && c.Deletion() == nil:
		return condition(kind, isFalse, "Missing", store.ErrMissing.Error())
	case live == nil:
		return condition(kind, isFalse, "Absent", "GKE does not show the cluster.")
	case status != containerpb.Cluster_RUNNING && status != containerpb.Cluster_RECONCILING:
		return condition(kind, isFalse, "NotRunning", trouble(live))
	}
	for _, pool := range plan.Pools(c.Live, c.Owned) {
		if pool.GetManaged() && strings.HasSuffix(pool.GetState(), "ERROR") {
			return condition(kind, isFalse, "PoolUnhealthy", fmt.Sprintf("Pool %s is %s. %s", pool.GetName(), pool.GetState(), pool.GetMessage()))
		}
	}
	return condition(kind, isTrue, "Running", "")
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
func applied(c *store.Cluster) *slipwayv1.Condition {
	const kind = "Applied"
	unapplied := c.Unapplied()
	for _, op := range c.Queue {
		unapplied = unapplied.Without(op.Fields)
	}
	switch {
	case c.Applied == nil && len(c.Queue) == 0:
		return condition(kind, isFalse, "NotCreated", "The cluster was not created. Change its spec, reconcile, or delete it. "+c.LastFailure)
	case c.Applied != nil && len(unapplied) > 0:
		return condition(kind, isFalse, "Unapplied",
			fmt.Sprintf("Not applied: %s. Name them in an update, or reconcile, to try again. %s", unapplied, c.LastFailure))
	case c.Applied == nil || len(c.Unapplied()) > 0:
		return condition(kind, isFalse, "InProgress", "An operation is under way.")
	default:
		return condition(kind, isTrue, "Verified", "")
	}
}

// inSync says whether the cluster is as applied, and if not, why it stays so.
func (r *review) inSync() *slipwayv1.Condition {
	const kind = "InSync"
	if len(r.status.GetDrift()) == 0 {
		return condition(kind, isTrue, "NoDrift", "")
	}
	if len(r.c.Queue) > 0 {
		return condition(kind, isFalse, "InProgress", "An operation is under way.")
	}
	return condition(kind, isFalse, cmp.Or(r.unrepaired.GetReason(), "Drifted"), r.unrepaired.GetMessage())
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
