package field

import (
	"cmp"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// namedLists are the lists whose elements are addressed and merged by name.
// Every other list is one value.
var namedLists = map[protoreflect.FullName]bool{
	"slipway.v1.ClusterSpec.node_pools": true,
	"slipway.v1.Maintenance.exclusions": true,
}

// isBranch reports whether fd holds a message with addressable fields of its
// own, as opposed to one value such as a timestamp.
func isBranch(fd protoreflect.FieldDescriptor) bool {
	return fd.Message() != nil && !fd.IsList() && !fd.IsMap() && fd.Message().ParentFile().Package() != "google.protobuf"
}

func nameField(m protoreflect.Message) protoreflect.FieldDescriptor {
	return m.Descriptor().Fields().ByName("name")
}

func nameOf(m protoreflect.Message) string { return m.Get(nameField(m)).String() }

// element returns the element of a named list that has the name, or nil.
func element(list protoreflect.List, name string) protoreflect.Message {
	for i := range list.Len() {
		if m := list.Get(i).Message(); nameOf(m) == name {
			return m
		}
	}
	return nil
}

// Merge returns base with everything that patch sets laid over it: maps by
// key, pools and exclusions by name, other lists whole. It removes nothing.
func Merge(base, patch *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	return merged(base, patch, false)
}

// Combine is Merge, except that lists keep the elements of both specs.
func Combine(a, b *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec { return merged(a, b, true) }

func merged(base, patch *slipwayv1.ClusterSpec, joinLists bool) *slipwayv1.ClusterSpec {
	out := cmp.Or(proto.CloneOf(base), &slipwayv1.ClusterSpec{})
	merge(out.ProtoReflect(), proto.CloneOf(patch).ProtoReflect(), joinLists)
	Prune(out)
	return out
}

// merge moves parts of src into dst.
func merge(dst, src protoreflect.Message, joinLists bool) {
	for fd, value := range src.Range {
		switch {
		case !dst.Has(fd):
			dst.Set(fd, value)
		case fd.IsMap():
			for key, entry := range value.Map().Range {
				dst.Mutable(fd).Map().Set(key, entry)
			}
		case isBranch(fd):
			merge(dst.Mutable(fd).Message(), value.Message(), joinLists)
		case namedLists[fd.FullName()] || (fd.IsList() && joinLists):
			mergeList(dst.Mutable(fd).List(), value.List(), namedLists[fd.FullName()], joinLists)
		default:
			dst.Set(fd, value)
		}
	}
}

func mergeList(dst, src protoreflect.List, named, joinLists bool) {
	for i := range src.Len() {
		item := src.Get(i)
		if named {
			if twin := element(dst, nameOf(item.Message())); twin != nil {
				merge(twin, item.Message(), joinLists)
				continue
			}
		}
		if !contains(dst, item) {
			dst.Append(item)
		}
	}
}

func contains(list protoreflect.List, item protoreflect.Value) bool {
	for i := range list.Len() {
		if list.Get(i).Equal(item) {
			return true
		}
	}
	return false
}

// Overlay returns base with each of the paths as it is in from, set or not.
// It changes neither argument.
func Overlay(base, from *slipwayv1.ClusterSpec, paths Set) *slipwayv1.ClusterSpec {
	out := Replace(&slipwayv1.Cluster{Spec: base}, &slipwayv1.Cluster{Spec: from}, paths).GetSpec()
	if out == nil {
		return &slipwayv1.ClusterSpec{}
	}
	return out
}

// Replace is Overlay for a whole Cluster.
func Replace(base, from *slipwayv1.Cluster, paths Set) *slipwayv1.Cluster {
	out := proto.CloneOf(base)
	replace(out.ProtoReflect(), proto.CloneOf(from).ProtoReflect(), "", paths)
	Prune(out)
	return out
}

func replace(dst, src protoreflect.Message, at Path, paths Set) {
	fields := dst.Descriptor().Fields()
	for i := range fields.Len() {
		fd := fields.Get(i)
		if !dst.Has(fd) && !src.Has(fd) {
			continue
		}
		path := at.Child(fd.JSONName())
		switch {
		case !paths.Overlaps(path):
		case paths.Covers(path):
			replaceWhole(dst, src, fd)
		case fd.IsMap():
			replaceEntries(dst.Mutable(fd).Map(), src.Get(fd).Map(), path, paths)
		case namedLists[fd.FullName()]:
			replaceElements(dst, src.Get(fd).List(), fd, path, paths)
		case isBranch(fd):
			replace(dst.Mutable(fd).Message(), src.Get(fd).Message(), path, paths.Within(Set{path}))
		default: // a path into something that is one value
			replaceWhole(dst, src, fd)
		}
	}
}

func replaceWhole(dst, src protoreflect.Message, fd protoreflect.FieldDescriptor) {
	if src.Has(fd) {
		dst.Set(fd, src.Get(fd))
	} else {
		dst.Clear(fd)
	}
}

func replaceEntries(dst, src protoreflect.Map, at Path, paths Set) {
	for key := range dst.Range {
		if paths.Covers(at.Key(key.String())) {
			dst.Clear(key)
		}
	}
	for key, value := range src.Range {
		if paths.Covers(at.Key(key.String())) {
			dst.Set(key, value)
		}
	}
}

func replaceElements(dst protoreflect.Message, src protoreflect.List, fd protoreflect.FieldDescriptor, at Path, paths Set) {
	old, out := dst.Get(fd).List(), dst.NewField(fd).List()
	for i := range old.Len() {
		m := old.Get(i).Message()
		path, from := at.Key(nameOf(m)), element(src, nameOf(m))
		switch {
		case from == nil && paths.Covers(path):
			continue
		case from == nil:
			from = m.New()
			from.Set(nameField(m), m.Get(nameField(m)))
		}
		replace(m, from, path, paths)
		out.Append(protoreflect.ValueOfMessage(m))
	}
	for i := range src.Len() {
		from := src.Get(i).Message()
		if path := at.Key(nameOf(from)); paths.Overlaps(path) && element(old, nameOf(from)) == nil {
			m := from.New()
			m.Set(nameField(m), from.Get(nameField(m)))
			replace(m, from, path, paths)
			out.Append(protoreflect.ValueOfMessage(m))
		}
	}
	dst.Set(fd, protoreflect.ValueOfList(out))
}

// Prune clears the empty messages inside m, since empty means unset.
func Prune(m proto.Message) { prune(m.ProtoReflect()) }

func prune(m protoreflect.Message) (empty bool) {
	empty = true
	for fd, value := range m.Range {
		switch {
		case isBranch(fd) && prune(value.Message()):
			m.Clear(fd)
			continue
		case fd.IsList() && fd.Message() != nil:
			for i := range value.List().Len() {
				prune(value.List().Get(i).Message())
			}
		}
		empty = false
	}
	return empty
}
