//go:build chaos

package chaos

import (
	"context"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

// A succession is the account of a request that gives a pool a successor.
type succession struct {
	old, successor string
	// sent and ended set it apart from others, as a cluster that is made again has the same pool names.
	sent, ended time.Time
}

// succeedPool gives the main pool a successor, which must take over its size.
func (d *driver) succeedPool(ctx context.Context) {
	s := &succession{old: d.mainPool, successor: d.unique("main"), sent: time.Now()}
	r := &request{what: "successor", succession: s, allows: containerpb.Operation_DELETE_NODE_POOL, shows: func(c *containerpb.Cluster) bool {
		return pool(c, s.old) == nil && d.mainPoolHas(d.mainSize)
	}}
	if d.update(ctx, r, slipwayv1.Plan_DELETE_NODE_POOL, withPool(&slipwayv1.NodePool{Name: s.successor, Replaces: s.old})) {
		d.mainPool = s.successor
		d.await(ctx, r)
		s.ended = time.Now()
	}
}

// checkSuccession finds any write to the old pool that began before GKE had made the successor.
func (d *driver) checkSuccession(r *request, writes []gkesim.Operation) {
	s, runs := r.succession, r.succession.ended
	for _, write := range writes {
		if write.Pool == s.successor && write.Type == containerpb.Operation_CREATE_NODE_POOL && write.Done && write.Error == "" {
			runs = write.End
		}
	}
	for _, write := range between(writes, s.sent, runs) {
		if write.Pool == s.old {
			d.violate("%s: pool %s met %s before its successor ran: %s", r, s.old, write.Type, write.Name)
		}
	}
}
