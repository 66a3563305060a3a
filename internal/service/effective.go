package service

import (
	"context"
	"net/netip"
	"slices"

	"google.golang.org/protobuf/proto"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/server/config"
	"github.com/slipway/slipway/internal/spec"
)

// mergeClass gives next its effective spec: its own over its class.
//
// A class is taken as it is now only by a request that names the class or the
// whole spec. Any other changes just what it names, so that a patch of labels
// never brings along an edit to the class.
func (m *mutation) mergeClass(e edit, old, next *slipwayv1.Cluster) (problems fault.List) {
	if m.creates || e.paths.Covers("class") || e.paths.Covers(field.Spec) {
		class, known := m.config.Class(next.GetClass())
		if !known && next.GetClass() != "" {
			problems.Addf(fault.InvalidSpec, "class", "there is no class %q; %s", next.GetClass(), suggest(next.GetClass(), config.Names(m.config.Classes)))
		}
		m.c.ClassSpec, next.ClassDigest = class.GetSpec(), class.Digest
	}
	merged, before := spec.Over(m.name, m.c.ClassSpec, next.GetSpec()), old.GetEffectiveSpec()
	switch {
	case len(merged.GetNodePools()) > 0 || merged.GetMode() == slipwayv1.ClusterSpec_AUTOPILOT:
	case m.creates || (before.GetMode() == slipwayv1.ClusterSpec_AUTOPILOT && merged.GetMode() == slipwayv1.ClusterSpec_STANDARD):
		next.Spec.NodePools = spec.WithDefaultPool(merged).GetNodePools()
	case len(old.GetSpec().GetNodePools()) == 0: // any that it has came from a class
		next.Spec.NodePools = before.GetNodePools()
	default:
		problems.Addf(fault.InvalidSpec, field.Pool(before.GetNodePools()[0].GetName()), "the last pool cannot be removed; add another in the same request, or scale it to 0")
	}
	next.EffectiveSpec = proto.CloneOf(spec.Over(m.name, m.c.ClassSpec, next.GetSpec()))
	return problems
}

// checkMaskedPools refuses a mask that names a pool to no effect.
func (m *mutation) checkMaskedPools(e edit, old, next *slipwayv1.Cluster) (problems fault.List) {
	has := func(pool field.Path, specs ...*slipwayv1.ClusterSpec) bool {
		return slices.ContainsFunc(specs, func(s *slipwayv1.ClusterSpec) bool { return field.Leaves(s).Overlaps(pool) })
	}
	for _, path := range e.masked {
		name, inPool := path.PoolName()
		switch pool := field.Pool(name); {
		case !inPool || has(pool, old.GetSpec(), next.GetSpec()):
		case path == pool && has(pool, m.c.ClassSpec):
			problems.Addf(fault.InvalidSpec, pool, "the pool comes from the class %s; scale it to 0, or choose another class", next.GetClass())
		case !has(pool, m.c.ClassSpec, m.c.Owned):
			problems.Addf(fault.InvalidRequest, "updateMask", "neither the cluster nor the request has a pool %q; check its name", name)
		}
	}
	return problems
}

func suggest(name string, valid []string) string {
	if len(valid) == 0 {
		return "none are configured, so leave it out"
	}
	return document.Suggest(name, valid)
}

// An allocation is a block that an address pool can supply.
type allocation struct {
	use configv1.IpPool_Use
	// path is the field that gets the block; it gets none if chosenBy is set.
	path     field.Path
	chosenBy field.Set
	with     func(block string) *slipwayv1.ClusterSpec
}

var allocations = []allocation{
	{configv1.IpPool_PODS, "spec.networking.podCidr", field.Set{"spec.networking.podRange"}, func(block string) *slipwayv1.ClusterSpec {
		return &slipwayv1.ClusterSpec{Networking: &slipwayv1.Networking{PodCidr: block}}
	}},
	{configv1.IpPool_SERVICES, "spec.networking.serviceCidr", field.Set{"spec.networking.serviceRange"}, func(block string) *slipwayv1.ClusterSpec {
		return &slipwayv1.ClusterSpec{Networking: &slipwayv1.Networking{ServiceCidr: block}}
	}},
	{configv1.IpPool_CONTROL_PLANE, "spec.controlPlane.cidr", nil, func(block string) *slipwayv1.ClusterSpec {
		return &slipwayv1.ClusterSpec{ControlPlane: &slipwayv1.ControlPlane{Cidr: block}}
	}},
}

