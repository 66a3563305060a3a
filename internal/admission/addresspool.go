package admission

import (
	"encoding/binary"
	"net/netip"
	"slices"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
)

// An AddressPool gives out blocks of one size for one use in a network.
type AddressPool struct {
	Network string
	Use     configv1.IpPool_Use
	All     netip.Prefix
	Size    int
}

func (p AddressPool) serves(network string, use configv1.IpPool_Use) bool {
	return p.Network == network && p.Use == use
}

// hasAddresses reports whether any pool gives out blocks for a use on a network.
func (c *Config) hasAddresses(network string, use configv1.IpPool_Use) bool {
	return slices.ContainsFunc(c.AddressPools, func(p AddressPool) bool { return p.serves(network, use) })
}

// FreeBlock returns the first block, from the pools in their order, that
// overlaps none of those taken.
func (c *Config) FreeBlock(network string, use configv1.IpPool_Use, taken []netip.Prefix) (block netip.Prefix, ok bool) {
	taken = slices.SortedFunc(slices.Values(taken), func(a, b netip.Prefix) int { return a.Addr().Compare(b.Addr()) })
	for _, pool := range c.AddressPools {
		if pool.serves(network, use) {
			if block, ok = pool.firstFree(taken); ok {
				break
			}
		}
	}
	return block, ok
}

// firstFree needs taken to be sorted by address.
func (p AddressPool) firstFree(taken []netip.Prefix) (netip.Prefix, bool) {
	next, end := span(p.All)
	length := uint64(1) << (32 - p.Size)
	for _, block := range taken {
		if !block.Addr().Is4() {
			continue
		}
		if from, to := span(block); from < next+length && to > next {
			next = (to + length - 1) / length * length
		}
	}
	var address [4]byte
	binary.BigEndian.PutUint32(address[:], uint32(next))
	return netip.PrefixFrom(netip.AddrFrom4(address), p.Size), next+length <= end
}

// span returns an IPv4 block's first address, and the one after its last.
func span(block netip.Prefix) (from, to uint64) {
	from = uint64(binary.BigEndian.Uint32(block.Masked().Addr().AsSlice()))
	return from, from + 1<<(32-block.Bits())
}
