package explore

import (
	"path"
	"slices"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/slipway/slipway/internal/gkesim"
)

// What other people add to the cluster.
const theirLabel, theirPool = "theirs", "theirs"

var outsideEvents = []event[world]{
	{4, func(w *world, d *dice) { oneOf(d, drifts...)(w, d) }},
	{1, (*world).addTheirLabel},
	{1, func(w *world, _ *dice) {
		w.outside("adds a pool of their own", func(c *pb.Cluster) {
			if len(c.NodePools) > 0 && poolOf(c, theirPool) == nil {
				c.NodePools = append(c.NodePools, &pb.NodePool{
					Name: theirPool, Config: c.NodePools[0].GetConfig(), NodeDrainConfig: c.NodePools[0].GetNodeDrainConfig(), InitialNodeCount: 1,
				})
			}
		})
	}},
	{4, func(w *world, _ *dice) {
		w.outside("begins a freeze of an hour", func(c *pb.Cluster) {
			window := &pb.MaintenanceWindow{Policy: c.GetMaintenancePolicy().GetWindow().GetPolicy()}
			window.MaintenanceExclusions = map[string]*pb.TimeWindow{"sale": {
				StartTime: timestamppb.New(time.Now().Add(-time.Minute)), EndTime: timestamppb.New(time.Now().Add(time.Hour)),
			}}
			c.MaintenancePolicy = &pb.MaintenancePolicy{Window: window}
		})
	}},
	{3, func(w *world, d *dice) {
		status := oneOf(d, pb.Cluster_ERROR, pb.Cluster_RUNNING, pb.Cluster_ERROR, pb.Cluster_RUNNING, pb.Cluster_Status(99))
		if c := w.inGKE(); c != nil && w.hasRun(c, "", w.sim.Operations()) {
			w.outside("makes the cluster's status "+status.String(), func(c *pb.Cluster) { c.Status = status })
		}
	}},
	{1, func(w *world, d *dice) {
		name := oneOf(d, theirPool, "a", "b")
		if c := w.inGKE(); poolOf(c, name).GetStatus() == pb.NodePool_RUNNING {
			w.outside("breaks pool "+name, func(c *pb.Cluster) { poolOf(c, name).Status = pb.NodePool_ERROR })
		}
	}},
	{2, (*world).removeOrSwap},
	{2, func(w *world, d *dice) {
		own := gkesim.OwnOperation{Cluster: name.String(), Pool: oneOf(d, "", "", "a"), Duration: oneOf(d, 10*time.Second, 3*time.Minute)}
		if _, err := w.sim.StartOperation(own); err == nil {
			w.tell("GKE works on the cluster by itself for %v", own.Duration)
			w.surprises++
		}
	}},
	{4, func(w *world, _ *dice) {
		if w.Record != nil {
			w.OtherNodes = max(nodeQuota-w.Record.MaxNodes(), 0)
			w.tell("the team's other clusters take the rest of its quota, %d nodes", w.OtherNodes)
		}
	}},
	{1, func(w *world, _ *dice) { w.OtherNodes = 0; w.tell("the team's other clusters are deleted") }},
	{1, func(w *world, _ *dice) {
		w.NextSlot, w.Corrections = time.Now().Add(30*time.Second), 1000-w.Corrections
		w.tell("the fleet takes the project's slots for 30s, and has begun %d corrections", w.Corrections)
	}},
}

var drifts = []func(*world, *dice){
	func(w *world, _ *dice) {
		w.outside("changes the label env", func(c *pb.Cluster) { setLabel(c, "env", "other") })
	},
	func(w *world, _ *dice) {
		w.outside("changes the machine type of pool a", func(c *pb.Cluster) {
			if p := poolOf(c, "a"); p != nil {
				p.Config.MachineType = "e2-micro"
			}
		})
	},
	func(w *world, d *dice) {
		if size := oneOf[int32](d, 1, 4); w.sim.SetPoolSize(name.String(), "a", size) == nil {
			w.tell("someone resizes pool a to %d", size)
			w.noteOutside("a.size")
			w.quotaVoid = true
		}
	},
	func(w *world, d *dice) {
		name := oneOf(d, "b", "a")
		w.outside("deletes pool "+name, func(c *pb.Cluster) {
			if w.shown(c)["dataplane"] != "migrating" { // the simulator would never end the migration
				c.NodePools = slices.DeleteFunc(c.NodePools, func(p *pb.NodePool) bool { return p.GetName() == name })
			}
		})
	},
	func(w *world, _ *dice) {
		w.outside("removes Slipway's label", func(c *pb.Cluster) {
			if w.shownRunning[c.GetId()] { // until then, the label is all that says whose it is
				delete(c.ResourceLabels, "slipway-uid")
			}
		})
	},
}

func (w *world) inGKE() *pb.Cluster { return w.sim.Cluster(name.String()) }

func poolOf(c *pb.Cluster, name string) *pb.NodePool {
	if i := slices.IndexFunc(c.GetNodePools(), func(p *pb.NodePool) bool { return p.GetName() == name }); i >= 0 {
		return c.GetNodePools()[i]
	}
	return nil
}

func setLabel(c *pb.Cluster, key, value string) {
	if c.ResourceLabels == nil {
		c.ResourceLabels = map[string]string{}
	}
	c.ResourceLabels[key] = value
}

