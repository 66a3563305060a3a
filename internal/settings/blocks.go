package settings

import (
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// An AddressBlock is a field that takes a block of addresses from the cluster's network.
type AddressBlock struct {
	Field *spec.Field
	// Use is the kind of address pool that can supply it.
	Use configv1.IpPool_Use
	// named, if not nil, can name a secondary range instead. onlyWith, if not nil,
	// is the switch without which no block is taken.
	named, onlyWith *spec.Field
}

// AddressBlocks returns them all.
func AddressBlocks() []AddressBlock { return []AddressBlock{podBlock, serviceBlock, controlPlaneBlock} }

// Given reports whether s says where these addresses come from.
func (b AddressBlock) Given(s *slipwayv1.ClusterSpec) bool {
	return b.Field.IsSet(s) || b.named != nil && b.named.IsSet(s)
}

// Applies reports whether a cluster like s takes such a block.
func (b AddressBlock) Applies(s *slipwayv1.ClusterSpec) bool {
	return b.onlyWith == nil || b.onlyWith.InUse(s)
}

// An AddressReservation is a block that no other cluster on its network may overlap.
type AddressReservation struct {
	Field   field.Path
	Network string // projects/P/global/networks/N
	Block   netip.Prefix
}

// AddressReservations returns the blocks that s takes from its network. Named secondary
// ranges are not among them, as clusters may share those.
func AddressReservations(name spec.Name, s *slipwayv1.ClusterSpec) []AddressReservation {
	return reservations(NetworkOf(name, All.Normalize(field.WithoutPools(s))), s)
}

func reservations(network string, s *slipwayv1.ClusterSpec) (reserved []AddressReservation) {
	for _, b := range AddressBlocks() {
		if block, ok := b.taken(s); ok {
			reserved = append(reserved, AddressReservation{b.Field.Path(), network, block})
		}
	}
	for _, b := range gkeBlocks(s) {
		if block, err := netip.ParsePrefix(b.Text); err == nil {
			reserved = append(reserved, AddressReservation{b.Path, network, block.Masked()})
		}
	}
	return reserved
}

// taken returns the block that s takes from its network for this, if any.
func (b AddressBlock) taken(s *slipwayv1.ClusterSpec) (netip.Prefix, bool) {
	block, err := netip.ParsePrefix(b.Field.Text(s))
	return block.Masked(), err == nil && b.Applies(s) && !within(block, managedServices)
}

// refuseOverlaps compares the block with those before it, so that each pair is reported once.
func (b AddressBlock) refuseOverlaps(c spec.Checker) {
	block, ok := b.taken(c.Cluster)
	for _, other := range AddressBlocks() {
		if !ok || other == b {
			return
		}
		if taken, ok := other.taken(c.Cluster); ok && taken.Overlaps(block) {
			c.With(other.Field).Refusef("%s overlaps %s, which is %s: choose blocks that are apart", block, other.Field.Path(), taken)
		}
	}
}

func within(inner, outer netip.Prefix) bool {
	return outer.Overlaps(inner) && outer.Bits() <= inner.Bits()
}

func checkBlock(c spec.Checker, text string) (netip.Prefix, bool) {
	block, err := netip.ParsePrefix(text)
	switch {
	case err != nil || !block.Addr().Is4():
		c.Refusef("%q is not an IPv4 block: write one such as 10.64.0.0/16, or 10.0.0.1/32 for one address", text)
	case block != block.Masked():
		c.Refusef("%s does not start at the beginning of its block: write %s", text, block.Masked())
	default:
		return block, true
	}
	return netip.Prefix{}, false
}

// blockOrSize returns the check of a block, or of just its size, between two sizes.
func (b AddressBlock) blockOrSize(largest, smallest int) func(spec.Checker) {
	return func(c spec.Checker) {
		text := b.Field.Text(c.Cluster)
		bits, ok := blockSize(text)
		if !ok || text[0] != '/' {
			if _, ok := checkBlock(c, text); !ok {
				return
			}
		}
		if bits < largest || bits > smallest {
			c.Refusef("GKE does not make a /%d for this: use /%d to /%d, or name an existing secondary range", bits, largest, smallest)
		}
	}
}

// blockSize returns the 16 of 10.64.0.0/16, or of /16.
func blockSize(cidr string) (bits int, ok bool) {
	_, size, _ := strings.Cut(cidr, "/")
	bits, err := strconv.Atoi(size)
	return bits, err == nil && bits >= 0 && bits <= 32 && size == strconv.Itoa(bits)
}

// sameBlock allows for GKE turning a size into a block.
func sameBlock(want, got string) bool {
	return strings.HasPrefix(want, "/") && strings.HasSuffix(got, want)
}

// refuseUnnamed refuses a block in a Shared VPC that has no range to lie in.
func (b AddressBlock) refuseUnnamed(c spec.Checker) {
	if inSharedVPC(c.Part) && !b.named.IsSet(c.Cluster) {
		c.With(Network).Refusef("GKE cannot make ranges in a Shared VPC: name an existing one in %s instead", b.named.Path())
	}
}

// GKE makes these ranges for one cluster, and deletes them with it.
var managedRange = regexp.MustCompile(`^gke-.+-(pods|services)-[0-9a-f]{8}$`)

// derive keeps, of the range's name and its block, the one that its maker chose.
func (b AddressBlock) derive(d *clusterDerivation) {
	if name := b.named.Text(d.Spec); name == "" || managedRange.MatchString(name) {
		d.Drop(b.named)
	} else {
		d.Drop(b.Field)
	}
}

// carry keeps only the size of a block that nobody declared: GKE chose it, and it
// is free for any cluster once the old one is gone.
func (b AddressBlock) carry(s *clusterInheritance) {
	s.DropWith(b.named, Network, subnetwork)
	s.DropWith(b.Field, Network)
	old := b.Field.Text(s.Carried)
	if bits, ok := blockSize(old); ok && !b.Field.IsSet(s.Declared) {
		s.Warnf(b.Field.Path(), "GKE chooses a new block of the same size; set this to %s to ask for the old one", old)
		spec.Put(s.Carried, b.Field, "/"+strconv.Itoa(bits))
	}
}
