//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

// A caller tries replica after replica until one gives a definite answer.
type caller []*grpc.ClientConn

func newCaller(t *testing.T, f *fleet) (c caller) {
	t.Helper()
	reconnect := backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.5, MaxDelay: time.Second}
	for _, addr := range f.grpcAddrs {
		conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect}))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		c = append(c, conn)
	}
	return c
}

func (c caller) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) error {
	for {
		try, cancel := context.WithTimeout(ctx, 4*time.Second)
		err := c[rand.N(len(c))].Invoke(try, method, request, reply)
		cancel()
		// A replica that is shutting down cancels its calls.
		if code := status.Code(err); (code != codes.Unavailable && code != codes.DeadlineExceeded && code != codes.Canceled) || !pause(ctx, 200*time.Millisecond) {
			return err
		}
	}
}

func (c caller) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return c[0].NewStream(ctx, desc, method, options...)
}

// await returns an operation once it has ended.
func (c caller) await(ctx context.Context, op *longrunningpb.Operation) (_ *longrunningpb.Operation, err error) {
	for err == nil && !op.GetDone() {
		op, err = longrunningpb.NewOperationsClient(c).WaitOperation(ctx, &longrunningpb.WaitOperationRequest{Name: op.GetName(), Timeout: durationpb.New(2 * time.Second)})
	}
	return op, err
}

// A request is one that was acknowledged, with what its success would mean.
type request struct {
	what string
	op   *longrunningpb.Operation
	// allows is the kind of GKE operation that it consented to, once.
	allows containerpb.Operation_Type
	// holds must be true of the cluster once it has succeeded.
	holds func(*containerpb.Cluster) bool
}

// A driver makes random requests for one cluster, and keeps its own account of them.
type driver struct {
	api    caller
	sim    *gkesim.Sim
	name   string
	random *rand.Rand

	sent int
	// What the driver believes of the spec.
	exists, legacy bool
	extraPool      string
	open, ended    []request
	violations     []string
}

func (d *driver) run(ctx context.Context, until time.Time) {
	for pause(ctx, time.Duration(d.random.IntN(25_000))*time.Millisecond) && time.Now().Before(until) {
		d.act(ctx)
		// Labels are never taken back, so more of them can queue behind anything.
		for d.exists && d.random.IntN(3) == 0 {
			d.addLabel(ctx)
		}
		d.collect(ctx)
	}
}

