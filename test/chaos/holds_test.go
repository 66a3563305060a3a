//go:build chaos

package chaos

import (
	"context"
	"sync"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

// A verdict is what is done with a held request.
type verdict int

const (
	leave verdict = iota
	approve
	reject
	withdraw
)

// A hold is the account of a held request. Each adds a pool of its own, by which GKE's log tells its writes from others.
type hold struct {
	pool    string
	verdict verdict
	// decided is a moment before the verdict was sent.
	decided time.Time
}

// dropped reports whether the request must never be released.
func (h *hold) dropped() bool { return h != nil && (h.verdict == reject || h.verdict == withdraw) }

var holdKinds = []struct {
	what    string
	by      actor
	delay   time.Duration
	verdict verdict
	mayFail []string
}{
	{"held, approved", trainee, 0, approve, nil},
	{"held, approved for later", trainee, 15 * time.Second, approve, nil},
	{"held, rejected", trainee, 0, reject, []string{"REJECTED"}},
	{"held, withdrawn", trainee, 0, withdraw, []string{"CANCELLED"}},
	{"held for later", portal, 10 * time.Second, leave, nil},
	{"held for tomorrow, withdrawn", portal, 24 * time.Hour, withdraw, []string{"CANCELLED"}},
}

// holdPool sends a request that must wait, has another pass it, and then decides it.
func (d *driver) holdPool(ctx context.Context) {
	kind := holdKinds[d.random.IntN(len(holdKinds))]
	r := &request{what: kind.what, by: kind.by, mayFail: kind.mayFail, hold: &hold{pool: d.unique("held"), verdict: kind.verdict}}
	if kind.delay > 0 {
		r.notBefore = time.Now().Add(kind.delay)
	}
	if !d.addPool(ctx, r, r.hold.pool) {
		return
	}
	if r.by == trainee {
		_, err := d.api.as(trainee).clusters().ApproveOperation(ctx, &slipwayv1.ApproveOperationRequest{Name: r.op.GetName()})
		if status.Code(err) != codes.PermissionDenied {
			d.violate("%s: its requester's own approval was not denied: %v", r, err)
		}
	}
	if !d.overtake(ctx) {
		d.violate("%s holds up a resize", r)
	}

	// Each verdict is sent twice at once, as by a double click. That must not release it twice.
	r.hold.decided = time.Now()
	var clicks sync.WaitGroup
	for range 2 {
		clicks.Go(func() {
			if err := d.decide(ctx, r); err != nil {
				d.violate("%s: the verdict was refused: %v", r, err)
			}
		})
	}
	clicks.Wait()
	d.await(ctx, r)
}

// overtake resizes the main pool, and reports whether that ended.
func (d *driver) overtake(ctx context.Context) bool {
	d.mainSize = d.mainSize%3 + 1
	r := &request{what: "resize past a hold", shows: func(*containerpb.Cluster) bool { return d.mainPoolHas(d.mainSize) }}
	if d.update(ctx, r, 0, withPool(&slipwayv1.NodePool{Name: d.mainPool, NodeCount: new(d.mainSize)})) {
		d.await(ctx, r)
	}
	return r.op.GetDone()
}

func (d *driver) decide(ctx context.Context, r *request) (err error) {
	switch name := r.op.GetName(); r.hold.verdict {
	case approve:
		_, err = d.api.as(lead).clusters().ApproveOperation(ctx, &slipwayv1.ApproveOperationRequest{Name: name})
	case reject:
		_, err = d.api.as(lead).clusters().RejectOperation(ctx, &slipwayv1.RejectOperationRequest{Name: name})
	case withdraw:
		_, err = d.api.as(r.by).operations().CancelOperation(ctx, &longrunningpb.CancelOperationRequest{Name: name})
	}
	return err
}

// checkHold compares a held request with the writes to its cluster.
func (d *driver) checkHold(r *request, writes []gkesim.Operation) {
	for _, write := range writes {
		switch {
		case write.Pool != r.hold.pool:
		case r.hold.dropped():
			d.violate("%s was written all the same: %s", r, write.Name)
		case r.hold.verdict == approve && write.Start.Before(r.hold.decided):
			d.violate("%s was written %v before its approval: %s", r, r.hold.decided.Sub(write.Start), write.Name)
		case write.Start.Before(r.notBefore):
			d.violate("%s was written %v before its time: %s", r, r.notBefore.Sub(write.Start), write.Name)
		}
	}
}
