package field

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// The maps and lists of pools are most of a large spec, and protobuf's reflection is
// slow for each entry that it touches. So this file reaches them directly. One that
// it does not list works too, but more slowly.

// poolMap returns the Go field behind fd, or nil unless it is a map of a pool.
func poolMap(m protoreflect.Message, fd protoreflect.FieldDescriptor) *map[string]string {
	if pool, _ := m.Interface().(*slipwayv1.NodePool); pool != nil {
		switch fd.Name() {
		case "labels":
			return &pool.Labels
		case "resource_labels":
			return &pool.ResourceLabels
		case "metadata":
			return &pool.Metadata
		}
	}
	return nil
}

// Entries returns a map field of m with its values as text. The caller must not change it.
func Entries(m protoreflect.Message, fd protoreflect.FieldDescriptor) map[string]string {
	if direct := poolMap(m, fd); direct != nil {
		return *direct
	}
	return entryTexts(fd, m.Get(fd).Map())
}

// entryText returns a descriptor for what Entries returns: those values are
// strings, as the keys are, whatever the map itself holds.
func entryText(fd protoreflect.FieldDescriptor) protoreflect.FieldDescriptor { return fd.MapKey() }

// copyEntries sets in dst those entries of a map field of src whose keys are wanted.
func copyEntries(dst, src protoreflect.Message, fd protoreflect.FieldDescriptor, wanted func(key string) bool) {
	direct := poolMap(dst, fd)
	if direct == nil {
		for key, value := range src.Get(fd).Map().Range {
			if wanted(key.String()) {
				dst.Mutable(fd).Map().Set(key, value)
			}
		}
		return
	}
	entries := Entries(src, fd)
	if *direct == nil {
		*direct = make(map[string]string, len(entries))
	}
	for key, value := range entries {
		if wanted(key) {
			(*direct)[key] = value
		}
	}
}

// equalPoolLists reports whether fd is a long list of a pool, and is equal in a and b.
func equalPoolLists(a, b protoreflect.Message, fd protoreflect.FieldDescriptor) bool {
	x, _ := a.Interface().(*slipwayv1.NodePool)
	y, _ := b.Interface().(*slipwayv1.NodePool)
	switch fd.FullName() {
	case "slipway.v1.NodePool.taints":
		return slices.EqualFunc(x.GetTaints(), y.GetTaints(), (*slipwayv1.Taint).EqualVT)
	case "slipway.v1.NodePool.network_tags":
		return slices.Equal(x.GetNetworkTags(), y.GetNetworkTags())
	default:
		return false
	}
}

// Clone returns a deep copy of s, which is empty if s is nil.
func Clone(s *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	if s == nil {
		return &slipwayv1.ClusterSpec{}
	}
	return s.CloneVT()
}

// WithoutPools returns a spec that shares everything with s but the pools.
func WithoutPools(s *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	rest := ShallowCopy(s)
	rest.NodePools = nil
	return rest
}

// ShallowCopy returns a message with the fields of m, which may be nil. It shares what they point to.
func ShallowCopy[M proto.Message](m M) M {
	from := m.ProtoReflect()
	out := from.New()
	for fd, value := range from.Range {
		out.Set(fd, value)
	}
	out.SetUnknown(from.GetUnknown())
	copied, _ := out.Interface().(M)
	return copied
}
