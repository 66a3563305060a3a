package admission

import (
	"net/netip"
	"slices"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// allocate fills in the blocks that next's effective spec does not name: those
// that it was given before, or new ones if it is new to its network. It returns
// the fields that got a new one.
func (d *decider) allocate(old, next *slipwayv1.Cluster) (allocated field.Set, err error) {
	network := settings.NetworkOf(d.name, next.GetEffectiveSpec())
	// Leaving the network unset does not move a cluster.
	moves := next.GetEffectiveSpec().GetNetworking().GetNetwork() != "" && network != settings.NetworkOf(d.name, d.placed(old))
	for _, b := range settings.AddressBlocks() {
		s, block := next.GetEffectiveSpec(), ""
		switch {
		case b.Given(s):
		case !d.creates() && !moves:
			if !b.Field.IsSet(old.GetSpec()) {
				block = b.Field.Text(old.GetEffectiveSpec())
			}
		case d.config.hasAddresses(network, b.Use) && b.Applies(s) && !d.is(changev1.Change_ADOPT):
			if block, err = d.freeBlock(network, b, s); err != nil {
				return nil, err
			}
			allocated = append(allocated, b.Field.Path())
		}
		if block != "" {
			spec.Put(s, b.Field, block)
		}
	}
	return allocated, nil
}

// placed returns c's effective spec with the network that it really is in.
func (d *decider) placed(c *slipwayv1.Cluster) *slipwayv1.ClusterSpec {
	s := field.WithoutPools(c.GetEffectiveSpec())
	if s.GetNetworking().GetNetwork() == "" {
		s = field.Overlay(s, field.WithoutPools(d.Record.Status.GetObserved()), field.Set{settings.Network.Path()})
	}
	s.NodePools = c.GetEffectiveSpec().GetNodePools()
	return s
}

// freeBlock returns a block that neither another cluster nor s has.
func (d *decider) freeBlock(network string, b settings.AddressBlock, s *slipwayv1.ClusterSpec) (string, error) {
	everywhere := AddressRange{network, netip.PrefixFrom(netip.IPv4Unspecified(), 0)}
	if err := d.askBlocks(everywhere); err != nil {
		return "", err
	}
	var taken []netip.Prefix
	for _, reserved := range d.facts.Blocks[everywhere] {
		taken = append(taken, reserved.Prefix)
	}
	for _, own := range settings.AddressReservations(d.name, s) {
		taken = append(taken, own.Block)
	}
	block, ok := d.config.FreeBlock(network, b.Use, taken)
	if !ok {
		return "", fault.New(fault.QuotaExceeded, b.Field.Path(), "the address pools of %s have no block left; name a block yourself, or ask an admin for more", network)
	}
	return block.String(), nil
}

// reserveAddresses takes the blocks that the revision adds, unless another cluster has them.
func (d *decider) reserveAddresses(rev revision) error {
	if len(rev.changed) == 0 {
		return nil
	}
	held := settings.AddressReservations(d.name, d.placed(rev.old))
	d.Reservations = slices.DeleteFunc(settings.AddressReservations(d.name, d.placed(rev.next)), func(r settings.AddressReservation) bool {
		return slices.Contains(held, r)
	})
	var ranges []AddressRange
	for _, r := range d.Reservations {
		if !d.allocated.Covers(r.Field) { // that was chosen as free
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
