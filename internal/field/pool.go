package field

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// The maps of pools are most of a large spec, and protobuf's reflection allocates
// for each entry that it touches. So this file reaches them directly. A map that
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

// Clone returns a deep copy of s, which is empty if s is nil.
func Clone(s *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	if s != nil && !slices.ContainsFunc(s.GetNodePools(), hasLargeMaps) {
		return proto.CloneOf(s)
	}
	out := proto.CloneOf(WithoutPools(s))
	for _, pool := range s.GetNodePools() {
		out.NodePools = append(out.NodePools, clonePool(pool))
	}
	return out
}

// hasLargeMaps reports whether clonePool saves more on the maps than it spends on the rest.
func hasLargeMaps(pool *slipwayv1.NodePool) bool {
	return len(pool.GetLabels())+len(pool.GetResourceLabels())+len(pool.GetMetadata()) > 16
}

func clonePool(pool *slipwayv1.NodePool) *slipwayv1.NodePool {
	rest := ShallowCopy(pool)
	rest.Labels, rest.ResourceLabels, rest.Metadata = nil, nil, nil
	out := proto.CloneOf(rest)
	out.Labels, out.ResourceLabels, out.Metadata = maps.Clone(pool.GetLabels()), maps.Clone(pool.GetResourceLabels()), maps.Clone(pool.GetMetadata())
	return out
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
