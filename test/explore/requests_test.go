package explore

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	v1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/gkesim"
)

var requestEvents = []event[world]{
	{22, (*world).update},
	{4, (*world).replace},
	{6, (*world).succeed},
	{5, (*world).migrate},
	{3, (*world).upgrade},
	{3, (*world).changeRecord},
	{6, (*world).reconcile},
	{3, (*world).delete},
	{1, (*world).abandon},
	{6, (*world).cancel},
	{2, func(w *world, d *dice) {
		length := oneOf(d, 20*time.Second, time.Hour)
		w.ask(fmt.Sprint("pause for ", length), &changev1.Change{Verb: changev1.Change_PAUSE, Duration: durationpb.New(length)})
	}},
	{2, func(w *world, _ *dice) { w.ask("resume", &changev1.Change{Verb: changev1.Change_RESUME}) }},
	{3, func(w *world, _ *dice) { w.tell("someone refreshes"); w.Wake() }},
}

const (
	zoneB, zoneC = "europe-west1-b", "europe-west1-c"
	// closedWindow opens three hours after a history begins.
	closedWindow = "15:00"
)

// begin gives most histories a running cluster to start from.
func (w *world) begin(d *dice) {
	if w.create(d); !d.oneIn(6) {
		w.run(time.Minute, w.idle)
	}
	if w.inGKE() != nil && d.oneIn(2) {
		w.addTheirLabel(d)
	}
}

// create asks for a cluster, or adopts the one that is there.
func (w *world) create(d *dice) {
	if w.inGKE() != nil && !d.oneIn(4) {
		w.ask("adopt", &changev1.Change{Verb: changev1.Change_ADOPT, Patch: &v1.Cluster{Team: team, DriftPolicy: v1.Cluster_CORRECT}})
		return
	}
	protected, closed, calico := d.oneIn(3), d.oneIn(2), d.oneIn(3)
	s := &v1.ClusterSpec{
		NodeLocations: []string{zoneB}, Labels: map[string]string{"env": "dev"},
		Networking: &v1.Networking{Dataplane: v1.Networking_LEGACY},
		NodePools:  []*v1.NodePool{{Name: "a", MachineType: "e2-small", NodeCount: new(oneOf[int32](d, 2, 9))}},
	}
	if closed {
		s.Maintenance = &v1.Maintenance{DailyStartTime: closedWindow}
	}
	if calico {
		s.Networking.NetworkPolicy = new(true)
	}
	if d.oneIn(4) {
		s.MinVersion = "1.33"
	}
	w.ask(fmt.Sprintf("create, protected=%t: %s", protected, wanted(s)),
		&changev1.Change{Verb: changev1.Change_CREATE, Patch: &v1.Cluster{Team: team, DeletionProtection: &protected, Spec: s}})
}

// An edit changes a spec, and returns the path of a mask for that.
type edit func(*v1.ClusterSpec, *dice) string

var edits = []edit{
	func(s *v1.ClusterSpec, d *dice) string {
		if s.Labels == nil {
			s.Labels = map[string]string{}
		}
		s.Labels["env"] = oneOf(d, "prod", "dev")
		return "spec.labels.env"
	},
	poolEdit("machineType", func(p *v1.NodePool, d *dice) { p.MachineType = oneOf(d, "e2-medium", "e2-small") }),
	poolEdit("machineType", func(p *v1.NodePool, d *dice) { p.MachineType = oneOf(d, "e2-medium", "e2-small") }),
	poolEdit("nodeCount", func(p *v1.NodePool, d *dice) { p.NodeCount = new(oneOf[int32](d, 1, 3, 9)) }),
	poolEdit("nodeCount", func(p *v1.NodePool, d *dice) { p.NodeCount = oneOf(d, nil, nil, new(int32(5))) }),
	poolEdit("autoscaling", func(p *v1.NodePool, d *dice) {
		p.Autoscaling = oneOf(d, &v1.PoolAutoscaling{MinNodes: new(int32(1)), MaxNodes: new(int32(4))}, &v1.PoolAutoscaling{Enabled: new(false)})
	}),
	func(s *v1.ClusterSpec, d *dice) string {
		pool := oneOf(d, "b", "a")
		s.NodePools = slices.DeleteFunc(s.NodePools, func(p *v1.NodePool) bool { return p.GetName() == pool })
		return "spec.nodePools." + pool
	},
	func(s *v1.ClusterSpec, d *dice) string {
		s.NodeLocations = oneOf(d, []string{zoneB, zoneC}, []string{zoneB})
		return "spec.nodeLocations"
	},
	func(s *v1.ClusterSpec, d *dice) string {
		networking(s).NetworkPolicy = new(d.oneIn(2))
		return "spec.networking.networkPolicy"
	},
	func(s *v1.ClusterSpec, d *dice) string {
		s.Addons = &v1.Addons{DnsCache: new(d.oneIn(2))}
		return "spec.addons.dnsCache"
	},
	func(s *v1.ClusterSpec, d *dice) string {
		s.Maintenance = oneOf(d, &v1.Maintenance{Anytime: new(true)}, &v1.Maintenance{DailyStartTime: closedWindow})
		return "spec.maintenance"
	},
}

