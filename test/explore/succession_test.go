package explore

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	pb "cloud.google.com/go/container/apiv1/containerpb"

	v1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
)

// succeed has one of the pools a and b replace the other.
func (w *world) succeed(d *dice) {
	old, heir := "a", "b"
	if w.Record != nil && wanted(w.Record.Resource.GetSpec())[old] == "" != d.oneIn(6) {
		old, heir = heir, old
	}
	w.edit(d, v1.Plan_DELETE_NODE_POOL, false, func(s *v1.ClusterSpec, d *dice) string {
		s.NodePools = slices.DeleteFunc(s.NodePools, func(p *v1.NodePool) bool { return p.GetName() == old || p.GetName() == heir })
		scaling := oneOf(d, nil, nil, &v1.PoolAutoscaling{MinNodes: new(int32(1)), MaxNodes: new(int32(4))})
		s.NodePools = append(s.NodePools, &v1.NodePool{Name: heir, Replaces: old, Spot: new(true), Autoscaling: scaling})
		return "spec.nodePools." + heir
	})
}

// A successor is a pool that replaces another.
type successor struct {
	name string
	// takesSize is whether the request made it a successor, and gave it no size of its own.
	takesSize bool
}

// noteSuccessors takes down the successions that a request is to carry out. before is the record that it met, or nil.
func (w *world) noteSuccessors(r *request, before *cluster.Record) {
	r.successors = map[string]successor{}
	for _, p := range w.Record.Resource.GetSpec().GetNodePools() {
		if old := p.GetReplaces(); old != "" {
			isNew := before != nil && wanted(before.Resource.GetSpec())[p.GetName()] == ""
			r.successors[old] = successor{p.GetName(), isNew && p.NodeCount == nil}
			// The manual says that an entry for the old pool is left out.
			maps.DeleteFunc(r.wants, func(key, _ string) bool { return strings.HasPrefix(key, old+".") })
		}
	}
}

// earlyHandOver returns why a replaced pool must not be deleted yet, or "". Only that write takes
// the old pool's nodes away, so wherever a worker dies, one of the two runs at size if it never comes early.
func (w *world) earlyHandOver(r *request, old string, live *pb.Cluster) string {
	heir, isReplaced := r.successors[old]
	if !isReplaced {
		return ""
	}
	p := poolOf(live, heir.name)
	if p.GetStatus() != pb.NodePool_RUNNING {
		return fmt.Sprintf("its successor %s is %s", heir.name, p.GetStatus())
	}
	size, _ := w.sim.PoolSize(name.String(), heir.name)
	due, _ := w.sim.PoolSize(name.String(), old)
	if a := p.GetAutoscaling(); a.GetEnabled() {
		due = min(due, a.GetMaxNodeCount())
	} else if r.overtaken[old+".size"] { // a fixed size is copied on acceptance
		return ""
	}
	if heir.takesSize && size < due {
		return fmt.Sprintf("its successor %s has %d nodes of %d", heir.name, size, due)
	}
	return ""
}
