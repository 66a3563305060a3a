package settings

import (
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// Dataplane is what carries the cluster's pod traffic.
var Dataplane = spec.ClusterField("networking.dataplane")

var needsDataplaneV2 = spec.Need{State: spec.With(Dataplane, slipwayv1.Networking_V2), Name: "Dataplane V2"}

// MigrationUnderWay says what the fields in a plan's Migrating wait for.
const MigrationUnderWay = "GKE is migrating the cluster's dataplane, and recreates every node in the maintenance window"

var dataplaneSetting = &clusterSetting{
	Title: "Dataplane V2", Fields: fields{Dataplane}, Deferred: true, After: lockedByMigration,
	Caution: "GKE's migration to Dataplane V2 is a Preview, and cannot be undone once it has finished; NetworkPolicy objects that exist start being enforced",
	Rules: rules{{
		Field: Dataplane, Default: spec.Const(slipwayv1.Networking_V2), Autopilot: spec.Always(slipwayv1.Networking_V2),
		Note: "Only `LEGACY` to `V2`, with `allowPreview`: see [below](#moving-to-dataplane-v2). Any other change replaces the cluster.",
		Conflicts: func(c spec.Checker) {
			if needsDataplaneV2.Holds(c.Cluster) {
				c.Require(needsVPCNative.Doubted())
			}
		},
	}},
	// A cluster that is migrating reads as LEGACY until it has finished.
	Read: func(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		ensure(&s.Networking).Dataplane = choose(dataplaneV2(c), slipwayv1.Networking_V2, slipwayv1.Networking_LEGACY)
	},
	Derive: func(d *clusterDerivation) {
		if migrating(d.GKE) {
			d.Drop(Dataplane)
		}
	},
	Create: func(c *clusterCreation) {
		ensure(&c.GKE.NetworkConfig).DatapathProvider = choose(needsDataplaneV2.Holds(c.Spec),
			containerpb.DatapathProvider_ADVANCED_DATAPATH, containerpb.DatapathProvider_LEGACY_DATAPATH)
	},
	AdjustWant: func(s *clusterSubject) {
		if migrating(s.GKE) {
			awaitMigration(s, needsDataplaneV2.State)
			s.Got.Networking.Dataplane = slipwayv1.Networking_V2 // other changes must fit what it is becoming
		}
	},
	OneWay: func(s *clusterSubject) bool {
		return !canEverMigrate(s) || !s.AllowPreview || s.MayReplace && len(migrationLacks(s)) > 0
	},
	Advice: migrationAdvice,
	Change: migrate,
	Review: respectMigration,
}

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

const dataplaneSettled = "DataplaneSettled"

func dataplaneMigrating(message string) *slipwayv1.Condition {
	return condition(dataplaneSettled, slipwayv1.Condition_FALSE, "Migrating", message)
}

// awaitMigration deals with a field that the migration under way will bring to a state.
func awaitMigration(s *clusterSubject, outcome spec.State) {
	switch f := outcome.Field; {
	case !f.IsSet(s.Want) || !s.InScope(f):
	case outcome.Holds(s.Want):
		s.AwaitMigration(f.Path())
	default:
		s.Refusef(fault.WrongState, f.Path(), "GKE is migrating the cluster to Dataplane V2, which cannot be stopped: ask for V2, or wait until it has ended")
	}
	s.Forget(outcome.Field)
}

// willBeV2 reports whether the cluster has Dataplane V2 once the plan is done.
func willBeV2(s *clusterSubject) bool {
	if Dataplane.IsSet(s.Want) && s.InScope(Dataplane) {
		return needsDataplaneV2.Holds(s.Want)
	}
	return needsDataplaneV2.Holds(s.Got)
}

// canEverMigrate is false on Autopilot, where GKE alone chooses the dataplane.
func canEverMigrate(s *clusterSubject) bool { return !dataplaneV2(s.GKE) && !s.Live.Autopilot() }

func migrate(e *clusterEdit) {
	if lacks := migrationLacks(e.Subject); len(lacks) > 0 {
		e.Refusef(fault.WrongState, Dataplane.Path(), "the cluster cannot migrate to Dataplane V2 yet: it first needs %s", strings.Join(lacks, ", and "))
	}
	opensGap := e.AllowPolicyGap && calicoEnforces(e.GKE)
	if opensGap {
		turnCalicoOffFirst(e)
	}
	d := e.Add(&containerpb.ClusterUpdate{DesiredDatapathProvider: containerpb.DatapathProvider_ADVANCED_DATAPATH})
	d.Description = "Migrate to Dataplane V2"
	if opensGap {
		d.Changes = append(d.Changes, plan.FieldChange(NetworkPolicy.Path(), "false", "true"))
	}
}

// lockedByMigration lists what GKE will not change while it migrates.
var lockedByMigration = fields{intranode, dnsCache, dns}

// respectMigration holds back the steps that must wait for a migration to end.
func respectMigration(p *plan.Planner) {
	if !migrating(p.Live.Cluster) {
		return
	}
	held := spec.Paths("", slices.Concat(lockedByMigration, p.Catalog.Needing(Dataplane))...)
	for _, d := range p.Drafts() {
		if slices.ContainsFunc(d.WorksOn, held.Covers) {
			d.WaitsFor, d.WaitsForNodes = "GKE to finish migrating the dataplane", true
		}
	}
}

// migrationLacks returns what keeps a legacy cluster from migrating in place.
func migrationLacks(s *clusterSubject) (lacks []string) {
	const controlPlane, nodes = "1.35.3-gke.1155000", "1.35.1-gke.1516000"
	live := s.Live
	if !vpcNative(live.Cluster) {
		lacks = append(lacks, "to be VPC-native, which only a new cluster can be")
	}
	if !floorMet(controlPlane, live.Cluster.GetCurrentMasterVersion()) {
		lacks = append(lacks, "a control plane at "+controlPlane+" or later")
	}
	for _, g := range live.Pools() {
		if !floorMet(nodes, g.GetVersion()) {
			lacks = append(lacks, "pool "+g.GetName()+" at "+nodes+" or later")
		}
	}
	if calicoEnforces(live.Cluster) && !s.AllowPolicyGap {
		lacks = append(lacks, calicoOffFirst)
	}
	return lacks
}

func migrationAdvice(s *clusterSubject) string {
	const advice = "migrate in place, a GKE Preview, with allowPreview=true and maxImpact=RECREATE_NODES"
	switch lacks := migrationLacks(s); {
	case !canEverMigrate(s):
		return ""
	case len(lacks) > 0:
		return advice + " (this cluster first needs " + strings.Join(lacks, ", and ") + ")"
	default:
		return advice + " (this cluster is eligible)"
	}
}