func (d *driver) act(ctx context.Context) {
	client := slipwayv1.NewClusterServiceClient(d.api)
	switch choice := d.random.IntN(12); {
	case !d.exists:
		d.exists, d.legacy, d.extraPool = true, true, ""
		d.update(ctx, request{what: "create", holds: func(c *containerpb.Cluster) bool { return c != nil }}, 0, &slipwayv1.ClusterSpec{
			Networking: &slipwayv1.Networking{Dataplane: slipwayv1.Networking_LEGACY},
			NodePools:  []*slipwayv1.NodePool{{Name: "main", NodeCount: new(int32(1))}},
		})
	case choice < 3:
		machine := []string{"e2-standard-2", "e2-standard-4", "e2-standard-8", "n2-standard-2"}[d.random.IntN(4)]
		d.update(ctx, request{what: "machine type", allows: containerpb.Operation_UPGRADE_NODES, holds: func(c *containerpb.Cluster) bool {
			return pool(c, "main").GetConfig().GetMachineType() == machine
		}}, slipwayv1.Plan_RECREATE_NODES, &slipwayv1.ClusterSpec{NodePools: []*slipwayv1.NodePool{{Name: "main", MachineType: machine}}})
	case choice < 4:
		d.update(ctx, request{what: "disruption without consent", holds: func(*containerpb.Cluster) bool { return false }},
			0, &slipwayv1.ClusterSpec{NodePools: []*slipwayv1.NodePool{{Name: "main", DiskSizeGb: new(int32(333))}}})
	case choice < 7 && d.extraPool == "":
		name := fmt.Sprint("extra", d.sent)
		d.extraPool = name
		d.update(ctx, request{what: "add a pool", holds: func(c *containerpb.Cluster) bool { return pool(c, name) != nil }},
			0, &slipwayv1.ClusterSpec{NodePools: []*slipwayv1.NodePool{{Name: name, NodeCount: new(int32(1))}}})
	case choice < 7:
		name := d.extraPool
		d.extraPool = ""
		d.update(ctx, request{what: "remove a pool", allows: containerpb.Operation_DELETE_NODE_POOL, holds: func(c *containerpb.Cluster) bool {
			return c != nil && pool(c, name) == nil
		}}, slipwayv1.Plan_DELETE_NODE_POOL, nil, "spec.nodePools."+name)
	case choice < 9 && d.legacy:
		d.legacy = false
		d.update(ctx, request{what: "replace", allows: containerpb.Operation_DELETE_CLUSTER, holds: func(c *containerpb.Cluster) bool {
			return c.GetNetworkConfig().GetDatapathProvider() == containerpb.DatapathProvider_ADVANCED_DATAPATH
		}}, slipwayv1.Plan_REPLACE_CLUSTER, &slipwayv1.ClusterSpec{Networking: &slipwayv1.Networking{Dataplane: slipwayv1.Networking_V2}})
	case choice < 10:
		d.exists = false
		op, err := client.DeleteCluster(ctx, &slipwayv1.DeleteClusterRequest{Name: d.name, RequestId: d.requestID()})
		d.note(request{what: "delete", op: op, allows: containerpb.Operation_DELETE_CLUSTER, holds: func(c *containerpb.Cluster) bool { return c == nil }}, err)
	default:
		d.addLabel(ctx)
	}
}

func (d *driver) addLabel(ctx context.Context) {
	key := fmt.Sprint("k", d.sent)
	d.update(ctx, request{what: "label", holds: func(c *containerpb.Cluster) bool { return c.GetResourceLabels()[key] == "set" }},
		0, &slipwayv1.ClusterSpec{Labels: map[string]string{key: "set"}})
}

func (d *driver) requestID() string {
	d.sent++
	return fmt.Sprint("request-", d.sent)
}

func (d *driver) update(ctx context.Context, r request, consent slipwayv1.Plan_Impact, spec *slipwayv1.ClusterSpec, mask ...string) {
	var err error
	r.op, err = slipwayv1.NewClusterServiceClient(d.api).UpdateCluster(ctx, &slipwayv1.UpdateClusterRequest{
		Cluster:    &slipwayv1.Cluster{Name: d.name, DeletionProtection: new(false), Spec: spec},
		UpdateMask: &fieldmaskpb.FieldMask{Paths: mask}, AllowMissing: r.what == "create", MaxImpact: consent, RequestId: d.requestID(),
	})
	d.note(r, err)
}

func (d *driver) note(r request, err error) {
	switch {
	case err == nil:
		d.open = append(d.open, r)
	case r.what != "disruption without consent" || status.Code(err) != codes.FailedPrecondition:
		d.violate("%s was refused: %v", r.what, err)
	}
}

// collect awaits the open requests, and looks in GKE the moment that one succeeds.
func (d *driver) collect(ctx context.Context) {
	for _, r := range d.open {
		ended, err := d.api.await(ctx, r.op)
		if err != nil {
			d.violate("lost: %s (%s) never ended: %v", r.what, r.op.GetName(), err)
		} else if r.op = ended; ended.GetError() == nil && !r.holds(d.sim.Cluster(d.name)) {
			d.violate("false success: %s (%s)", r.what, r.op.GetName())
		}
		d.ended = append(d.ended, r)
	}
	d.open = nil
}

func (d *driver) violate(format string, args ...any) {
	d.violations = append(d.violations, d.name+": "+fmt.Sprintf(format, args...))
}

func pool(c *containerpb.Cluster, name string) *containerpb.NodePool {
	for _, p := range c.GetNodePools() {
		if p.GetName() == name {
			return p
		}
	}
	return nil
}