// outside changes the cluster behind Slipway's back.
func (w *world) outside(what string, change func(*pb.Cluster)) {
	before := w.inGKE()
	after := proto.CloneOf(before)
	if before == nil {
		return
	}
	if change(after); proto.Equal(before, after) {
		return
	}
	was := w.shown(before)
	if err := w.sim.PutCluster(name.String(), after); err != nil {
		panic(err)
	}
	w.tell("someone %s", what)
	w.noteOutside(was.differences(w.shown(w.inGKE()))...)
}

func (w *world) addTheirLabel(*dice) {
	w.outside("adds a label of their own", func(c *pb.Cluster) { setLabel(c, theirLabel, "x") })
}

// removeOrSwap deletes the cluster at once, and may put someone else's in its place.
func (w *world) removeOrSwap(d *dice) {
	c := w.inGKE()
	if c == nil {
		return
	}
	w.sim.RemoveCluster(name.String())
	w.noteOutside()
	// Their cluster is a copy of ours, and the simulator would never end a copied creation or migration.
	if w.owedSuccessor = ""; !d.oneIn(3) || c.GetStatus() != pb.Cluster_RUNNING || w.shown(c)["dataplane"] == "migrating" {
		w.tell("someone deletes the cluster")
		return
	}
	c.Id, c.ResourceLabels = c.GetId()+"x", nil
	for _, p := range c.GetNodePools() {
		p.Status = pb.NodePool_RUNNING
	}
	w.foreign[c.GetId()] = true
	if err := w.sim.PutCluster(name.String(), c); err != nil {
		panic(err)
	}
	w.tell("someone deletes the cluster, and creates their own under its name")
}

var faultEvents = []event[world]{
	{7, (*world).spoilReads},
	{7, (*world).spoilWrites},
	{3, func(w *world, d *dice) {
		w.denials = oneOf(d, 2, 1, 3, 4)
		w.tellFault("%d reads will deny that the cluster exists, and so will the lists after them", w.denials)
	}},
	{2, func(w *world, _ *dice) { w.lagging = !w.lagging; w.tell("reads lag: %t", w.lagging) }},
	{2, func(w *world, _ *dice) {
		w.delayNext = true
		w.tellFault("the next write will time out, and land later")
	}},
	{1, func(w *world, d *dice) {
		w.sim.SetStockouts(zoneB, zoneC)
		w.tellFault("the zones run out of machines")
		w.runToWrite()
		if w.run(opTime, never); !d.oneIn(3) {
			w.run(time.Minute, w.idle)
		}
		w.sim.SetStockouts()
		w.tell("the zones have machines again")
		w.surprises++
	}},
	{1, func(w *world, d *dice) {
		w.sim.SetMissingZones(zoneB)
		w.tellFault("lists leave out the region, for up to 30s")
		oneOf(d, (*world).spoilReads, (*world).spoilWrites)(w, d)
		w.run(30*time.Second, w.idle)
		w.sim.SetMissingZones()
	}},
	{4, (*world).crash},
	{3, (*world).freeze},
	{2, (*world).thaw},
}

func (w *world) spoilReads(d *dice) {
	w.addFault(gkesim.Fault{
		Method: oneOf(d, "GetCluster", "GetCluster", "GetCluster", "GetOperation", "ListOperations", "ListClusters", "GetInstanceGroupManager"),
		Effect: gkesim.EffectError, Code: oneOf(d, codes.NotFound, codes.PermissionDenied, codes.Unavailable), Times: oneOf(d, 1, 1, 4, 9),
	})
}

func (w *world) spoilWrites(d *dice) {
	f := gkesim.Fault{Effect: oneOf(d, gkesim.EffectFailOperation, gkesim.EffectIgnore, gkesim.EffectLoseReply, gkesim.EffectError, gkesim.EffectError), Times: 1}
	if f.Effect == gkesim.EffectError {
		f.Code = oneOf(d, codes.InvalidArgument, codes.Unavailable, codes.ResourceExhausted, codes.Internal, codes.NotFound)
	}
	if d.oneIn(4) {
		f.Times = 13
	}
	for _, method := range oneOf(d, poolWrites, clusterWrites, []string{"CreateCluster"}, []string{"DeleteCluster"}) {
		f.Method = method
		if err := w.sim.AddFault(f); err != nil {
			panic(err)
		}
	}
	w.tellFault("fault: %s %s for the next %d of %s and its like", f.Effect, f.Code, f.Times, f.Method)
}

var (
	poolWrites    = []string{"CreateNodePool", "DeleteNodePool", "SetNodePoolSize", "SetNodePoolAutoscaling", "UpdateNodePool"}
	clusterWrites = []string{"SetLabels", "SetNetworkPolicy", "SetMaintenancePolicy", "UpdateCluster"}
)

func (w *world) addFault(f gkesim.Fault) {
	if f.Method == "GetInstanceGroupManager" {
		// Groups are read side by side, so only a fault that names one hits the same every time.
		groups := poolOf(w.inGKE(), "a").GetInstanceGroupUrls()
		if len(groups) == 0 {
			return
		}
		f.Resource = path.Base(groups[0])
	}
	if err := w.sim.AddFault(f); err != nil {
		panic(err)
	}
	w.tellFault("fault: %s for the next %d of %s", f.Code, f.Times, f.Method)
}
