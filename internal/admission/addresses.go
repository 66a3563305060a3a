package admission

import (
	"net/netip"
	"slices"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// An allocation is a block that an address pool can supply.
type allocation struct {
	use  configv1.IpPool_Use
	path field.Path
	// block returns the value at path. named, if not nil, returns that of the
	// field that can name a range instead.
	block, named func(*slipwayv1.ClusterSpec) string
	with         func(block string) *slipwayv1.ClusterSpec
}

var allocations = []allocation{
	{
		use: configv1.IpPool_PODS, path: "spec.networking.podCidr",
		block: func(s *slipwayv1.ClusterSpec) string { return s.GetNetworking().GetPodCidr() },
		named: func(s *slipwayv1.ClusterSpec) string { return s.GetNetworking().GetPodRange() },
		with: func(block string) *slipwayv1.ClusterSpec {
			return &slipwayv1.ClusterSpec{Networking: &slipwayv1.Networking{PodCidr: block}}
		},
	},
	{
		use: configv1.IpPool_SERVICES, path: "spec.networking.serviceCidr",
		block: func(s *slipwayv1.ClusterSpec) string { return s.GetNetworking().GetServiceCidr() },
		named: func(s *slipwayv1.ClusterSpec) string { return s.GetNetworking().GetServiceRange() },
		with: func(block string) *slipwayv1.ClusterSpec {
			return &slipwayv1.ClusterSpec{Networking: &slipwayv1.Networking{ServiceCidr: block}}
		},
	},
	{
		use: configv1.IpPool_CONTROL_PLANE, path: "spec.controlPlane.cidr",
		block: func(s *slipwayv1.ClusterSpec) string { return s.GetControlPlane().GetCidr() },
		with: func(block string) *slipwayv1.ClusterSpec {
			return &slipwayv1.ClusterSpec{ControlPlane: &slipwayv1.ControlPlane{Cidr: block}}
		},
	},
}

// allocate fills in the blocks that next's effective spec does not name: those
// that it was given before, or new ones if it is new to its network. It returns
// the fields that got a new one.
func (d *decider) allocate(old, next *slipwayv1.Cluster) (allocated field.Set, err error) {
	network := spec.Network(d.name, next.GetEffectiveSpec())
	// Leaving the network unset does not move a cluster.
	moves := next.GetEffectiveSpec().GetNetworking().GetNetwork() != "" && network != spec.Network(d.name, d.placed(old))
	for _, a := range allocations {
		s, block := next.GetEffectiveSpec(), ""
		switch {
		case a.block(s) != "" || a.named != nil && a.named(s) != "":
		case !d.creates() && !moves:
			if a.block(old.GetSpec()) == "" {
				block = a.block(old.GetEffectiveSpec())
			}
		case !d.config.hasAddresses(network, a.use) || d.is(changev1.Change_ADOPT):
		case a.use != configv1.IpPool_CONTROL_PLANE || s.GetNetworking().GetPrivateNodes():
			if block, err = d.freeBlock(network, a, s); err != nil {
				return nil, err
			}
			allocated = append(allocated, a.path)
		}
		if block != "" {
			next.EffectiveSpec = field.Merge(s, a.with(block))
		}
	}
	return allocated, nil
}

// placed returns c's effective spec without its pools, and with the network that it really is in.
func (d *decider) placed(c *slipwayv1.Cluster) *slipwayv1.ClusterSpec {
	s := field.WithoutPools(c.GetEffectiveSpec())
	if s.GetNetworking().GetNetwork() == "" {
		return field.Overlay(s, field.WithoutPools(d.Record.Status.GetObserved()), field.Set{"spec.networking.network"})
	}
	return s
}

// freeBlock returns a block that neither another cluster nor s has.
func (d *decider) freeBlock(network string, a allocation, s *slipwayv1.ClusterSpec) (string, error) {
	everywhere := AddressRange{network, netip.PrefixFrom(netip.IPv4Unspecified(), 0)}
	if err := d.askBlocks(everywhere); err != nil {
		return "", err
	}
	var taken []netip.Prefix
	for _, reserved := range d.facts.Blocks[everywhere] {
		taken = append(taken, reserved.Prefix)
	}
	for _, own := range spec.AddressReservations(d.name, s) {
		taken = append(taken, own.Block)
	}
	block, ok := d.config.FreeBlock(network, a.use, taken)
	if !ok {
		return "", fault.New(fault.QuotaExceeded, a.path, "the address pools of %s have no block left; name a block yourself, or ask an admin for more", network)
	}
	return block.String(), nil
}

// reserveAddresses takes the blocks that the revision adds, unless another cluster has them.
func (d *decider) reserveAddresses(rev revision) error {
	if len(rev.changed) == 0 {
		return nil
	}
	held := spec.AddressReservations(d.name, d.placed(rev.old))
	d.Reservations = slices.DeleteFunc(spec.AddressReservations(d.name, d.placed(rev.next)), func(r spec.AddressReservation) bool {
		return slices.Contains(held, r)
	})
	var ranges []AddressRange
	for _, r := range d.Reservations {
		if !rev.allocated.Covers(r.Field) { // that was chosen as free
			ranges = append(ranges, AddressRange{r.Network, r.Block})
		}
	}
	if err := d.askBlocks(ranges...); err != nil {
		return err
	}
	var problems fault.List
	for _, r := range d.Reservations {
		overlapping := d.facts.Blocks[AddressRange{r.Network, r.Block}]
		if i := slices.IndexFunc(overlapping, func(b ReservedBlock) bool { return b.Holder != d.name.String() }); i >= 0 {
			problems.Addf(fault.RangeInUse, r.Field, "%s overlaps %s, which another cluster has in %s; choose a block that is free",
				r.Block, overlapping[i].Prefix, r.Network)
		}
	}
	return problems.Err()
}
