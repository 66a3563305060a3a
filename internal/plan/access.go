package plan

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// plain lists the types of the fields that a value can declare. A list is a set.
type plain interface {
	bool | int32 | string | []string
}

// locate returns the message that holds the field at a dotted path, which is
// read-only unless grow is set.
func locate(m proto.Message, path string, grow bool) (protoreflect.Message, protoreflect.FieldDescriptor) {
	parent := m.ProtoReflect()
	for {
		name, rest, nested := strings.Cut(path, ".")
		fd := parent.Descriptor().Fields().ByJSONName(name)
		switch {
		case !nested:
			return parent, fd
		case grow:
			parent = parent.Mutable(fd).Message()
		default:
			parent = parent.Get(fd).Message()
		}
		path = rest
	}
}

func has(m proto.Message, path string) bool {
	parent, fd := locate(m, path, false)
	return parent.Has(fd)
}

func unset(m proto.Message, paths ...string) {
	for _, path := range paths {
		if parent, fd := locate(m, path, false); parent.Has(fd) {
			parent.Clear(fd)
		}
	}
}

func get[T plain](m proto.Message, path string) (v T) {
	parent, fd := locate(m, path, false)
	switch stored, v := parent.Get(fd), any(&v); v := v.(type) {
	case *bool:
		*v = stored.Bool()
	case *int32:
		*v = int32(stored.Int())
	case *string:
		*v = stored.String()
	case *[]string:
		for i := range stored.List().Len() {
			*v = append(*v, stored.List().Get(i).String())
		}
	}
	return v
}

// put sets a field to what GKE shows, where a number that is 0 is not known.
func put[T plain](m proto.Message, path string, v T) {
	parent, fd := locate(m, path, true)
	switch v := any(v).(type) {
	case []string:
		for _, member := range v {
			parent.Mutable(fd).List().Append(protoreflect.ValueOfString(member))
		}
	default:
		if v != int32(0) {
			parent.Set(fd, protoreflect.ValueOf(v))
		}
	}
}

// equal compares values whose lists are sorted.
func equal[T plain](a, b T) bool {
	if list, ok := any(a).([]string); ok {
		other, _ := any(b).([]string)
		return slices.Equal(list, other)
	}
	return any(a) == any(b)
}

// ensure returns the message at p, making it first if need be.
func ensure[M any](p **M) *M {
	if *p == nil {
		*p = new(M)
	}
	return *p
}

// copyOf returns a copy of m to change, which is empty if m is nil.
func copyOf[M any, P interface {
	*M
	proto.Message
}](m P) P {
	if m == nil {
		return new(M)
	}
	return proto.CloneOf(m)
}

// namesake returns the value of the enum To that has the name of from, or 0.
func namesake[To interface {
	~int32
	protoreflect.Enum
}](from protoreflect.Enum) (to To) {
	if known := from.Descriptor().Values().ByNumber(from.Number()); known != nil {
		if twin := to.Descriptor().Values().ByName(known.Name()); twin != nil {
			return To(twin.Number())
		}
	}
	return 0
}

func mapped[A, B any](list []A, f func(A) B) []B {
	out := slices.Grow([]B(nil), len(list))
	for _, a := range list {
		out = append(out, f(a))
	}
	return out
}

// where returns the members of a list that keep accepts.
func where[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(v T) bool { return !keep(v) })
}

// firstOfEach returns the members of a list whose key no earlier member has.
func firstOfEach[T any, K comparable](list []T, key func(T) K) []T {
	seen := make(map[K]bool, len(list))
	return where(list, func(v T) bool {
		k := key(v)
		first := !seen[k]
		seen[k] = true
		return first
	})
}

func setOf[T comparable](list []T) map[T]bool {
	set := make(map[T]bool, len(list))
	for _, v := range list {
		set[v] = true
	}
	return set
}

func minus(list, other []string) []string {
	unwanted := setOf(other)
	return where(list, func(v string) bool { return !unwanted[v] })
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// named returns the member of a list that has the name, or nil.
func named[M interface{ GetName() string }](list []M, name string) (found M) {
	if i := slices.IndexFunc(list, func(m M) bool { return m.GetName() == name }); i >= 0 {
		return list[i]
	}
	return found
}

// byName returns the members of a list by their names, to look up many.
func byName[M interface{ GetName() string }](list []M) map[string]M {
	members := make(map[string]M, len(list))
	for _, m := range slices.Backward(list) {
		members[m.GetName()] = m
	}
	return members
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
