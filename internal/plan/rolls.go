package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	"github.com/slipway/slipway/internal/field"
)

// A Roll is a recreation of nodes that GKE owes for a change that it has accepted.
type Roll struct {
	Field field.Path `json:"field"`
	// To is the field's new value, if it is known.
	To     string    `json:"to,omitempty"`
	Effect string    `json:"effect"`
	Since  time.Time `json:"since"`
	Pools  []string  `json:"pools"`
	// Versions, if set, holds the version that each pool must leave: recreating
	// its nodes at the same one is not enough.
	Versions map[string]string `json:"versions,omitempty"`
	// Unseen is set if the change was not ours. It was made between After and Since,
	// and the nodes may have been recreated for it already.
	Unseen bool `json:"unseen,omitempty"`
	// After is when the cluster was last read without the change; zero if it never was.
	After time.Time `json:"after,omitzero"`
}

// NewRoll returns what GKE owes after a step with a PendingEffect, whose
// operation began at since.
func NewRoll(step Step, live Live, since time.Time) Roll {
	roll := Roll{Field: step.Tidies, Effect: step.PendingEffect, Since: since, Pools: mapped(live.Pools(), (*containerpb.NodePool).GetName)}
	if len(step.Changes) > 0 {
		roll.Field, roll.To = field.Path(step.Changes[0].GetField()), step.Changes[0].GetNewValue()
	}
	if step.NeedsNewVersion && len(roll.Pools) > 0 {
		roll.Versions = map[string]string{}
		for _, g := range live.Pools() {
			roll.Versions[g.GetName()] = g.GetVersion()
		}
	}
	return roll
}

// Outstanding returns the rolls without the pools that are gone or have been
// recreated, and without the rolls that this leaves empty.
func Outstanding(rolls []Roll, cluster *containerpb.Cluster, operations []*containerpb.Operation) []Roll {
	pools, byTarget := livePoolsByName(cluster), map[string][]*containerpb.Operation{}
	for _, op := range operations {
		if pool, ok := targetPool(op, cluster); ok {
			byTarget[pool] = append(byTarget[pool], op)
		}
	}
	var left []Roll
	for _, roll := range rolls {
		since := roll.began(cluster, operations)
		roll.Pools = where(roll.Pools, func(name string) bool {
			g := pools[name]
			version, mustMove := roll.Versions[name]
			if g == nil || mustMove && g.GetVersion() != version {
				return false
			}
			return !slices.ContainsFunc(byTarget[name], func(op *containerpb.Operation) bool {
				renewed := op.GetOperationType() == containerpb.Operation_CREATE_NODE_POOL || !mustMove && recreatedNodes(op)
				return renewed && succeededSince(op, since)
			})
		})
		if len(roll.Pools) > 0 {
			left = append(left, roll)
		}
	}
	return left
}

// began returns the time from which a recreation of nodes brings the roll's change. GKE does
// not say what an update changed, so an unseen change is put down to the last one that can have made it.
func (r Roll) began(cluster *containerpb.Cluster, operations []*containerpb.Operation) time.Time {
	var latest time.Time
	for _, op := range operations {
		isUpdate := op.GetOperationType() == containerpb.Operation_UPDATE_CLUSTER && strings.HasSuffix(op.GetTargetLink(), clusterLink(cluster))
		if start := startOf(op); r.Unseen && isUpdate && start.After(r.After) && start.Before(r.Since) && start.After(latest) {
			latest = start
		}
	}
	return cmp.Or(latest, r.Since)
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

// startOf returns the zero time if the operation does not say.
func startOf(op *containerpb.Operation) time.Time {
	start, _ := time.Parse(time.RFC3339Nano, op.GetStartTime())
	return start
}

func succeededSince(op *containerpb.Operation, since time.Time) bool {
	return !startOf(op).Before(since) && op.GetStatus() == containerpb.Operation_DONE && op.GetError() == nil
}

// clusterLink returns the end of a link to the cluster. The start names the project by number.
func clusterLink(cluster *containerpb.Cluster) string {
	return "/" + cluster.GetLocation() + "/clusters/" + cluster.GetName()
}

// targetPool returns the cluster's pool that an operation works on.
func targetPool(op *containerpb.Operation, cluster *containerpb.Cluster) (pool string, ok bool) {
	_, pool, ok = strings.Cut(op.GetTargetLink(), clusterLink(cluster)+"/nodePools/")
	return pool, ok
}

// Owed returns the latest roll for the field.
func Owed(rolls []Roll, at field.Path) (latest Roll, ok bool) {
	for _, roll := range rolls {
		if roll.Field == at && (!ok || roll.Since.After(latest.Since)) {
			latest, ok = roll, true
		}
	}
	return latest, ok
}
