package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// NewRoll returns what GKE owes after a step with a PendingEffect, whose
// operation began at since.
func NewRoll(step Step, cluster *containerpb.Cluster, since time.Time) Roll {
	roll := Roll{Field: step.Tidies, Effect: step.PendingEffect, Since: since, Pools: mapped(visiblePools(cluster), (*containerpb.NodePool).GetName)}
	if len(step.Changes) > 0 {
		roll.Field = field.Path(step.Changes[0].GetField())
	}
	if dnsPath.Covers(roll.Field) && len(roll.Pools) > 0 {
		roll.Versions = map[string]string{}
		for _, g := range visiblePools(cluster) {
			roll.Versions[g.GetName()] = g.GetVersion()
		}
	}
	return roll
}

// Outstanding returns the rolls without the pools that are gone or have been
// recreated, and without the rolls that this leaves empty.
func Outstanding(rolls []Roll, cluster *containerpb.Cluster, operations []*containerpb.Operation) []Roll {
	pools, byTarget := byName(cluster.GetNodePools()), map[string][]*containerpb.Operation{}
	for _, op := range operations {
		if pool, ok := targetPool(op, cluster); ok {
			byTarget[pool] = append(byTarget[pool], op)
		}
	}
	var left []Roll
	for _, roll := range rolls {
		roll.Pools = where(roll.Pools, func(name string) bool {
			g := pools[name]
			version, mustMove := roll.Versions[name]
			if g == nil || mustMove && g.GetVersion() != version {
				return false
			}
			return !slices.ContainsFunc(byTarget[name], func(op *containerpb.Operation) bool {
				renewed := op.GetOperationType() == containerpb.Operation_CREATE_NODE_POOL || !mustMove && recreatedNodes(op)
				return renewed && succeededSince(op, roll.Since)
			})
		})
		if len(roll.Pools) > 0 {
			left = append(left, roll)
		}
	}
	return left
}

// recreatedNodes tells a real roll from a change of labels or taints, which is
// UPGRADE_NODES too, but counts no nodes as done.
func recreatedNodes(op *containerpb.Operation) bool {
	var total, done bool
	for _, metric := range op.GetProgress().GetMetrics() {
		total = total || metric.GetName() == "NODES_TOTAL" && metric.GetIntValue() > 0
		done = done || metric.GetName() == "NODES_DONE" || metric.GetName() == "NODES_COMPLETE"
	}
	return op.GetOperationType() == containerpb.Operation_UPGRADE_NODES && (done || !total)
}

func succeededSince(op *containerpb.Operation, since time.Time) bool {
	start, err := time.Parse(time.RFC3339Nano, op.GetStartTime())
	return err == nil && !start.Before(since) && op.GetStatus() == containerpb.Operation_DONE && op.GetError() == nil
}

// targetPool returns the cluster's pool that an operation works on. It matches on
// the end of the link, which names the project by number.
func targetPool(op *containerpb.Operation, cluster *containerpb.Cluster) (pool string, ok bool) {
	_, pool, ok = strings.Cut(op.GetTargetLink(), "/"+cluster.GetLocation()+"/clusters/"+cluster.GetName()+"/nodePools/")
	return pool, ok
}

// owed returns the latest roll for the field.
func owed(rolls []Roll, at field.Path) (latest Roll, ok bool) {
	for _, roll := range rolls {
		if roll.Field == at && (!ok || roll.Since.After(latest.Since)) {
			latest, ok = roll, true
		}
	}
	return latest, ok
}

// Conditions returns what the live cluster and its rolls say, without times.
func Conditions(live Live, rolls []Roll) []*slipwayv1.Condition {
	if live.Cluster == nil {
		return nil
	}
	conditions := []*slipwayv1.Condition{networkPolicyEnforced(live.Cluster, rolls), nodesUpToDate(rolls)}
	var unknown field.Set
	for _, set := range clusterSettings {
		if !set.legible(live.Cluster) {
			unknown = append(unknown, set.paths(field.Spec)...)
		}
	}
	for _, g := range visiblePools(live.Cluster) {
		for _, set := range poolSettings {
			if !set.legible(g) {
				unknown = append(unknown, set.paths(field.Pool(g.GetName()))...)
			}
		}
	}
	if len(unknown) > 0 {
		conditions = append(conditions, condition("SettingsUnderstood", slipwayv1.Condition_FALSE, "UnknownValue",
			"GKE reports a value that this version of Slipway does not know, so these are neither compared nor written: "+unknown.String()))
	}
	return conditions
}

func networkPolicyEnforced(c *containerpb.Cluster, rolls []Roll) *slipwayv1.Condition {
	const kind = "NetworkPolicyEnforced"
	roll, waiting := owed(rolls, networkPolicyPath)
	switch {
	case migrating(c):
		return condition(kind, slipwayv1.Condition_UNKNOWN, "DataplaneMigrating", MigrationUnderWay)
	case dataplaneV2(c):
		return condition(kind, slipwayv1.Condition_TRUE, "DataplaneV2", "Dataplane V2 always enforces network policy")
	case !calicoAddon(c) || !c.GetNetworkPolicy().GetEnabled():
		return condition(kind, slipwayv1.Condition_FALSE, "Disabled", "network policy is off")
	case waiting:
		return condition(kind, slipwayv1.Condition_FALSE, "NodesNotRecreated", "Calico is on, but GKE has yet to recreate the nodes of "+strings.Join(roll.Pools, ", "))
	default:
		return condition(kind, slipwayv1.Condition_TRUE, "Calico", "Calico enforces network policy")
	}
}

func nodesUpToDate(rolls []Roll) *slipwayv1.Condition {
	const kind = "NodesUpToDate"
	if len(rolls) == 0 {
		return condition(kind, slipwayv1.Condition_TRUE, "NothingPending", "no change waits for nodes to be recreated")
	}
	effects := mapped(rolls, func(r Roll) string { return fmt.Sprintf("%s (still to do: %s)", r.Effect, strings.Join(r.Pools, ", ")) })
	return condition(kind, slipwayv1.Condition_FALSE, "NodesNotRecreated", strings.Join(effects, "; "))
}

func condition(kind string, status slipwayv1.Condition_Status, reason, message string) *slipwayv1.Condition {
	return &slipwayv1.Condition{Type: kind, Status: status, Reason: reason, Message: message}
}
