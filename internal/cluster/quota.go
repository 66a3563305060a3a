package cluster

import (
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// MaxNodes returns what the cluster takes of its team's quota: for each pool of
// ours, the most nodes that are there or that any open operation, correction or
// reconcile can build.
func (r *Record) MaxNodes() (total int) {
	observed := r.Status.GetObserved()
	if r.Predecessor != nil && r.Phase != Established {
		observed = settings.All.Observe(*r.Predecessor) // the new cluster takes its sizes
	}
	specs := []*slipwayv1.ClusterSpec{r.Resource.GetEffectiveSpec(), r.Applied, r.Owned}
	for _, op := range r.Queue {
		specs = append(specs, op.Want)
	}
	// An autoscaled pool can be above its maximum, and a new zone gets as many nodes as the others have.
	running := &slipwayv1.ClusterSpec{}
	for _, pool := range r.Status.GetNodePools() {
		if pool.GetManaged() {
			running.NodePools = append(running.NodePools, &slipwayv1.NodePool{Name: pool.GetName(), NodeCount: new(r.PoolSizes[pool.GetName()])})
		}
	}
	most := spec.MaxNodes(r.Name, observed, append(specs, running)...)
	for _, nodes := range most {
		total += nodes
	}
	return total
}

// notePoolSizes takes the sizes from the last read, and keeps those that it lacks.
func (r *Record) notePoolSizes() {
	sizes := map[string]int32{}
	for _, pool := range r.Live.Cluster.GetNodePools() {
		size, known := r.Live.NodesPerZone(pool)
		if !known {
			size = r.PoolSizes[pool.GetName()]
		}
		sizes[pool.GetName()] = size
	}
	r.PoolSizes = sizes
}
