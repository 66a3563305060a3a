package explore

import (
	"strings"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	v1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gkesim"
)

// The facts that are floors, which a newer version meets too.
const controlPlaneFloor, nodeFloor = "controlPlane", "nodes"

func (w *world) upgrade(d *dice) {
	w.edit(d, v1.Plan_RECREATE_NODES, false, func(s *v1.ClusterSpec, d *dice) string {
		s.MinVersion, s.MinNodeVersion = oneOf(d, "1.35", "1.34"), oneOf(d, "1.35", "1.34", "1.34")
		return "spec.minVersion,spec.minNodeVersion"
	})
}

// oldestOfOurs returns the version of the oldest pool that is ours by now.
func (w *world) oldestOfOurs(c *pb.Cluster) string {
	oldest := "none" // which sorts after every version
	for _, p := range c.GetNodePools() {
		if w.Record != nil && p.GetName() != theirPool && wanted(w.Record.Applied)[p.GetName()] == there {
			oldest = min(oldest, p.GetVersion())
		}
	}
	return oldest
}

func (w *world) migrate(d *dice) {
	w.edit(d, v1.Plan_RECREATE_NODES, true, toDataplane(v1.Networking_V2))
	if d.oneIn(3) { // by chance alone, GKE would hardly ever take the one write and not the other
		w.addFault(gkesim.Fault{Method: "UpdateCluster", Effect: oneOf(d, gkesim.EffectError, gkesim.EffectIgnore), Code: codes.InvalidArgument, Times: 1})
	}
}

// noteCalico takes down that a request has turned Calico off on its way to Dataplane V2.
func (w *world) noteCalico(r *request, sent *pb.SetNetworkPolicyRequest, before *pb.Cluster) {
	if sent.GetNetworkPolicy().GetEnabled() || r.wants["dataplane"] != "V2" || r.repeats["dataplane"] && !r.consent.GetAllowPolicyGap() {
		return
	}
	if !r.consent.GetAllowPolicyGap() {
		w.fail("%s turns Calico off, without consent", r.id)
	}
	r.leftUnenforced = before.GetId()
}

// checkPoliciesAreEnforced judges the end of a request that has turned Calico off.
func (k *worker) checkPoliciesAreEnforced(r *request, op *cluster.Operation) {
	live := k.inGKE()
	if r.leftUnenforced == "" || r.leftUnenforced != live.GetId() || !k.sawItAll() || !k.isOurs(live) {
		return
	}
	if shown := k.shown(live); shown["dataplane"] == "LEGACY" && shown["policy"] == "false" && !strings.Contains(op.Error.GetMessage(), "could not be turned back on") {
		k.fail("%s ends with Calico off and no migration, and does not say so", r.id)
	}
}
