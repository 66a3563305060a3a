package settings

import (
	"math"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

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

// oneEnum adapts a getter for the Enums of a setting.
func oneEnum[G proto.Message, E protoreflect.Enum](read func(G) E) func(G) []protoreflect.Enum {
	return func(g G) []protoreflect.Enum { return []protoreflect.Enum{read(g)} }
}

func asEnums[E protoreflect.Enum](values []E) []protoreflect.Enum {
	return mapped(values, func(e E) protoreflect.Enum { return e })
}

func narrow(n int64) int32 { return int32(min(n, math.MaxInt32)) }

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func mapped[A, B any](list []A, f func(A) B) (out []B) {
	for _, a := range list {
		out = append(out, f(a))
	}
	return out
}

// where returns the members of a list that keep accepts.
func where[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(v T) bool { return !keep(v) })
}

func minus(list, other []string) []string {
	sorted := slices.Sorted(slices.Values(other))
	return where(list, func(v string) bool {
		_, found := slices.BinarySearch(sorted, v)
		return !found
	})
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