func networking(s *v1.ClusterSpec) *v1.Networking {
	if s.Networking == nil {
		s.Networking = &v1.Networking{}
	}
	return s.Networking
}

// poolEdit changes a field of a pool, which that adds to the spec if need be.
func poolEdit(field string, change func(*v1.NodePool, *dice)) edit {
	return func(s *v1.ClusterSpec, d *dice) string {
		pool := oneOf(d, "a", "a", "a", "b", "b", theirPool)
		i := slices.IndexFunc(s.NodePools, func(p *v1.NodePool) bool { return p.GetName() == pool })
		if i < 0 {
			i, s.NodePools = len(s.NodePools), append(s.NodePools, &v1.NodePool{Name: pool})
		}
		change(s.NodePools[i], d)
		return "spec.nodePools." + pool + "." + field
	}
}

func (w *world) update(d *dice) {
	chosen := []edit{oneOf(d, edits...)}
	if d.oneIn(2) {
		chosen = append([]edit{oneOf(d, edits[0], edits[0], edits[3], edits[6])}, chosen...)
	}
	w.edit(d, oneOf(d, v1.Plan_DELETE_NODE_POOL, v1.Plan_RECREATE_NODES, v1.Plan_DELETE_NODE_POOL, v1.Plan_IN_PLACE), false, chosen...)
}

func toDataplane(to v1.Networking_Dataplane) edit {
	return func(s *v1.ClusterSpec, _ *dice) string {
		networking(s).Dataplane, s.Networking.NetworkPolicy = to, nil
		return "spec.networking.dataplane,spec.networking.networkPolicy"
	}
}

func (w *world) replace(d *dice) {
	to := v1.Networking_V2
	if w.Record != nil && w.Record.Resource.GetSpec().GetNetworking().GetDataplane() == to {
		to = v1.Networking_LEGACY
	}
	w.edit(d, v1.Plan_REPLACE_CLUSTER, false, toDataplane(to))
	if d.oneIn(10) { // by chance alone, hardly any history would get past a failed replacement
		w.addFault(gkesim.Fault{Method: "CreateCluster", Effect: gkesim.EffectFailOperation, Times: 1})
	}
}

// edit sends the edits as a patch, or as a whole spec as `slipway apply` does.
func (w *world) edit(d *dice, maxImpact v1.Plan_Impact, allowPreview bool, chosen ...edit) {
	if w.Record == nil {
		w.create(d)
		return
	}
	change := &changev1.Change{Verb: changev1.Change_UPDATE, Patch: &v1.Cluster{Spec: &v1.ClusterSpec{}}}
	change.Consent = &changev1.Consent{MaxImpact: maxImpact, AllowPreview: allowPreview, IgnoreFreeze: d.oneIn(8)}
	change.Consent.AllowPolicyGap = allowPreview && !d.oneIn(5)
	whole := d.oneIn(4)
	if whole {
		change.Patch.Spec = proto.CloneOf(w.Record.Resource.GetSpec())
	}
	for _, e := range chosen {
		change.Mask = append(change.Mask, strings.Split(e(change.Patch.Spec, d), ",")...)
	}
	what := "update " + strings.Join(change.Mask, " and ")
	if whole {
		what, change.Verb, change.Mask = "apply the whole spec", changev1.Change_APPLY, []string{"*"}
	}
	if d.oneIn(8) {
		plan := proto.CloneOf(change)
		plan.Verb = changev1.Change_PLAN
		reviewed, _ := w.Decide(w.ctx, plan)
		what, change.Consent.PlanDigest = "plan, and "+what, reviewed.Plan.GetDigest()
	}
	w.ask(fmt.Sprintf("%s, up to %s: %s", what, describeConsent(change.Consent), wanted(change.Patch.Spec)), change)
}

