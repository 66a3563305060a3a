package settings

import (
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// NetworkPolicy is whether NetworkPolicy objects are enforced: always on Dataplane V2, and else by Calico.
var NetworkPolicy = spec.ClusterField("networking.networkPolicy")

var fqdnPolicy = spec.ClusterField("networking.fqdnNetworkPolicy")

// Enforcement returns the fields that decide whether policies are enforced. A change of either can bring one of the other.
func Enforcement() field.Set { return spec.Paths("", Dataplane, NetworkPolicy) }

var networkPolicySetting = &clusterSetting{
	Title: "network policy", Fields: fields{NetworkPolicy}, Deferred: true,
	Rules: rules{{
		Field: NetworkPolicy, Autopilot: spec.Always(true),
		Note: "On `LEGACY` only: the Calico add-on, then enforcement. Off is the reverse, and the add-on goes once the nodes have been recreated.",
		Default: func(p spec.Part, f *spec.Field) {
			if needsDataplaneV2.Holds(p.Cluster) {
				spec.Put(p.Cluster, f, true)
			}
		},
		Conflicts: func(c spec.Checker) {
			if NetworkPolicy.Off(c.Cluster) && needsDataplaneV2.Holds(c.Cluster) {
				c.With(Dataplane).Refusef("Dataplane V2 always enforces network policy: remove this field, or set %s to LEGACY", Dataplane)
			}
		},
	}},
	Read: func(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		ensure(&s.Networking).NetworkPolicy = new(dataplaneV2(c) || calicoOn(c))
	},
	Derive: func(d *clusterDerivation) {
		// With half of Calico there, false would turn that half off.
		if NetworkPolicy.Off(d.Spec) && (calicoAddon(d.GKE) || calicoEnforces(d.GKE) || migrating(d.GKE)) {
			d.Drop(NetworkPolicy)
		}
	},
	// With Dataplane V2 neither half is sent: GKE refuses the one, and has let the other cancel V2.
	Create: func(c *clusterCreation) {
		if NetworkPolicy.InUse(c.Spec) && needsDataplaneV2.Contradicted(c.Spec) {
			ensure(&c.GKE.AddonsConfig).NetworkPolicyConfig = &containerpb.NetworkPolicyConfig{}
			c.GKE.NetworkPolicy = calico(true)
		}
	},
	AdjustWant: adjustNetworkPolicy,
	// Autopilot has no Calico, so an old one on the legacy dataplane cannot enforce anything.
	OneWay: func(s *clusterSubject) bool { return s.Live.Autopilot() },
	Change: changeCalico,
	Upkeep: removeCalicoAddon,
}

func adjustNetworkPolicy(s *clusterSubject) {
	switch {
	case migrating(s.GKE):
		awaitMigration(s, spec.With(NetworkPolicy, true))
		spec.Clear(s.Got, NetworkPolicy)
	case NetworkPolicy.Off(s.Want) && calicoEnforces(s.GKE):
		s.Got.Networking.NetworkPolicy = new(true) // enforcement without its add-on is neither on nor off
	case willBeV2(s) && NetworkPolicy.Off(s.Got) && (!NetworkPolicy.IsSet(s.Want) || !s.InScope(NetworkPolicy)):
		spec.Clear(s.Got, NetworkPolicy) // the migration brings it, though the request does not name it
	}
}

func calicoAddon(c *containerpb.Cluster) bool {
	config := c.GetAddonsConfig().GetNetworkPolicyConfig()
	return config != nil && !config.GetDisabled()
}

func calicoEnforces(c *containerpb.Cluster) bool { return c.GetNetworkPolicy().GetEnabled() }

func calicoOn(c *containerpb.Cluster) bool { return calicoAddon(c) && calicoEnforces(c) }

func calico(on bool) *containerpb.NetworkPolicy {
	return &containerpb.NetworkPolicy{Enabled: on, Provider: choose(on, containerpb.NetworkPolicy_CALICO, 0)}
}

func setCalicoAddon(e *clusterEdit, on bool) *plan.Draft {
	d := e.Add(&containerpb.ClusterUpdate{DesiredAddonsConfig: withAddon(e.GKE, func(a *containerpb.AddonsConfig) {
		a.NetworkPolicyConfig = &containerpb.NetworkPolicyConfig{Disabled: !on}
	})}).As("addon", choose(on, "Turn on", "Turn off")+" the Calico add-on")
	d.Impact, d.PendingEffect = inPlace, ""
	return d
}

func changeCalico(e *clusterEdit) {
	if needsDataplaneV2.Holds(e.Target) {
		for _, d := range e.Drafts() {
			if d.WorksOn.Covers(Dataplane.Path()) && !calicoEnforces(e.GKE) { // the migration brings enforcement with it, as one from Calico shows already
				d.Changes = append(d.Changes, e.Changes(NetworkPolicy)...)
			}
		}
		return
	}
	on := NetworkPolicy.InUse(e.Target)
	if on && !calicoAddon(e.GKE) {
		setCalicoAddon(e, true)
	}
	if on != calicoEnforces(e.GKE) {
		e.Add(&containerpb.SetNetworkPolicyRequest{NetworkPolicy: calico(on)})
	}
}

// maxNodeWait is how long an operation waits for nodes that GKE is free to recreate.
const maxNodeWait = time.Hour

// removeCalicoAddon tidies up after enforcement. GKE refuses that until every
// node has been recreated without Calico.
func removeCalicoAddon(e *clusterEdit) {
	if !NetworkPolicy.Off(e.Declared) || !e.InScope(NetworkPolicy) || !calicoAddon(e.GKE) || migrating(e.GKE) {
		return
	}
	roll, waiting := plan.Owed(e.Rolls, NetworkPolicy.Path())
	if e.Last != nil {
		roll, waiting = plan.Roll{Since: e.Now}, len(e.GKE.GetNodePools()) > 0
	}
	d := setCalicoAddon(e, false)
	d.Changes, d.WorksOn, d.Tidies = nil, nil, NetworkPolicy.Path()
	if waiting {
		d.WaitsFor, d.WaitsForNodes = "GKE to recreate the nodes without Calico", true
		d.Background = heldBack(e.Target, e.Now) || e.Now.Sub(roll.Since) > maxNodeWait
	}
}

// TrackOutsideCalico returns the rolls after a read, with one for Calico if someone else has turned
// that on: GKE shows it as on long before any node has it. before is what the previous
// read showed, and lastRead its time; for a cluster that is being adopted both are zero.
func TrackOutsideCalico(rolls []plan.Roll, before, after plan.Live, lastRead, now time.Time) []plan.Roll {
	at := NetworkPolicy.Path()
	owed, _ := plan.Owed(rolls, at)
	others := where(rolls, func(r plan.Roll) bool { return r.Field != at })
	switch on := calicoOn(after.Cluster); {
	case !on && owed.Unseen:
		return others
	case !on || calicoOn(before.Cluster) || owed.Field == at && owed.To != "false" || len(after.Pools()) == 0:
		return rolls
	}
	roll := plan.NewRoll(plan.Step{
		Changes:       []*slipwayv1.FieldChange{plan.FieldChange(at, "", "true")},
		PendingEffect: "Calico was turned on from outside Slipway, and enforces nothing on a node until GKE has recreated that",
	}, after, now)
	roll.Unseen, roll.After = true, lastRead
	return append(others, roll)
}

const policyEnforced = "NetworkPolicyEnforced"

func networkPolicyEnforced(c *containerpb.Cluster, rolls []plan.Roll) *slipwayv1.Condition {
	const kind = policyEnforced
	roll, waiting := plan.Owed(rolls, NetworkPolicy.Path())
	switch pools := strings.Join(roll.Pools, ", "); {
	case migrating(c):
		return condition(kind, slipwayv1.Condition_UNKNOWN, "DataplaneMigrating", MigrationUnderWay)
	case dataplaneV2(c):
		return condition(kind, slipwayv1.Condition_TRUE, "DataplaneV2", "Dataplane V2 always enforces network policy")
	case !calicoOn(c):
		return condition(kind, slipwayv1.Condition_FALSE, "Disabled", "network policy is off")
	case roll.Unseen:
		return condition(kind, slipwayv1.Condition_UNKNOWN, "NodesNotSeenRecreated", "Calico is on, but Slipway did not turn it on, and has not seen the nodes of "+
			pools+" recreated since; until they are, they may enforce nothing. The next upgrade of each pool settles it")
	case waiting:
		return condition(kind, slipwayv1.Condition_FALSE, "NodesNotRecreated", "Calico is on, but GKE has yet to recreate the nodes of "+pools)
	default:
		return condition(kind, slipwayv1.Condition_TRUE, "Calico", "Calico enforces network policy")
	}
}

var fqdnPolicySetting = clusterFlag{
	Title: "FQDN network policy", Caution: cannotBeTurnedOff + "; on a Standard cluster, restart the anetd DaemonSet afterwards",
	Rule:   spec.Rule{Field: fqdnPolicy, Needs: needs{needsDataplaneV2}, Note: "Turning it off replaces the cluster."},
	Read:   func(c *containerpb.Cluster) bool { return c.GetNetworkConfig().GetEnableFqdnNetworkPolicy() },
	Create: func(c *containerpb.Cluster, on bool) { ensure(&c.NetworkConfig).EnableFqdnNetworkPolicy = onlyIf(on) },
	Update: func(_ *containerpb.Cluster, on bool) proto.Message {
		return &containerpb.ClusterUpdate{DesiredEnableFqdnNetworkPolicy: &on}
	},
	OneWay: func(s *clusterSubject) bool { return fqdnPolicy.InUse(s.Got) },
}.setting()

var clusterWidePolicySetting = clusterFlag{
	Title: "cluster-wide network policy",
	Rule:  spec.Rule{Field: spec.ClusterField("networking.clusterWideNetworkPolicy"), Needs: needs{needsDataplaneV2}},
	Read: func(c *containerpb.Cluster) bool {
		return c.GetNetworkConfig().GetEnableCiliumClusterwideNetworkPolicy()
	},
	Create: func(c *containerpb.Cluster, on bool) {
		ensure(&c.NetworkConfig).EnableCiliumClusterwideNetworkPolicy = onlyIf(on)
	},
	Update: func(_ *containerpb.Cluster, on bool) proto.Message {
		return &containerpb.ClusterUpdate{DesiredEnableCiliumClusterwideNetworkPolicy: &on}
	},
}.setting()

// onlyIf keeps a false out of a create request, where the field may not be allowed at all.
func onlyIf(on bool) *bool { return choose(on, &on, nil) }
