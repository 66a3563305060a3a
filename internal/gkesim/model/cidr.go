package model

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const addressBits = 32

func parseCIDR(s string) (netip.Prefix, error) {
	block, err := netip.ParsePrefix(s)
	if err != nil || block != block.Masked() || !block.Addr().Is4() {
		return netip.Prefix{}, invented("cidr-syntax", "%q is not a valid IPv4 network in CIDR notation.", s)
	}
	return block, nil
}

// prefixes returns those of the strings that are networks.
func prefixes(cidrs ...string) (blocks []netip.Prefix) {
	for _, cidr := range cidrs {
		if cidr == "" {
			continue
		}
		if block, err := parseCIDR(cidr); err == nil {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// A rangeRequest is a range as a client may ask for it: a network, only a size, or nothing.
type rangeRequest struct {
	block netip.Prefix
	bits  int
}

func parseRange(s string, defaultBits int) (rangeRequest, error) {
	if s == "" {
		return rangeRequest{bits: defaultBits}, nil
	}
	if size, ok := strings.CutPrefix(s, "/"); ok {
		if bits, err := strconv.Atoi(size); err == nil && bits > 8 && bits <= addressBits {
			return rangeRequest{bits: bits}, nil
		}
	}
	block, err := parseCIDR(s)
	return rangeRequest{block: block, bits: block.Bits()}, err
}

func size(bits int) int64 { return 1 << (addressBits - bits) }

func first(block netip.Prefix) int64 {
	return int64(binary.BigEndian.Uint32(block.Addr().AsSlice()))
}

func end(block netip.Prefix) int64 { return first(block) + size(block.Bits()) }

func blockAt(address int64, bits int) netip.Prefix {
	var bytes [4]byte
	binary.BigEndian.PutUint32(bytes[:], uint32(address))
	return netip.PrefixFrom(netip.AddrFrom4(bytes), bits)
}

// freeBlock returns the highest block of a size in space that overlaps nothing taken. Going down
// from the top keeps automatic ranges away from the low ones that people choose.
func freeBlock(space netip.Prefix, bits int, taken []netip.Prefix) (netip.Prefix, bool) {
	taken = slices.Clone(taken)
	slices.SortFunc(taken, func(a, b netip.Prefix) int { return int(end(b) - end(a)) })
	at := end(space) - size(bits)
	for _, block := range taken {
		if first(block) < at+size(bits) && end(block) > at {
			at = first(block)/size(bits)*size(bits) - size(bits)
		}
	}
	if at < first(space) {
		return netip.Prefix{}, false
	}
	return blockAt(at, bits), true
}

// blockFor returns a block of space that depends only on the seed.
func blockFor(seed string, space netip.Prefix, bits int) netip.Prefix {
	index := int64(hash(seed)>>1) % (size(space.Bits()) / size(bits))
	return blockAt(first(space)+index*size(bits), bits)
}
