package settings

import (
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/settings/gkejson"
)

// GKETrees returns the fields of GKE's Cluster and NodePool, each with its refusal if it has one.
func GKETrees() (cluster, pool *gkejson.Node) { return clusterTable.root, poolTable.root }

// A GKEField is what the tables say of one leaf that a `gke` can set.
type GKEField struct {
	*gkejson.Node
	InPool bool

	// Impact is what a change needs. DELETE_NODE_POOL stands for a new pool, and
	// IMPACT_UNSPECIFIED for a change that is refused.
	Impact slipwayv1.Plan_Impact
	// Deferred means that GKE recreates the nodes later, in the maintenance window.
	Deferred bool
	// ReadBack is false for a field that GKE takes and does not return.
	ReadBack bool
	Guard    Guard
	// Needs names the feature that it is a detail of, if any.
	Needs string
	// Recorded means that a recording of real GKE bears all this out, and not only documentation.
	Recorded bool
	Note     string
}

// GKEFields returns the cluster's fields and then a pool's, in the order of Google's API.
func GKEFields() (all []GKEField) {
	for _, t := range []*gkeTable{clusterTable, poolTable} {
		for leaf := range t.root.Leaves() {
			if row := t.rows[leaf]; row != nil {
				all = append(all, GKEField{
					Node: leaf, InPool: t.field.InPool(),
					Impact: row.Change.impact(t.field.InPool()), Deferred: row.Change == recreatesInWindow, ReadBack: row.Change < atCreation,
					Guard: row.Guard, Needs: row.Needs.Name, Recorded: row.Recorded, Note: row.Note,
				})
			}
		}
	}
	return all
}

// Change says what a change of the field takes, in the words of the manual.
func (f GKEField) Change() string {
	switch {
	case f.Impact == slipwayv1.Plan_IMPACT_UNSPECIFIED:
		return "Only at creation"
	case f.Impact == slipwayv1.Plan_DELETE_NODE_POOL:
		return "New pool"
	case f.Deferred:
		return "`" + f.Impact.String() + "`, in the window"
	default:
		return "`" + f.Impact.String() + "`"
	}
}

// Kind names the guard in the words of the manual.
func (g Guard) Kind() string {
	return map[Guard]string{access: "access", project: "project", both: "access, project"}[g]
}

func (c gkeChange) impact(inPool bool) slipwayv1.Plan_Impact {
	switch c {
	case updated, withUpgrades:
		return slipwayv1.Plan_IN_PLACE
	case recreates, recreatesInWindow:
		return slipwayv1.Plan_RECREATE_NODES
	case immutable:
		return choose(inPool, slipwayv1.Plan_DELETE_NODE_POOL, slipwayv1.Plan_REPLACE_CLUSTER)
	default:
		return slipwayv1.Plan_IMPACT_UNSPECIFIED
	}
}
