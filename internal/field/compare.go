package field

import (
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// Values maps each smallest part that is set to its value as text. A pool or
// an exclusion always has at least its name.
type Values map[Path]string

// Flatten returns everything that c sets.
func Flatten(c *slipwayv1.Cluster) Values {
	values := Values{}
	values.collect(c.ProtoReflect(), "")
	return values
}

// FlattenSpec returns everything that s sets.
func FlattenSpec(s *slipwayv1.ClusterSpec) Values { return Flatten(&slipwayv1.Cluster{Spec: s}) }

// Leaves returns the paths of everything that s sets, sorted.
func Leaves(s *slipwayv1.ClusterSpec) Set { return FlattenSpec(s).Paths() }

// Diff returns the paths at which two specs differ, sorted. A pool or an
// exclusion that only one of them has is one path.
func Diff(a, b *slipwayv1.ClusterSpec) Set { return FlattenSpec(a).Diff(FlattenSpec(b)) }

// Duplicates returns the pools and exclusions whose name s uses more than once.
func Duplicates(s *slipwayv1.ClusterSpec) (twice Set) {
	var all Set
	for _, pool := range s.GetNodePools() {
		all = append(all, Pool(pool.GetName()))
	}
	for _, exclusion := range s.GetMaintenance().GetExclusions() {
		all = append(all, Spec.Child("maintenance.exclusions").Key(exclusion.GetName()))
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
func (v Values) Paths() Set { return slices.Sorted(maps.Keys(v)) }

// Diff returns the paths at which v and w differ; see the function Diff.
func (v Values) Diff(w Values) Set {
	var leaves, elements Set
	for _, path := range v.Paths().Union(w.Paths()) {
		a, inV := v[path]
		b, inW := w[path]
		if inV == inW && a == b {
			continue
		}
		if parent, ok := strings.CutSuffix(string(path), "].name"); ok {
			elements = append(elements, Path(parent+"]"))
		}
		leaves = append(leaves, path)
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

func (v Values) collect(m protoreflect.Message, at Path) {
	for fd, value := range m.Range {
		path := at.Child(fd.JSONName())
		switch {
		case fd.IsMap():
			for key, entry := range value.Map().Range {
				v[path.Key(key.String())] = text(fd.MapValue(), entry)
			}
		case namedLists[fd.FullName()]:
			for i := range value.List().Len() {
				element := value.List().Get(i).Message()
				v.collect(element, path.Key(nameOf(element)))
			}
		case isBranch(fd):
			v.collect(value.Message(), path)
		default:
			v[path] = Text(fd, value)
		}
	}
}

// Text renders the value of a field for people.
func Text(fd protoreflect.FieldDescriptor, value protoreflect.Value) string {
	var parts []string
	switch {
	case fd.IsList():
		for i := range value.List().Len() {
			parts = append(parts, text(fd, value.List().Get(i)))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case fd.IsMap():
		for key, entry := range value.Map().Range {
			parts = append(parts, key.String()+": "+text(fd.MapValue(), entry))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return text(fd, value)
	}
}

// text renders a singular value, or one element of a list or map.
func text(fd protoreflect.FieldDescriptor, value protoreflect.Value) string {
	if fd.Enum() != nil {
		if known := fd.Enum().Values().ByNumber(value.Enum()); known != nil {
			return string(known.Name())
		}
	}
	if fd.Message() == nil {
		return value.String()
	}
	m := value.Message()
	switch known := m.Interface().(type) {
	case *timestamppb.Timestamp:
		return known.AsTime().Format(time.RFC3339Nano)
	case *durationpb.Duration:
		return known.AsDuration().String()
	}
	var parts []string
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		if inner := fields.Get(i); m.Has(inner) {
			parts = append(parts, inner.JSONName()+": "+Text(inner, m.Get(inner)))
		}
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
