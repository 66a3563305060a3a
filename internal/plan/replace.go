package plan

import (
	"slices"
	"strconv"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// replace plans a new cluster in place of one with an immutable difference.
func (p *planner) replace() {
	p.plan.Replaces = true
	p.deleteAndCreate(&p.Live, replaceCluster)
	p.warn(p.plan.immutable[0].Field, "the cluster is deleted with all its workloads and data, and comes back empty, with a new endpoint and certificate; "+
		"settings that Slipway has no field for are not carried over")
}

// startOver clears away a cluster that never ran. Nothing in it is worth
// keeping, least of all the choices that made it fail.
func (p *planner) startOver() {
	p.deleteAndCreate(p.Predecessor, inPlace).Description = "Delete what is left of cluster " + p.Name.Cluster + ", which never ran"
}

func (p *planner) deleteAndCreate(predecessor *Live, impact slipwayv1.Plan_Impact) *draft {
	// What stood in the way of changing the old cluster does not matter to a new one.
	p.plan.Refusals, p.plan.Warnings = nil, nil
	step := deletion(p.Name)
	step.Impact = impact
	step.Changes = changesOf(where(p.differences, func(d difference) bool { return d.immutable }))
	create := p.create(predecessor)
	remove := p.draft(step)
	remove.behind, create.behind = create.behind, remove
	return remove
}

// displaces lists, for a field, those whose old values make no sense beside a new value of it.
var displaces = map[field.Path][]string{
	"spec.networking.network": {
		"networking.subnetwork", "networking.podRange", "networking.serviceRange", "networking.podCidr", "networking.serviceCidr",
	},
	"spec.networking.subnetwork":      {"networking.podRange", "networking.serviceRange"},
	"spec.networking.podRange":        {"networking.podCidr"},
	"spec.networking.podCidr":         {"networking.podRange"},
	"spec.networking.serviceRange":    {"networking.serviceCidr"},
	"spec.networking.serviceCidr":     {"networking.serviceRange"},
	"spec.networking.dns.provider":    {"networking.dns"},
	"spec.networking.dns.scope":       {"networking.dns.domain"},
	"spec.maintenance.dailyStartTime": windowKinds,
	"spec.maintenance.recurring":      windowKinds,
	"spec.maintenance.anytime":        windowKinds,
}

// carryOver returns the declared spec, completed from the cluster that it replaces.
func (p *planner) carryOver(old Live) *slipwayv1.ClusterSpec {
	carried := p.portable(old)
	was := field.Clone(carried)
	for cause, displaced := range displaces {
		differs := func(leaf field.Leaf) bool { return field.TextAt(was, leaf.Path) != leaf.Text }
		if slices.ContainsFunc(field.Select(p.declared, field.Set{cause}), differs) {
			unset(carried, displaced...)
		}
	}
	declared := field.Clone(p.declared)
	ours := byName(declared.GetNodePools())
	for _, pool := range carried.GetNodePools() {
		if twin := ours[pool.GetName()]; twin != nil {
			completePool(twin, pool)
		}
	}

	// A block that GKE chose is free for the next cluster once the old one is gone.
	if n := carried.GetNetworking(); n != nil {
		n.PodCidr = p.sizeOnly("spec.networking.podCidr", n.GetPodCidr(), p.declared.GetNetworking().GetPodCidr())
		n.ServiceCidr = p.sizeOnly("spec.networking.serviceCidr", n.GetServiceCidr(), p.declared.GetNetworking().GetServiceCidr())
	}

	// Drop what is carried, but does not go with what is declared.
	for {
		s := spec.Resolve(p.Name, field.Merge(carried, declared))
		whole := forCreation(s)
		var refused field.Set
		for _, c := range creationConflicts(p.Name, whole, Observe(p.Name, project(p.Name, whole)), p.Now) {
			if !c.Doubtful && c.Field != "spec.mode" {
				refused = append(refused, c.Field)
			}
		}
		unfit := field.Select(carried, refused)
		if len(unfit) == 0 {
			p.warnOfLosses(was, s)
			return s
		}
		carried = field.Overlay(carried, nil, wholeEntries(mapped(unfit, func(leaf field.Leaf) field.Path { return leaf.Path })))
	}
}

// sizeOnly returns the size of a carried block that nobody declared.
func (p *planner) sizeOnly(at field.Path, carried, declared string) string {
	bits, ok := spec.BlockSize(carried)
	if !ok || declared != "" || spec.ManagedServiceRange(carried) {
		return carried
	}
	p.warn(at, "GKE chooses a new block of the same size; set this to %s to ask for the old one", carried)
	return "/" + strconv.Itoa(bits)
}

// portable returns what a new cluster can take over from an old one.
func (p *planner) portable(old Live) *slipwayv1.ClusterSpec {
	s, observed := Derive(p.Name, old), Observe(p.Name, old)
	s.Labels = observed.GetLabels()
	ensure(&s.Maintenance).Exclusions = where(observed.GetMaintenance().GetExclusions(), func(e *slipwayv1.Maintenance_Exclusion) bool {
		return e.GetEndTime().AsTime().After(p.Now)
	})
	owned := spec.Resolve(p.Name, p.Owned)
	released := ownedFields(clusterSettings, field.Spec)
	ownedPools := byName(owned.GetNodePools())
	for _, pool := range s.GetNodePools() {
		at, ours := field.Pool(pool.GetName()), ownedPools[pool.GetName()]
		if p.declaredPools[pool.GetName()] == nil {
			released = append(released, at)
		}
		released = append(released, at.Child("labels"), at.Child("resourceLabels"))
		pool.Taints = mergeTaints(pool.GetTaints(), ours.GetTaints(), nil)
		pool.NetworkTags = minus(pool.GetNetworkTags(), ours.GetNetworkTags())
	}
	// What was ours is either declared again, or meant to go.
	return field.Overlay(s, nil, wholeEntries(field.Leaves(owned).Within(released)))
}

// completePool readies a carried pool to have the declared one laid over it.
func completePool(declared, carried *slipwayv1.NodePool) {
	if a := declared.GetAutoscaling(); a != nil {
		carried.Autoscaling = nil
		if a.GetEnabled() {
			carried.NodeCount = nil
		}
	}
	if declared.GetMachineType() != "" && declared.GetMachineType() != carried.GetMachineType() {
		carried.DiskType = "" // its default depends on the machine
	}
	declared.Taints = mergeTaints(carried.GetTaints(), nil, declared.GetTaints())
	declared.NetworkTags = union(carried.GetNetworkTags(), declared.GetNetworkTags())
}

// wholeEntries widens the path of a pool's or exclusion's name to the whole of it.
func wholeEntries(paths field.Set) field.Set {
	return mapped(paths, func(path field.Path) field.Path {
		if element, ok := namedBy(path); ok {
			return element
		}
		return path
	})
}

// warnOfLosses names what the old cluster had and the new one will not.
func (p *planner) warnOfLosses(was, kept *slipwayv1.ClusterSpec) {
	warn := func(path field.Path, value string) {
		if byDefault := choose(path == persistentDiskPath, "true", "false"); value != byDefault {
			p.warn(path, "the old cluster has %s, which is not carried over", value)
		}
	}
	for _, lost := range field.Additions(kept, was) {
		warn(lost.Path, lost.To)
	}
	// GKE ignores these at creation, and afterwards only what is declared is applied.
	for _, set := range where(clusterSettings, func(set clusterSetting) bool { return set.late }) {
		for _, leaf := range field.Select(was, set.paths(field.Spec)) {
			if field.TextAt(p.declared, leaf.Path) == "" {
				warn(leaf.Path, leaf.Text)
			}
		}
	}
}