// allocate fills in the blocks that next's effective spec does not name: those
// that it was given before, or new ones if it is new to its network.
func (m *mutation) allocate(ctx context.Context, old, next *slipwayv1.Cluster) error {
	network := spec.Network(m.name, next.GetEffectiveSpec())
	// Leaving the network unset does not move a cluster.
	moves := next.GetEffectiveSpec().GetNetworking().GetNetwork() != "" && network != spec.Network(m.name, m.placed(old))
	named, ownBefore := field.Leaves(next.GetEffectiveSpec()), field.Leaves(old.GetSpec())
	for _, a := range allocations {
		switch {
		case named.Covers(a.path) || len(a.chosenBy.Within(named)) > 0:
		case !m.creates && !moves:
			if !ownBefore.Covers(a.path) {
				next.EffectiveSpec = field.Overlay(next.GetEffectiveSpec(), old.GetEffectiveSpec(), field.Set{a.path})
			}
		case !m.config.HasAddresses(network, a.use) || m.adopts:
		case a.use != configv1.IpPool_CONTROL_PLANE || next.GetEffectiveSpec().GetNetworking().GetPrivateNodes():
			block, err := m.freeBlock(ctx, network, a, next.GetEffectiveSpec())
			if err != nil {
				return err
			}
			next.EffectiveSpec, m.allocated = field.Merge(next.GetEffectiveSpec(), a.with(block.String())), append(m.allocated, a.path)
		}
	}
	return nil
}

// placed returns c's effective spec, with the network that it really is in.
func (m *mutation) placed(c *slipwayv1.Cluster) *slipwayv1.ClusterSpec {
	if c.GetEffectiveSpec().GetNetworking().GetNetwork() != "" {
		return c.GetEffectiveSpec()
	}
	return field.Overlay(c.GetEffectiveSpec(), m.c.Status.GetObserved(), field.Set{"spec.networking.network"})
}

func (m *mutation) freeBlock(ctx context.Context, network string, a allocation, so *slipwayv1.ClusterSpec) (netip.Prefix, error) {
	taken, err := m.tx.TakenBlocks(ctx, network)
	if err != nil {
		return netip.Prefix{}, err
	}
	for _, own := range spec.AddressReservations(m.name, so) {
		taken = append(taken, own.Block)
	}
	block, ok := m.config.FreeBlock(network, a.use, taken)
	if !ok {
		return block, fault.New(fault.QuotaExceeded, a.path, "the address pools of %s have no block left; name a block yourself, or ask an admin for more", network)
	}
	return block, nil
}

// claimAddresses reserves the blocks that the record has and old lacked.
func (m *mutation) claimAddresses(ctx context.Context, old *slipwayv1.Cluster) error {
	held := spec.AddressReservations(m.name, m.placed(old))
	var problems fault.List
	for _, claim := range spec.AddressReservations(m.name, m.placed(m.c.Resource)) {
		if slices.Contains(held, claim) {
			continue
		}
		clashes, err := m.tx.ClaimBlock(ctx, m.name, claim)
		if err != nil {
			return err
		}
		if len(clashes) > 0 {
			problems.Addf(fault.RangeInUse, claim.Field, "%s overlaps %s, which another cluster has in %s; choose a block that is free",
				claim.Block, clashes[0], claim.Network)
		}
	}
	return problems.Err()
}

// noteClass adds the condition that says whether a cluster has its class as that is now.
func (c call) noteClass(cluster *slipwayv1.Cluster) {
	if cluster.GetClass() == "" || cluster.GetStatus() == nil {
		return
	}
	condition := &slipwayv1.Condition{Type: "ClassCurrent", Status: slipwayv1.Condition_FALSE}
	switch class, known := c.config.Class(cluster.GetClass()); {
	case !known:
		condition.Reason, condition.Message = "ClassRemoved", "The class is no longer configured. Name another, or none."
	case class.Digest != cluster.GetClassDigest():
		condition.Reason, condition.Message = "ClassChanged", "The class has changed. Apply the cluster again, or send its class, to take the change."
	default:
		condition.Status, condition.Reason = slipwayv1.Condition_TRUE, "Current"
	}
	cluster.Status.Conditions = append(cluster.Status.Conditions, condition)
}
