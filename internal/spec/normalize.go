package spec

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// Normalize returns a copy of a spec without its empty parts, and with one spelling
// and one order for what means the same. It adds no defaults.
func (s *Schema) Normalize(cluster *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	cluster = field.Clone(cluster)
	s.normalizeInPlace(cluster)
	return cluster
}

func (s *Schema) normalizeInPlace(cluster *slipwayv1.ClusterSpec) {
	for r, part := range eachSet(s.normalizing, Name{}, cluster) {
		m, fd := part.holder(r.Field), r.Field.descriptor()
		switch {
		case r.Normalize != nil:
			r.Normalize(part)
		case fd.Enum() != nil:
			sortEnums(r.Field.value(m).List())
		case fd.Kind() == protoreflect.StringKind:
			r.respell(m)
		}
	}
	field.Prune(cluster)
}

func (r *Rule) respell(m proto.Message) {
	written := r.Field.texts(m)
	texts := slices.Clone(written)
	for i := range texts {
		if r.Spelling != nil {
			texts[i] = r.Spelling(texts[i])
		}
	}
	if !r.Field.descriptor().IsList() {
		Put(m, r.Field, texts[0])
	} else if texts = set(texts); !slices.Equal(texts, written) {
		Put(m, r.Field, texts)
	}
}

func sortEnums(list protoreflect.List) {
	numbers := make([]protoreflect.EnumNumber, list.Len())
	for i := range numbers {
		numbers[i] = list.Get(i).Enum()
	}
	list.Truncate(0)
	for _, number := range set(numbers) {
		list.Append(protoreflect.ValueOfEnum(number))
	}
}

// set sorts a list and drops its repeats and empty members.
func set[T cmp.Ordered](list []T) []T {
	var empty T
	list = slices.DeleteFunc(list, func(v T) bool { return v == empty })
	slices.Sort(list)
	return slices.Compact(list)
}

// SetBy sorts messages by a key, and drops the repeats and the empty ones. Those
// that share a key but differ stay, for Distinct to refuse.
func SetBy[M interface {
	SizeVT() int
	EqualVT(M) bool
}](list []M, key func(M) string) []M {
	type member struct {
		key     string
		message M
	}
	members := make([]member, 0, len(list))
	for _, m := range list {
		if m.SizeVT() > 0 {
			members = append(members, member{key(m), m})
		}
	}
	slices.SortStableFunc(members, func(a, b member) int { return strings.Compare(a.key, b.key) })
	list = list[:0]
	for _, m := range slices.CompactFunc(members, func(a, b member) bool { return a.key == b.key && a.message.EqualVT(b.message) }) {
		list = append(list, m.message)
	}
	return list
}

// Resolve returns a spec normalised and with what it implies spelt out: details turn
// their feature on, a feature that is off has no details, and short names are
// full paths. Checks and plans work on this form; records never hold it.
func (s *Schema) Resolve(name Name, cluster *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	cluster = s.Normalize(cluster)
	s.spellOut(name, cluster)
	return cluster
}

// spellOut resolves, in place, a spec that is normalised.
func (s *Schema) spellOut(name Name, cluster *slipwayv1.ClusterSpec) {
	walk(cluster.ProtoReflect(), field.Spec, func(m protoreflect.Message, _ field.Path) bool {
		settleSwitch(m)
		return true
	})
	for r, part := range eachSet(s.resolving, name, cluster) {
		switch m := part.holder(r.Field); {
		case r.Resolve != nil:
			r.Resolve(part)
		case r.Implies.Contradicted(m):
			Clear(m, r.Field)
		default:
			r.Implies.apply(m)
		}
	}
	field.Prune(cluster)
}

// switchOf returns the field that turns a message's feature on, or nil.
func switchOf(m protoreflect.Message) protoreflect.FieldDescriptor {
	return m.Descriptor().Fields().ByName("enabled")
}

// settleSwitch applies "details imply enabled" to a message that has that field.
func settleSwitch(m protoreflect.Message) {
	switch enabled := switchOf(m); {
	case enabled == nil:
	case turnedOff(m):
		for fd := range m.Range {
			if fd != enabled {
				m.Clear(fd)
			}
		}
	case hasDetails(m):
		m.Set(enabled, protoreflect.ValueOfBool(true))
	}
}

func turnedOff(m protoreflect.Message) bool {
	enabled := switchOf(m)
	return enabled != nil && m.Has(enabled) && !m.Get(enabled).Bool()
}

// hasDetails ignores false and 0, which forms send for a feature that nobody touched.
func hasDetails(m protoreflect.Message) bool {
	for fd, value := range m.Range {
		if fd != switchOf(m) && !isZero(fd, value) {
			return true
		}
	}
	return false
}
