package field

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// Diff returns the paths at which two specs differ, sorted. A pool or an
// exclusion that only one of them has is one path.
func Diff(a, b *slipwayv1.ClusterSpec) (paths Set) {
	c := comparison{report: func(at Path, _ protoreflect.FieldDescriptor, _, _ protoreflect.Value) { paths = append(paths, at) }}
	c.messages(Spec, a.ProtoReflect(), b.ProtoReflect())
	if c.ambiguous {
		return FlattenSpec(a).Diff(FlattenSpec(b))
	}
	slices.Sort(paths)
	return paths
}

// A Change is a part of a spec that gets a new value.
type Change struct {
	Path     Path
	From, To string // as text; for a whole pool or exclusion, its name
}

// Changes returns the part of Diff that the second spec sets, with the values.
// Every pool and exclusion must have a name of its own.
func Changes(from, to *slipwayv1.ClusterSpec) []Change {
	return listChanges(comparison{skipRemoved: true}, from, to)
}

// Additions returns those of the Changes at which the first spec sets nothing.
func Additions(from, to *slipwayv1.ClusterSpec) []Change {
	return listChanges(comparison{skipRemoved: true, skipChanged: true}, from, to)
}

func listChanges(c comparison, from, to *slipwayv1.ClusterSpec) (changes []Change) {
	c.report = func(at Path, fd protoreflect.FieldDescriptor, from, to protoreflect.Value) {
		change := Change{Path: at}
		if from.IsValid() {
			change.From = Text(fd, from)
		}
		if to.IsValid() {
			change.To = Text(fd, to)
		}
		changes = append(changes, change)
	}
	c.messages(Spec, from.ProtoReflect(), to.ProtoReflect())
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(string(a.Path), string(b.Path)) })
	return changes
}

// A comparison walks two specs side by side.
type comparison struct {
	// report is called for each difference. A value that is unset is not valid.
	report func(at Path, fd protoreflect.FieldDescriptor, from, to protoreflect.Value)
	// These leave out what only the first spec sets, and what both set.
	skipRemoved, skipChanged bool
	// ambiguous is set on meeting a pool or exclusion that no path names alone,
	// because its name is empty, is repeated or has brackets in it.
	ambiguous bool
}

func (c *comparison) messages(at Path, from, to protoreflect.Message) {
	fields := to.Descriptor().Fields()
	for i := range fields.Len() {
		fd := fields.Get(i)
		if !to.Has(fd) && (c.skipRemoved || !from.Has(fd)) {
			continue
		}
		switch {
		case fd.IsMap():
			c.entries(at.Child(fd.JSONName()), entryText(fd), Entries(from, fd), Entries(to, fd))
		case isNamedList(fd):
			c.elements(at.Child(fd.JSONName()), from.Get(fd).List(), to.Get(fd).List())
		case IsObject(fd):
			c.objects(at.Child(fd.JSONName()), ObjectIn(from, fd), ObjectIn(to, fd))
		case isBranch(fd):
			c.messages(at.Child(fd.JSONName()), from.Get(fd).Message(), to.Get(fd).Message())
		case equalPoolLists(from, to, fd):
		case !c.skipChanged || !from.Has(fd):
			if a, b := valueIfSet(from, fd), valueIfSet(to, fd); !same(fd, a, b) {
				c.report(at.Child(fd.JSONName()), fd, a, b)
			}
		}
	}
}

func (c *comparison) entries(at Path, fd protoreflect.FieldDescriptor, from, to map[string]string) {
	shared := 0
	for key, b := range to {
		a, ok := from[key]
		if !ok {
			c.report(at.Key(key), fd, protoreflect.Value{}, protoreflect.ValueOfString(b))
			continue
		}
		if shared++; a != b && !c.skipChanged {
			c.report(at.Key(key), fd, protoreflect.ValueOfString(a), protoreflect.ValueOfString(b))
		}
	}
	if c.skipRemoved || shared == len(from) {
		return
	}
	for key, a := range from {
		if _, ok := to[key]; !ok {
			c.report(at.Key(key), fd, protoreflect.ValueOfString(a), protoreflect.Value{})
		}
	}
}

func (c *comparison) elements(at Path, from, to protoreflect.List) {
	before, after := byName(from), byName(to)
	c.ambiguous = c.ambiguous || len(before) < from.Len() || len(after) < to.Len()
	for name, b := range after {
		c.checkName(name)
		if a, ok := before[name]; ok {
			c.messages(at.Key(name), a, b)
		} else {
			c.report(at.Key(name), nameField(b), protoreflect.Value{}, protoreflect.ValueOfString(name))
		}
	}
	for name, a := range before {
		if after[name] == nil && !c.skipRemoved {
			c.checkName(name)
			c.report(at.Key(name), nameField(a), protoreflect.ValueOfString(name), protoreflect.Value{})
		}
	}
}

func (c *comparison) checkName(name string) {
	c.ambiguous = c.ambiguous || name == "" || strings.ContainsAny(name, "[]")
}

func valueIfSet(m protoreflect.Message, fd protoreflect.FieldDescriptor) protoreflect.Value {
	if !m.Has(fd) {
		return protoreflect.Value{}
	}
	return m.Get(fd)
}

// same reports whether both values are set and read alike. Text has the last
// word on messages and lists, so that Diff always agrees with Values.Diff.
func same(fd protoreflect.FieldDescriptor, a, b protoreflect.Value) bool {
	switch {
	case !a.IsValid() || !b.IsValid():
		return false
	case fd.IsList():
		return sameList(fd, a.List(), b.List())
	default:
		return a.Equal(b) || fd.Message() != nil && Text(fd, a) == Text(fd, b)
	}
}

func sameList(fd protoreflect.FieldDescriptor, a, b protoreflect.List) bool {
	i := equalItems(a, b)
	if i == a.Len() || i == b.Len() {
		return a.Len() == b.Len()
	}
	// Lists that part here can still read alike, as ["a, b"] and ["a", "b"] do.
	x, y := text(fd, a.Get(i)), text(fd, b.Get(i))
	return (strings.HasPrefix(x, y) || strings.HasPrefix(y, x)) && Text(fd, protoreflect.ValueOfList(a)) == Text(fd, protoreflect.ValueOfList(b))
}

// equalItems returns how many items at the start of two lists are equal.
func equalItems(a, b protoreflect.List) int {
	n := min(a.Len(), b.Len())
	for i := range n {
		if !a.Get(i).Equal(b.Get(i)) {
			return i
		}
	}
	return n
}