func describeConsent(c *changev1.Consent) string {
	text := c.GetMaxImpact().String()
	if c.GetAllowPreview() {
		text += " with the Preview"
	}
	if c.GetAllowPolicyGap() {
		text += " and a policy gap"
	}
	if c.GetIgnoreFreeze() {
		text += " even in a freeze"
	}
	return text
}

func (w *world) changeRecord(d *dice) {
	change := &changev1.Change{Verb: changev1.Change_UPDATE}
	var what string
	switch d.roll(5) {
	case 0, 1:
		what, change.Patch = "turn protection off", &v1.Cluster{DeletionProtection: new(false)}
	case 2:
		what, change.Patch = "turn protection on", &v1.Cluster{DeletionProtection: new(true)}
	case 3:
		policy := oneOf(d, v1.Cluster_ENFORCE, v1.Cluster_REPORT, v1.Cluster_CORRECT)
		what, change.Patch = "set the drift policy to "+policy.String(), &v1.Cluster{DriftPolicy: policy}
	default:
		what, change.Patch = "set a ttl of 10m", &v1.Cluster{DeletionProtection: new(false), Ttl: durationpb.New(10 * time.Minute)}
	}
	w.ask(what, change)
}

func (w *world) reconcile(d *dice) {
	consent := &changev1.Consent{MaxImpact: oneOf(d, v1.Plan_IN_PLACE, v1.Plan_IN_PLACE, v1.Plan_DELETE_NODE_POOL, v1.Plan_REPLACE_CLUSTER)}
	// After a failed replacement, someone may give up instead.
	if r := w.Record; r != nil && r.Phase == cluster.Rebuilding && len(r.Queue) == 0 && d.oneIn(2) {
		w.abandon(d)
		return
	}
	w.ask("reconcile, up to "+describeConsent(consent), &changev1.Change{Verb: changev1.Change_RECONCILE, Consent: consent})
}

func (w *world) delete(*dice) { w.ask("delete", &changev1.Change{Verb: changev1.Change_DELETE}) }

func (w *world) abandon(*dice) { w.ask("abandon", &changev1.Change{Verb: changev1.Change_ABANDON}) }

func (w *world) cancel(d *dice) {
	if w.Record != nil && len(w.Record.Queue) > 0 {
		op := oneOf(d, w.Record.Queue...)
		w.ask("cancel "+w.requestOf(op).id, &changev1.Change{Verb: changev1.Change_CANCEL, OperationId: op.ID})
	}
}

// ask submits a change, as it comes back from being stored, and tells the checker.
func (w *world) ask(what string, change *changev1.Change) {
	if w.timing != nil && change.GetVerb() != changev1.Change_ADOPT {
		change.NotBefore, change.InWindow = w.timing.GetNotBefore(), w.timing.GetInWindow()
		what = "for later, " + what
	}
	encoded, err := proto.Marshal(change)
	if change = (&changev1.Change{}); err != nil || proto.Unmarshal(encoded, change) != nil {
		panic("a change cannot be stored")
	}
	var before *cluster.Record
	if before = w.Record; before == nil && change.GetVerb() != changev1.Change_CREATE && change.GetVerb() != changev1.Change_ADOPT {
		return
	}
	switch decision, err := w.Submit(w.ctx, change); {
	case err != nil:
		w.tell("%s; refused %s", what, fault.ReasonOf(err))
	case decision.HoldStep == admission.HoldBegins:
		w.tell("%s; held as %s, for %s", what, decision.Operation.ID, decision.Operation.Metadata.GetWaitingFor())
		w.noteHold(change, before, decision)
	case decision.Operation != nil:
		w.tell("%s; accepted as %s", what, decision.Operation.ID)
		w.noteRequest(change, before, decision)
	default:
		w.tell("%s", what)
		w.noteControl(change)
	}
}
