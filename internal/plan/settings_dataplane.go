package plan

import (
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

var dataplaneSettings = []clusterSetting{
	{
		traits: traits{
			title: "network policy", deferred: true,
			note: "On `LEGACY` only: the Calico add-on, then enforcement. Off is the reverse, and the add-on goes once the nodes have been recreated.",
		},
		fields: []string{"networking.networkPolicy"},
		enums:  oneEnum(datapath),
		read: func(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
			ensure(&s.Networking).NetworkPolicy = new(dataplaneV2(c) || calicoAddon(c) && c.GetNetworkPolicy().GetEnabled())
		},
		// With Dataplane V2 neither half is sent: GKE refuses the one, and has let the other cancel V2.
		create: func(_ spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
			if n := s.GetNetworking(); n.GetDataplane() == slipwayv1.Networking_LEGACY && n.GetNetworkPolicy() {
				ensure(&c.AddonsConfig).NetworkPolicyConfig = &containerpb.NetworkPolicyConfig{}
				c.NetworkPolicy = calico(true)
			}
		},
		adjustWant: func(s *clusterSubject) {
			// Enforcement without its add-on is neither on nor off.
			if n := s.want.GetNetworking(); n != nil && n.NetworkPolicy != nil && !n.GetNetworkPolicy() && s.gke.GetNetworkPolicy().GetEnabled() {
				s.got.Networking.NetworkPolicy = new(true)
			}
		},
		change: changeCalico,
		upkeep: removeCalicoAddon,
	},
	{
		traits: traits{
			title: "Dataplane V2", deferred: true,
			caution: "GKE's migration to Dataplane V2 is a Preview, and cannot be undone once it has finished; NetworkPolicy objects that exist start being enforced",
			note:    "Only `LEGACY` to `V2`, with `allowPreview`: see [below](#moving-to-dataplane-v2). Any other change replaces the cluster.",
		},
		fields: []string{"networking.dataplane"},
		enums:  oneEnum(datapath),
		read: func(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
			ensure(&s.Networking).Dataplane = choose(dataplaneV2(c), slipwayv1.Networking_V2, slipwayv1.Networking_LEGACY)
		},
		create: func(_ spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
			ensure(&c.NetworkConfig).DatapathProvider = choose(s.GetNetworking().GetDataplane() == slipwayv1.Networking_V2,
				containerpb.DatapathProvider_ADVANCED_DATAPATH, containerpb.DatapathProvider_LEGACY_DATAPATH)
		},
		oneWay: func(s *clusterSubject) bool {
			return dataplaneV2(s.gke) || !s.AllowPreview || len(migrationLacks(s.gke)) > 0
		},
		change: func(e *clusterEdit) {
			d := e.add(&containerpb.ClusterUpdate{DesiredDatapathProvider: containerpb.DatapathProvider_ADVANCED_DATAPATH})
			d.Description, d.after = "Migrate to Dataplane V2", lockedByMigration
			d.Changes = append(d.Changes, changesOf(where(e.planner.differences, func(d difference) bool { return d.field == networkPolicyPath }))...)
		},
	},
	clusterFlag{
		traits: traits{
			title: "FQDN network policy", note: "Turning it off replaces the cluster.",
			caution: cannotBeTurnedOff + "; on a Standard cluster, restart the anetd DaemonSet afterwards",
		},
		field:  "networking.fqdnNetworkPolicy",
		read:   func(c *containerpb.Cluster) bool { return c.GetNetworkConfig().GetEnableFqdnNetworkPolicy() },
		create: func(c *containerpb.Cluster, on bool) { ensure(&c.NetworkConfig).EnableFqdnNetworkPolicy = onlyIf(on) },
		update: func(_ *containerpb.Cluster, on bool) proto.Message {
			return &containerpb.ClusterUpdate{DesiredEnableFqdnNetworkPolicy: &on}
		},
		oneWay: func(s *clusterSubject) bool { return s.got.GetNetworking().GetFqdnNetworkPolicy() },
	}.setting(),
	clusterFlag{
		traits: traits{title: "cluster-wide network policy"},
		field:  "networking.clusterWideNetworkPolicy",
		read: func(c *containerpb.Cluster) bool {
			return c.GetNetworkConfig().GetEnableCiliumClusterwideNetworkPolicy()
		},
		create: func(c *containerpb.Cluster, on bool) {
			ensure(&c.NetworkConfig).EnableCiliumClusterwideNetworkPolicy = onlyIf(on)
		},
		update: func(_ *containerpb.Cluster, on bool) proto.Message {
			return &containerpb.ClusterUpdate{DesiredEnableCiliumClusterwideNetworkPolicy: &on}
		},
	}.setting(),
}

// onlyIf keeps a false out of a create request, where the field may not be allowed at all.
func onlyIf(on bool) *bool { return choose(on, &on, nil) }

func datapath(c *containerpb.Cluster) containerpb.DatapathProvider {
	return c.GetNetworkConfig().GetDatapathProvider()
}

func dataplaneV2(c *containerpb.Cluster) bool {
	return datapath(c) == containerpb.DatapathProvider_ADVANCED_DATAPATH
}

// migrating relies on GKE's values for a migration being the ones that our client lacks.
func migrating(c *containerpb.Cluster) bool {
	_, known := containerpb.DatapathProvider_name[int32(datapath(c))]
	return !known
}

func calicoAddon(c *containerpb.Cluster) bool {
	config := c.GetAddonsConfig().GetNetworkPolicyConfig()
	return config != nil && !config.GetDisabled()
}

func calico(on bool) *containerpb.NetworkPolicy {
	return &containerpb.NetworkPolicy{Enabled: on, Provider: choose(on, containerpb.NetworkPolicy_CALICO, 0)}
}

func setCalicoAddon(e *clusterEdit, on bool) *draft {
	d := e.add(&containerpb.ClusterUpdate{DesiredAddonsConfig: withAddon(e.gke, func(a *containerpb.AddonsConfig) {
		a.NetworkPolicyConfig = &containerpb.NetworkPolicyConfig{Disabled: !on}
	})}).as("addon", choose(on, "Turn on", "Turn off")+" the Calico add-on")
	d.Impact, d.PendingEffect = inPlace, ""
	return d
}

func changeCalico(e *clusterEdit) {
	if e.target.GetNetworking().GetDataplane() == slipwayv1.Networking_V2 {
		return // the migration brings enforcement with it
	}
	on := e.target.GetNetworking().GetNetworkPolicy()
	if on && !calicoAddon(e.gke) {
		setCalicoAddon(e, true)
	}
	if on != e.gke.GetNetworkPolicy().GetEnabled() {
		e.add(&containerpb.SetNetworkPolicyRequest{NetworkPolicy: calico(on)})
	}
}

// maxNodeWait is how long an operation waits for nodes that GKE is free to recreate.
const maxNodeWait = time.Hour

// removeCalicoAddon tidies up after enforcement. GKE refuses that until every
// node has been recreated without Calico.
func removeCalicoAddon(e *clusterEdit) {
	n := e.declared.GetNetworking()
	if n == nil || n.NetworkPolicy == nil || n.GetNetworkPolicy() || !e.Scope.Overlaps(networkPolicyPath) || !calicoAddon(e.gke) {
		return
	}
	roll, waiting := owed(e.Rolls, networkPolicyPath)
	if e.last != nil {
		roll, waiting = Roll{Since: e.Now}, len(e.gke.GetNodePools()) > 0
	}
	d := setCalicoAddon(e, false)
	d.Changes, d.fields, d.Tidies = nil, nil, networkPolicyPath
	if waiting {
		d.WaitsFor, d.WaitsForNodes = "GKE to recreate the nodes without Calico", true
		d.Background = e.heldBack() || e.Now.Sub(roll.Since) > maxNodeWait
	}
}

// MigrationUnderWay says what the fields in Plan.Migrating wait for.
const MigrationUnderWay = "GKE is migrating the cluster's dataplane, and recreates every node in the maintenance window"

// lockedByMigration lists what GKE will not change while it migrates.
var lockedByMigration = field.Set{"spec.networking.intranodeVisibility", "spec.addons.dnsCache", dnsPath}

// respectMigration holds back the steps that must wait for a migration to end.
func (p *planner) respectMigration() {
	onlyOnV2 := spec.NeedDataplaneV2()
	for _, d := range p.drafts {
		needsV2 := slices.ContainsFunc(d.fields, onlyOnV2.Covers)
		if needsV2 {
			d.after = append(d.after, dataplanePath)
		}
		if migrating(p.Live.Cluster) && (needsV2 || slices.ContainsFunc(d.fields, lockedByMigration.Covers)) {
			d.WaitsFor, d.WaitsForNodes = "GKE to finish migrating the dataplane", true
		}
	}
}

// migrationLacks returns what keeps a legacy cluster from migrating in place.
func migrationLacks(c *containerpb.Cluster) (lacks []string) {
	const controlPlane, nodes = "1.35.3-gke.1155000", "1.35.1-gke.1516000"
	if !vpcNative(c) {
		lacks = append(lacks, "to be VPC-native, which only a new cluster can be")
	}
	if !floorMet(controlPlane, c.GetCurrentMasterVersion()) {
		lacks = append(lacks, "a control plane at "+controlPlane+" or later")
	}
	for _, g := range visiblePools(c) {
		if !floorMet(nodes, g.GetVersion()) {
			lacks = append(lacks, "pool "+g.GetName()+" at "+nodes+" or later")
		}
	}
	if c.GetNetworkPolicy().GetEnabled() {
		lacks = append(lacks, "Calico turned off by an earlier request (networkPolicy: false)")
	}
	return lacks
}

func (p *planner) migrationAdvice() string {
	advice := "migrate in place, a GKE Preview, with allowPreview=true and maxImpact=RECREATE_NODES"
	if lacks := migrationLacks(p.Live.Cluster); len(lacks) > 0 {
		return advice + " (this cluster first needs " + strings.Join(lacks, ", and ") + ")"
	}
	return advice + " (this cluster is eligible)"
}
