package plan

import (
	"maps"
	"regexp"
	"slices"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

var (
	// GKE makes these ranges for one cluster, and deletes them with it.
	managedRange = regexp.MustCompile(`^gke-.+-(pods|services)-[0-9a-f]{8}$`)
	// The labels of Google's services, Terraform and Config Connector.
	toolLabel      = regexp.MustCompile(`^(goog-|cnrm-|managed-by-cnrm$)`)
	windowThatEnds = regexp.MustCompile(`UNTIL=|COUNT=`)
)

// Derive returns a valid spec that the live cluster already matches, to adopt
// it by. It leaves out what GKE and other tools own, what is over in time
// (versions, exclusions), and whatever a spec could not say.
func Derive(name spec.Name, live Live) *slipwayv1.ClusterSpec {
	s := Observe(name, live)
	if s == nil {
		return nil
	}
	maps.DeleteFunc(s.Labels, func(key, _ string) bool { return toolLabel.MatchString(key) })
	unset(s, "minVersion", "maintenance.exclusions", "addons.istio", "security.podSecurityPolicy")
	if windowThatEnds.MatchString(s.GetMaintenance().GetRecurring().GetRecurrence()) {
		unset(s, "maintenance.recurring")
	}
	if !s.GetNetworking().GetNetworkPolicy() && calicoAddon(live.Cluster) {
		unset(s, "networking.networkPolicy") // false would turn the add-on off
	}
	if !s.GetNetworking().GetL4IlbSubsetting() && floorMet(subsettingForcedFrom, live.Cluster.GetCurrentMasterVersion()) {
		unset(s, "networking.l4IlbSubsetting")
	}
	if encryptionFailed(live.Cluster) {
		unset(s, "security.secretsEncryption")
	}
	livePools := byName(live.Cluster.GetNodePools())
	s.NodePools = where(s.GetNodePools(), func(pool *slipwayv1.NodePool) bool {
		return !livePools[pool.GetName()].GetAutoscaling().GetAutoprovisioned()
	})
	for _, pool := range s.GetNodePools() {
		derivePool(s, pool, groupSizes(live, livePools[pool.GetName()]))
	}
	deriveRanges(s)
	if s.GetMode() == slipwayv1.ClusterSpec_AUTOPILOT {
		for _, rule := range spec.AutopilotRules() {
			unset(s, relative(rule.Field))
		}
	}
	return withoutInvalid(name, s)
}

// deriveRanges keeps, of each range's name and block, the one that its maker chose.
func deriveRanges(s *slipwayv1.ClusterSpec) {
	for _, use := range []string{"networking.pod", "networking.service"} {
		if name := get[string](s, use+"Range"); name == "" || managedRange.MatchString(name) {
			unset(s, use+"Range")
		} else {
			unset(s, use+"Cidr")
		}
	}
	if spec.ManagedServiceRange(s.GetNetworking().GetServiceCidr()) {
		unset(s, "networking.serviceCidr")
	}
}

// derivePool drops what is GKE's, and what the pool merely inherits.
func derivePool(s *slipwayv1.ClusterSpec, pool *slipwayv1.NodePool, sizes []int32) {
	pool.MinVersion = ""
	maps.DeleteFunc(pool.Labels, func(key, _ string) bool { return spec.SystemKey(key) })
	maps.DeleteFunc(pool.ResourceLabels, func(key, _ string) bool { return toolLabel.MatchString(key) })
	delete(pool.Metadata, "disable-legacy-endpoints")
	pool.Taints = where(pool.GetTaints(), func(t *slipwayv1.Taint) bool { return !spec.SystemKey(t.GetKey()) && t.GetKey() != gpuTaint })
	if len(slices.Compact(sizes)) > 1 {
		pool.NodeCount = nil
	}
	n := s.GetNetworking()
	if slices.Equal(pool.GetNodeLocations(), s.GetNodeLocations()) {
		pool.NodeLocations = nil
	}
	if pool.GetPodRange() == n.GetPodRange() || managedRange.MatchString(pool.GetPodRange()) {
		pool.PodRange = ""
	}
	if pool.GetMaxPodsPerNode() == n.GetMaxPodsPerNode() {
		pool.MaxPodsPerNode = nil
	}
	if pool.GetPrivateNodes() == n.GetPrivateNodes() {
		pool.PrivateNodes = nil
	}
	switch identity := s.GetSecurity().GetWorkloadIdentity(); {
	case !has(s, workloadIdentity):
	case pool.GetWorkloadMetadata() == metadataFor(identity):
		pool.WorkloadMetadata = 0
	case !identity:
		unset(s, workloadIdentity) // half turned off, which a spec cannot ask for
	}
}

// withoutInvalid drops the settings that GKE allows, or once did, and we refuse.
// It drops each whole: authorized networks without their ranges would revoke them.
func withoutInvalid(name spec.Name, s *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	s = spec.Normalize(name, s)
	for {
		violations, _ := spec.Validate(name, s, time.Time{})
		if len(violations) == 0 {
			return s
		}
		invalid := mapped(violations, func(v fault.Violation) field.Path { return unitOf(v.Field) })
		valid := field.Overlay(s, nil, wholeEntries(invalid))
		if len(field.Diff(s, valid)) == 0 {
			return s
		}
		s = valid
	}
}

// unitOf returns the part of a spec that stands or falls with the path.
func unitOf(path field.Path) field.Path {
	for _, set := range clusterSettings {
		if unit, ok := set.unit(field.Spec, path); ok {
			return unit
		}
	}
	pool, _ := path.PoolName()
	for _, set := range poolSettings {
		if unit, ok := set.unit(field.Pool(pool), path); ok {
			return unit
		}
	}
	return path
}
