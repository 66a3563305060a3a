//go:build chaos

package chaos

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// A request is what a caller asks for, with what its answer would mean.
type request struct {
	what string
	// by is who asks; portal by default.
	by        actor
	notBefore time.Time
	// allows is the kind of GKE operation that it consents to, once.
	allows containerpb.Operation_Type
	// shows must be true of the cluster once the request has succeeded.
	shows func(*containerpb.Cluster) bool
	// refused says that it must be refused, and mayFail has the reasons for which its operation may fail.
	refused bool
	mayFail []string

	op *longrunningpb.Operation
	// A request has these if it was held, or made a successor.
	hold       *hold
	succession *succession
}

func (r *request) String() string { return fmt.Sprintf("%s (%s)", r.what, r.op.GetName()) }

// A driver makes requests for one cluster, and keeps its own account of those that were acknowledged.
type driver struct {
	*world
	name   string
	random *rand.Rand

	// What the driver believes of the spec.
	exists, legacy      bool
	mainPool, extraPool string
	mainSize            int32

	serial      int
	open, ended []*request
	// forgotten is how many of the first requests need have no history: the last release dropped that with the record.
	forgotten int
}

func (w *world) newDriver(name string, random *rand.Rand) *driver {
	return &driver{world: w, name: name, random: random}
}

// run makes random requests until the storm is over.
func (d *driver) run(ctx context.Context) {
	for pause(d.storming, time.Duration(d.random.IntN(25_000))*time.Millisecond) {
		d.act(ctx)
		// Labels are never taken back, so more of them can queue behind anything.
		for d.exists && d.random.IntN(3) == 0 {
			d.addLabel(ctx)
		}
		d.collect(ctx)
	}
}

func (d *driver) act(ctx context.Context) {
	if !d.exists {
		d.create(ctx, nil)
		return
	}
	actions := []func(context.Context){
		d.changeMachines, d.changeMachines, d.changeMachines, d.addOrRemovePool, d.addOrRemovePool, d.addOrRemovePool,
		d.disruptWithoutConsent, d.replace, d.replace, d.delete, d.addLabel, d.addLabel,
	}
	if d.isUpgraded() {
		actions = append(actions, d.holdPool, d.holdPool, d.holdPool, d.holdPool, d.holdPool, d.succeedPool, d.succeedPool)
	}
	actions[d.random.IntN(len(actions))](ctx)
}

func (d *driver) create(ctx context.Context, labels map[string]string) {
	d.exists, d.legacy, d.mainPool, d.extraPool, d.mainSize = true, true, "main", "", 1
	d.update(ctx, &request{what: "create", shows: func(c *containerpb.Cluster) bool { return c != nil }}, 0, &slipwayv1.ClusterSpec{
		Labels:     labels,
		Networking: &slipwayv1.Networking{Dataplane: slipwayv1.Networking_LEGACY},
		NodePools:  []*slipwayv1.NodePool{{Name: d.mainPool, NodeCount: new(d.mainSize)}},
	})
}

func (d *driver) changeMachines(ctx context.Context) {
	name, machine := d.mainPool, []string{"e2-standard-2", "e2-standard-4", "e2-standard-8", "n2-standard-2"}[d.random.IntN(4)]
	d.update(ctx, &request{what: "machine type", allows: containerpb.Operation_UPGRADE_NODES, shows: func(c *containerpb.Cluster) bool {
		return pool(c, name).GetConfig().GetMachineType() == machine
	}}, slipwayv1.Plan_RECREATE_NODES, withPool(&slipwayv1.NodePool{Name: name, MachineType: machine}))
}

func (d *driver) disruptWithoutConsent(ctx context.Context) {
	d.update(ctx, &request{what: "disruption without consent", refused: true, shows: func(*containerpb.Cluster) bool { return false }},
		0, withPool(&slipwayv1.NodePool{Name: d.mainPool, DiskSizeGb: new(int32(333))}))
}

func (d *driver) addOrRemovePool(ctx context.Context) {
	if name := d.extraPool; name != "" {
		d.extraPool = ""
		d.update(ctx, &request{what: "remove a pool", allows: containerpb.Operation_DELETE_NODE_POOL, shows: func(c *containerpb.Cluster) bool {
			return c != nil && pool(c, name) == nil
		}}, slipwayv1.Plan_DELETE_NODE_POOL, nil, "spec.nodePools."+name)
		return
	}
	d.extraPool = d.unique("extra")
	d.addPool(ctx, &request{what: "add a pool"}, d.extraPool)
}

