package field

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// Merge returns base with everything that patch sets laid over it: maps by
// key, pools and exclusions by name, other lists whole. It removes nothing.
func Merge(base, patch *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	return merged(base, patch, false)
}

// Combine is Merge, except that lists keep the elements of both specs.
func Combine(a, b *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec { return merged(a, b, true) }

func merged(base, patch *slipwayv1.ClusterSpec, joinLists bool) *slipwayv1.ClusterSpec {
	out := Clone(base)
	merge(out.ProtoReflect(), Clone(patch).ProtoReflect(), joinLists)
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
			copyEntries(dst, src, fd, func(string) bool { return true })
		case IsObject(fd):
			mergeObjects(ObjectIn(dst, fd), ObjectIn(src, fd))
		case isBranch(fd):
			merge(dst.Mutable(fd).Message(), value.Message(), joinLists)
		case isNamedList(fd):
			mergeElements(dst.Mutable(fd).List(), value.List(), joinLists)
		case equalPoolLists(dst, src, fd):
		case fd.IsList() && joinLists:
			appendMissing(dst.Mutable(fd).List(), value.List(), fd)
		default:
			dst.Set(fd, value)
		}
	}
}

func mergeElements(dst, src protoreflect.List, joinLists bool) {
	twins := byName(dst)
	for m := range messagesOf(src) {
		if name := nameOf(m); twins[name] != nil {
			merge(twins[name], m, joinLists)
		} else {
			dst.Append(protoreflect.ValueOfMessage(m))
			twins[name] = m
		}
	}
}

func appendMissing(dst, src protoreflect.List, fd protoreflect.FieldDescriptor) {
	if equalItems(dst, src) == src.Len() {
		return
	}
	// Messages cannot be keys, so items are grouped by their text.
	held := make(map[string][]protoreflect.Value, dst.Len())
	for i := range dst.Len() {
		key := text(fd, dst.Get(i))
		held[key] = append(held[key], dst.Get(i))
	}
	for i := range src.Len() {
		item := src.Get(i)
		if key := text(fd, item); !slices.ContainsFunc(held[key], item.Equal) {
			dst.Append(item)
			held[key] = append(held[key], item)
		}
	}
}

// Overlay returns base with each of the paths as it is in from, set or not.
// It changes neither argument.
func Overlay(base, from *slipwayv1.ClusterSpec, paths Set) *slipwayv1.ClusterSpec {
	spliced, _ := splice(base.ProtoReflect(), from.ProtoReflect(), Spec, paths.Index()).Interface().(*slipwayv1.ClusterSpec)
	out := Clone(spliced)
	Prune(out)
	return out
}

// Replace is Overlay for a whole Cluster.
func Replace(base, from *slipwayv1.Cluster, paths Set) *slipwayv1.Cluster {
	spliced, _ := spliceFields(base.ProtoReflect(), from.ProtoReflect(), "", paths.Index()).Interface().(*slipwayv1.Cluster)
	out := spliced.CloneVT()
	Prune(out)
	return out
}

// splice returns base with the paths as they are in from. The result shares its
// parts with both, so that the caller clones nothing that is then replaced.
func splice(base, from protoreflect.Message, at Path, paths *Index) protoreflect.Message {
	switch {
	case !paths.Overlaps(at):
		return base
	case paths.Covers(at):
		return from
	default:
		return spliceFields(base, from, at, paths)
	}
}

func spliceFields(base, from protoreflect.Message, at Path, paths *Index) protoreflect.Message {
	out := base.New()
	out.SetUnknown(base.GetUnknown())
	fields := base.Descriptor().Fields()
	for i := range fields.Len() {
		fd := fields.Get(i)
		if !base.Has(fd) && !from.Has(fd) {
			continue
		}
		switch path := at.Child(fd.JSONName()); {
		case !paths.Overlaps(path):
			share(out, base, fd)
		case paths.Covers(path):
			share(out, from, fd)
		case fd.IsMap():
			named := func(key string) bool { return paths.whole[path.Key(key)] } // nothing above the entries is whole
			copyEntries(out, base, fd, func(key string) bool { return !named(key) })
			copyEntries(out, from, fd, named)
		case isNamedList(fd):
			spliceElements(out.Mutable(fd).List(), base.Get(fd).List(), from.Get(fd).List(), path, paths)
		case IsObject(fd):
			out.Set(fd, protoreflect.ValueOfMessage(spliceObjects(ObjectIn(base, fd), ObjectIn(from, fd), path, paths).ProtoReflect()))
		case isBranch(fd):
			out.Set(fd, protoreflect.ValueOfMessage(splice(base.Get(fd).Message(), from.Get(fd).Message(), path, paths)))
		default: // a path into something that is one value
			share(out, from, fd)
		}
	}
	return out
}

func share(dst, src protoreflect.Message, fd protoreflect.FieldDescriptor) {
	if src.Has(fd) {
		dst.Set(fd, src.Get(fd))
	}
}

func spliceElements(out, base, from protoreflect.List, at Path, paths *Index) {
	inBase, inFrom := byName(base), byName(from)
	for m := range messagesOf(base) {
		switch name := nameOf(m); {
		case inFrom[name] != nil:
			out.Append(protoreflect.ValueOfMessage(splice(m, inFrom[name], at.Key(name), paths)))
		case !paths.Covers(at.Key(name)):
			out.Append(protoreflect.ValueOfMessage(splice(m, onlyName(m), at.Key(name), paths)))
		}
	}
	for m := range messagesOf(from) {
		if name := nameOf(m); inBase[name] == nil && paths.Overlaps(at.Key(name)) {
			out.Append(protoreflect.ValueOfMessage(splice(onlyName(m), m, at.Key(name), paths)))
		}
	}
}

// onlyName returns an element that has the name of m, and nothing else.
func onlyName(m protoreflect.Message) protoreflect.Message {
	bare := m.New()
	share(bare, m, nameField(m))
	return bare
}

// Prune clears the empty messages inside m, since empty means unset.
func Prune(m proto.Message) { prune(m.ProtoReflect()) }

func prune(m protoreflect.Message) (empty bool) {
	empty = true
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch fd := fields.Get(i); {
		case fd.Message() == nil || fd.IsMap():
			empty = empty && !m.Has(fd)
		case !m.Has(fd):
		case fd.IsList():
			empty = false
			if holdsMessages(fd.Message()) {
				for element := range messagesOf(m.Get(fd).List()) {
					prune(element)
				}
			}
		case isBranch(fd) && prune(m.Get(fd).Message()), IsObject(fd) && len(ObjectIn(m, fd).GetFields()) == 0:
			m.Clear(fd)
		default:
			empty = false
		}
	}
	return empty
}
