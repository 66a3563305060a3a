package field

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// Values maps each smallest part that is set to its value as text. A pool or
// an exclusion always has at least its name.
type Values map[Path]string

// Flatten returns everything that c sets.
func Flatten(c *slipwayv1.Cluster) Values { return flatten(c.ProtoReflect(), "", everything) }

// FlattenSpec returns everything that s sets.
func FlattenSpec(s *slipwayv1.ClusterSpec) Values { return flatten(s.ProtoReflect(), Spec, everything) }

// A Leaf is one of the smallest parts of a spec, with its value.
type Leaf struct {
	Path Path
	Text string
}

// Select returns what s sets that overlaps the paths, sorted. It does not read the rest.
func Select(s *slipwayv1.ClusterSpec, paths Set) (leaves []Leaf) {
	if len(paths) == 0 {
		return nil
	}
	eachLeaf(s.ProtoReflect(), Spec, paths.Index().Overlaps, func(at Path, fd protoreflect.FieldDescriptor, value protoreflect.Value) {
		leaves = append(leaves, Leaf{at, Text(fd, value)})
	})
	slices.SortFunc(leaves, func(a, b Leaf) int { return strings.Compare(string(a.Path), string(b.Path)) })
	return leaves
}

// Leaves returns the paths of everything that s sets, sorted.
func Leaves(s *slipwayv1.ClusterSpec) (paths Set) {
	eachLeaf(s.ProtoReflect(), Spec, everything, func(at Path, _ protoreflect.FieldDescriptor, _ protoreflect.Value) {
		paths = append(paths, at)
	})
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Duplicates returns the pools and exclusions whose name s uses more than once.
func Duplicates(s *slipwayv1.ClusterSpec) (twice Set) {
	var all Set
	for _, pool := range s.GetNodePools() {
		all = append(all, Pool(pool.GetName()))
	}
	for _, exclusion := range s.GetMaintenance().GetExclusions() {
		all = append(all, Exclusions.Key(exclusion.GetName()))
	}
	slices.Sort(all)
	for i := 1; i < len(all); i++ {
		if all[i] == all[i-1] {
			twice = append(twice, all[i])
		}
	}
	return slices.Compact(twice)
}

// Paths returns the paths of v, sorted.
func (v Values) Paths() Set {
	paths := slices.AppendSeq(slices.Grow(Set(nil), len(v)), maps.Keys(v))
	slices.Sort(paths)
	return paths
}

// Diff returns the paths at which v and w differ; see the function Diff.
func (v Values) Diff(w Values) Set {
	var leaves, elements Set
	differs := func(path Path) {
		if parent, ok := strings.CutSuffix(string(path), "].name"); ok {
			elements = append(elements, Path(parent+"]"))
		}
		leaves = append(leaves, path)
	}
	for path, a := range v {
		if b, ok := w[path]; !ok || a != b {
			differs(path)
		}
	}
	for path := range w {
		if _, ok := v[path]; !ok {
			differs(path)
		}
	}
	return leaves.Without(elements).Union(elements)
}

// Text returns the value at a path that Diff returned; "" if it is unset.
func (v Values) Text(path Path) string {
	if text, ok := v[path]; ok {
		return text
	}
	return v[path.Child("name")]
}

func everything(Path) bool { return true }

func flatten(m protoreflect.Message, at Path, wanted func(Path) bool) Values {
	values := Values{}
	eachLeaf(m, at, wanted, func(path Path, fd protoreflect.FieldDescriptor, value protoreflect.Value) {
		values[path] = Text(fd, value)
	})
	return values
}

// eachLeaf visits the smallest parts that m sets, and enters no path that is not wanted.
func eachLeaf(m protoreflect.Message, at Path, wanted func(Path) bool, visit func(Path, protoreflect.FieldDescriptor, protoreflect.Value)) {
	for fd, value := range m.Range {
		switch path := at.Child(fd.JSONName()); {
		case !wanted(path):
		case fd.IsMap():
			for key, entry := range Entries(m, fd) {
				if path := path.Key(key); wanted(path) {
					visit(path, entryText(fd), protoreflect.ValueOfString(entry))
				}
			}
		case isNamedList(fd):
			for element := range messagesOf(value.List()) {
				if path := path.Key(nameOf(element)); wanted(path) {
					eachLeaf(element, path, wanted, visit)
				}
			}
		case IsObject(fd):
			eachMember(ObjectIn(m, fd), path, wanted, func(at Path, member *structpb.Value) { visit(at, memberField, valueOfMember(member)) })
		case isBranch(fd):
			eachLeaf(value.Message(), path, wanted, visit)
		default:
			visit(path, fd, value)
		}
	}
}

// Text renders the value of a field for people.
func Text(fd protoreflect.FieldDescriptor, value protoreflect.Value) string {
	switch {
	case fd.IsList():
		parts := make([]string, value.List().Len())
		for i := range parts {
			parts[i] = text(fd, value.List().Get(i))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case fd.IsMap():
		var parts []string
		for key, entry := range entryTexts(fd, value.Map()) {
			parts = append(parts, key+": "+entry)
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return text(fd, value)
	}
}

func entryTexts(fd protoreflect.FieldDescriptor, entries protoreflect.Map) map[string]string {
	texts := make(map[string]string, entries.Len())
	for key, value := range entries.Range {
		texts[key.String()] = text(fd.MapValue(), value)
	}
	return texts
}

// text renders a singular value, or one element of a list or map.
func text(fd protoreflect.FieldDescriptor, value protoreflect.Value) string {
	switch fd.Kind() {
	case protoreflect.MessageKind:
		return messageText(value.Message())
	case protoreflect.BoolKind:
		return strconv.FormatBool(value.Bool())
	case protoreflect.EnumKind:
		if known := fd.Enum().Values().ByNumber(value.Enum()); known != nil {
			return string(known.Name())
		}
	}
	return value.String()
}

func messageText(m protoreflect.Message) string {
	switch known := m.Interface().(type) {
	case *timestamppb.Timestamp:
		return known.AsTime().Format(time.RFC3339Nano)
	case *durationpb.Duration:
		return known.AsDuration().String()
	case *structpb.Struct:
		return MemberText(structpb.NewStructValue(known))
	case *structpb.Value:
		return MemberText(known)
	}
	out, separator := append(make([]byte, 0, 128), '{'), ""
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		if fd := fields.Get(i); m.Has(fd) {
			out = append(out, separator+fd.JSONName()+": "...)
			out, separator = append(out, Text(fd, m.Get(fd))...), ", "
		}
	}
	return string(append(out, '}'))
}
