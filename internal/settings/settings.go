// Package settings declares every setting of a cluster, with a file for each topic.
// A declaration holds all that is known of its fields: their format, what they need
// and exclude, their defaults, their limits on Autopilot, and how they are read,
// created and changed. Packages spec and plan do the work that is the same for all.
//
// Declarations refer to each other, and other packages to them, by their *spec.Field.
package settings

import (
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// All is every setting. Steps run in this order, unless one must come after a later one.
var All = plan.NewCatalog(
	[]*clusterSetting{
		modeSetting, descriptionSetting, labelsSetting, zonesSetting, fleetSetting, imageStreamingSetting,
		versionSetting, nodeVersionSetting, maintenanceSetting,
		endpointsSetting, controlPlaneCIDRSetting, peeringSetting,
		httpLoadBalancingSetting, podAutoscalingSetting, dnsCacheSetting, persistentDiskSetting, cloudRunSetting,
		gcsFuseSetting, filestoreSetting, backupSetting, secretManagerSetting, tpuSetting, istioSetting,
		workloadIdentitySetting, shieldedNodesSetting, binaryAuthorizationSetting, securityGroupSetting, encryptionSetting,
		auditingSetting, scanningSetting, podSecurityPolicySetting,
		networkSetting, subnetworkSetting, ipModeSetting, podRangeSetting, serviceRangeSetting, podCIDRSetting, serviceCIDRSetting,
		maxPodsSetting, extraPodRangesSetting, privateNodesSetting, intranodeSetting, subsettingSetting, gatewaySetting, dnsSetting,
		dataplaneSetting, networkPolicySetting, fqdnPolicySetting, clusterWidePolicySetting,
		verticalAutoscalingSetting, autoprovisioningSetting,
		monitoringSetting, loggingSetting, usageExportSetting, notificationsSetting, costAllocationSetting,
		clusterGKESetting,
	},
	[]*poolSetting{
		upgradeSetting, managementSetting, nodeLabelsSetting, taintsSetting, tagsSetting,
		poolAutoscalingSetting, poolZonesSetting, nodeCountSetting,
		poolVersionSetting, imageSetting, machinesSetting, poolLabelsSetting, workloadMetadataSetting, poolPrivateNodesSetting, gpuSetting,
		spotSetting, preemptibleSetting, gvisorSetting, shieldingSetting, serviceAccountSetting, scopesSetting, poolMaxPodsSetting,
		poolPodRangeSetting, bootDiskKeySetting, localSSDSetting, cpuPlatformSetting, metadataSetting, replacesSetting,
		poolGKESetting,
	},
	poolRules...,
)

type (
	clusterSetting     = plan.ClusterSetting
	clusterSubject     = plan.Subject[*slipwayv1.ClusterSpec, *containerpb.Cluster]
	clusterEdit        = plan.Edit[*slipwayv1.ClusterSpec, *containerpb.Cluster]
	clusterCreation    = plan.Creation[*slipwayv1.ClusterSpec, *containerpb.Cluster]
	clusterDerivation  = plan.Derivation[*slipwayv1.ClusterSpec, *containerpb.Cluster]
	clusterInheritance = plan.Inheritance[*slipwayv1.ClusterSpec]

	poolSetting     = plan.PoolSetting
	poolSubject     = plan.Subject[*slipwayv1.NodePool, *containerpb.NodePool]
	poolEdit        = plan.Edit[*slipwayv1.NodePool, *containerpb.NodePool]
	poolCreation    = plan.Creation[*slipwayv1.NodePool, *containerpb.NodePool]
	poolDerivation  = plan.Derivation[*slipwayv1.NodePool, *containerpb.NodePool]
	poolInheritance = plan.Inheritance[*slipwayv1.NodePool]

	fields = []*spec.Field
	rules  = []spec.Rule
	needs  = []spec.Need
)

const (
	inPlace       = slipwayv1.Plan_IN_PLACE
	recreateNodes = slipwayv1.Plan_RECREATE_NODES
)

// Conditions returns what the live cluster and its rolls say, without times.
func Conditions(live plan.Live, rolls []plan.Roll) []*slipwayv1.Condition {
	if live.Cluster == nil {
		return nil
	}
	conditions := []*slipwayv1.Condition{networkPolicyEnforced(live.Cluster, rolls), nodesUpToDate(rolls)}
	if migrating(live.Cluster) {
		conditions = append(conditions, dataplaneMigrating(MigrationUnderWay))
	}
	if unknown := All.Illegible(live); len(unknown) > 0 {
		conditions = append(conditions, condition("SettingsUnderstood", slipwayv1.Condition_FALSE, "UnknownValue",
			"GKE reports a value that this version of Slipway does not know, so these are neither compared nor written: "+unknown.String()))
	}
	return conditions
}

// Unchecked returns the fields that a record of format 2 has as applied, though that
// release never compared them and the cluster does not have their values.
func Unchecked(name spec.Name, applied *slipwayv1.ClusterSpec, live plan.Live) field.Set {
	var skipped field.Set
	if live.Autopilot() {
		skipped = All.FixedOnAutopilot()
	} else if !live.Cluster.GetAutoscaling().GetEnableNodeAutoprovisioning() {
		skipped = field.Set{autoCreatedNodes.Path()}
	}
	if networkEgress.Off(applied) && !usageEnabled.IsSet(applied) && !usageDataset.IsSet(applied) {
		skipped = append(skipped, networkEgress.Path())
	}
	stored := mapped(field.Select(applied, skipped), func(leaf field.Leaf) field.Path { return leaf.Path })
	if len(stored) == 0 {
		return nil
	}
	drift := All.Drift(plan.Input{Name: name, Want: field.WithoutPools(applied), Scope: stored, Live: live})
	return field.Set(mapped(drift, func(d plan.Difference) field.Path { return field.Path(d.GetField()) })).Within(skipped)
}

func nodesUpToDate(rolls []plan.Roll) *slipwayv1.Condition {
	const kind = "NodesUpToDate"
	effects := mapped(rolls, func(r plan.Roll) string {
		return fmt.Sprintf("%s (still to do: %s)", r.Effect, strings.Join(r.Pools, ", "))
	})
	switch {
	case len(rolls) == 0:
		return condition(kind, slipwayv1.Condition_TRUE, "NothingPending", "no change waits for nodes to be recreated")
	case slices.ContainsFunc(rolls, func(r plan.Roll) bool { return !r.Unseen }):
		return condition(kind, slipwayv1.Condition_FALSE, "NodesNotRecreated", strings.Join(effects, "; "))
	default:
		return condition(kind, slipwayv1.Condition_UNKNOWN, "NodesNotSeenRecreated", strings.Join(effects, "; "))
	}
}

func condition(kind string, status slipwayv1.Condition_Status, reason, message string) *slipwayv1.Condition {
	return &slipwayv1.Condition{Type: kind, Status: status, Reason: reason, Message: message}
}