func (d *driver) addPool(ctx context.Context, r *request, name string) (acknowledged bool) {
	r.shows = func(c *containerpb.Cluster) bool { return pool(c, name) != nil }
	return d.update(ctx, r, 0, withPool(&slipwayv1.NodePool{Name: name, NodeCount: new(int32(1))}))
}

// replace moves to Dataplane V2, which takes a new cluster. One that has it gets a label instead.
func (d *driver) replace(ctx context.Context) {
	if !d.legacy {
		d.addLabel(ctx)
		return
	}
	d.legacy = false
	d.update(ctx, &request{what: "replace", allows: containerpb.Operation_DELETE_CLUSTER, shows: func(c *containerpb.Cluster) bool {
		return c.GetNetworkConfig().GetDatapathProvider() == containerpb.DatapathProvider_ADVANCED_DATAPATH
	}}, slipwayv1.Plan_REPLACE_CLUSTER, &slipwayv1.ClusterSpec{Networking: &slipwayv1.Networking{Dataplane: slipwayv1.Networking_V2}})
}

func (d *driver) delete(ctx context.Context) {
	if d.exists = false; !d.isUpgraded() {
		d.forgotten = len(d.ended) + 1
	}
	op, err := d.api.clusters().DeleteCluster(ctx, &slipwayv1.DeleteClusterRequest{Name: d.name, RequestId: d.unique("request")})
	d.note(&request{what: "delete", by: portal, op: op, allows: containerpb.Operation_DELETE_CLUSTER, shows: func(c *containerpb.Cluster) bool { return c == nil }}, err)
}

func (d *driver) addLabel(ctx context.Context) {
	key := d.unique("k")
	d.update(ctx, &request{
		what: "label", shows: func(c *containerpb.Cluster) bool { return c.GetResourceLabels()[key] == "set" },
		mayFail: []string{"NOT_APPLIED", "EARLIER_OPERATION_FAILED"}, // the storm tells GKE to ignore some
	}, 0, &slipwayv1.ClusterSpec{Labels: map[string]string{key: "set"}})
}

// unique returns a name that this driver has not used.
func (d *driver) unique(prefix string) string {
	d.serial++
	return fmt.Sprint(prefix, "-", d.serial)
}

func (d *driver) update(ctx context.Context, r *request, consent slipwayv1.Plan_Impact, spec *slipwayv1.ClusterSpec, mask ...string) (acknowledged bool) {
	update := &slipwayv1.UpdateClusterRequest{
		Cluster:    &slipwayv1.Cluster{Name: d.name, DeletionProtection: new(false), Spec: spec},
		UpdateMask: &fieldmaskpb.FieldMask{Paths: mask}, AllowMissing: r.what == "create", MaxImpact: consent, RequestId: d.unique("request"),
	}
	if !r.notBefore.IsZero() {
		update.NotBefore = timestamppb.New(r.notBefore)
	}
	var err error
	r.by = cmp.Or(r.by, portal)
	r.op, err = d.api.as(r.by).clusters().UpdateCluster(ctx, update)
	d.note(r, err)
	return err == nil
}

func (d *driver) note(r *request, err error) {
	switch {
	case err == nil:
		d.open = append(d.open, r)
	case !r.refused || status.Code(err) != codes.FailedPrecondition:
		d.violate("%s was refused: %v", r.what, err)
	}
}

// collect awaits the open requests.
func (d *driver) collect(ctx context.Context) {
	for len(d.open) > 0 {
		d.await(ctx, d.open[0])
	}
}

// await waits for an open request, and looks in GKE the moment that it succeeds.
func (d *driver) await(ctx context.Context, r *request) {
	ended, err := d.api.await(ctx, r.op)
	if err != nil {
		d.violate("lost: %s never ended: %v", r, err)
	} else if r.op = ended; ended.GetError() == nil && !r.shows(d.sim.Cluster(d.name)) {
		d.violate("false success: %s", r)
	}
	d.open = slices.DeleteFunc(d.open, func(open *request) bool { return open == r })
	d.ended = append(d.ended, r)
}

func (d *driver) violate(format string, args ...any) {
	d.report.violate("%s: %s", d.name, fmt.Sprintf(format, args...))
}

// mainPoolHas reports whether GKE has that many nodes in the main pool.
func (d *driver) mainPoolHas(nodes int32) bool {
	size, err := d.sim.PoolSize(d.name, d.mainPool)
	return err == nil && size == nodes
}

func withPool(p *slipwayv1.NodePool) *slipwayv1.ClusterSpec {
	return &slipwayv1.ClusterSpec{NodePools: []*slipwayv1.NodePool{p}}
}

func pool(c *containerpb.Cluster, name string) *containerpb.NodePool {
	for _, p := range c.GetNodePools() {
		if p.GetName() == name {
			return p
		}
	}
	return nil
}
