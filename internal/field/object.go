package field

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"
)

// A spec's `gke` fields are JSON objects. Their parts are addressed, compared and merged
// as a message's are: objects member by member, and anything else as one value.

// IsObject reports whether fd holds a JSON object.
func IsObject(fd protoreflect.FieldDescriptor) bool {
	return fd.Message() != nil && fd.Message().FullName() == "google.protobuf.Struct"
}

// ObjectIn returns the JSON object in a field of m, which is nil if it is unset.
func ObjectIn(m protoreflect.Message, fd protoreflect.FieldDescriptor) *structpb.Struct {
	object, _ := m.Get(fd).Message().Interface().(*structpb.Struct)
	return object
}

// Member returns the path of a member of the JSON object at p. One that is not a
// plain name, such as a sysctl, is in brackets as a map's key is.
func (p Path) Member(name string) Path {
	plain := func(r rune) bool {
		return r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	}
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return !plain(r) }) {
		return p.Key(name)
	}
	return p.Child(name)
}

// InObject reports whether the path lies inside the JSON object of a cluster or a pool.
func (p Path) InObject() bool {
	element, inElement := p.Element()
	if !inElement {
		element = Spec
	}
	return p != element.Child("gke") && element.Child("gke").Covers(p)
}

// Members returns the names on the way from the object at p to q, which p must cover.
func (p Path) Members(q Path) (names []string) {
	for rest := string(q[len(p):]); rest != ""; {
		var name string
		if rest[0] == '[' {
			name, rest, _ = strings.Cut(rest[1:], "]")
		} else if end := strings.IndexAny(rest[1:], ".["); end >= 0 {
			name, rest = rest[1:1+end], rest[1+end:]
		} else {
			name, rest = rest[1:], ""
		}
		names = append(names, name)
	}
	return names
}

// memberField describes a member's value, for Text.
var memberField = (*structpb.Struct)(nil).ProtoReflect().Descriptor().Fields().ByName("fields").MapValue()

// valueOfMember gives a value that is not valid for nil.
func valueOfMember(member *structpb.Value) protoreflect.Value {
	if member == nil {
		return protoreflect.Value{}
	}
	return protoreflect.ValueOfMessage(member.ProtoReflect())
}

// branch returns the members of a value that is an object with any. An empty one is a value in itself.
func branch(v *structpb.Value) (object *structpb.Struct, ok bool) {
	return v.GetStructValue(), len(v.GetStructValue().GetFields()) > 0
}

func eachMember(object *structpb.Struct, at Path, wanted func(Path) bool, visit func(Path, *structpb.Value)) {
	for name, member := range object.GetFields() {
		switch inner, isBranch := branch(member); {
		case !wanted(at.Member(name)):
		case isBranch:
			eachMember(inner, at.Member(name), wanted, visit)
		default:
			visit(at.Member(name), member)
		}
	}
}

func (c *comparison) objects(at Path, from, to *structpb.Struct) {
	for name, member := range to.GetFields() {
		c.members(at.Member(name), from.GetFields()[name], member)
	}
	for name, member := range from.GetFields() {
		if !c.skipRemoved && to.GetFields()[name] == nil {
			c.members(at.Member(name), member, nil)
		}
	}
}

func (c *comparison) members(at Path, from, to *structpb.Value) {
	fromInner, fromBranches := branch(from)
	toInner, toBranches := branch(to)
	if fromBranches || toBranches {
		c.objects(at, fromInner, toInner)
	}
	if fromBranches {
		from = nil
	}
	if toBranches {
		to = nil
	}
	skipped := to == nil && (from == nil || c.skipRemoved) || from != nil && to != nil && (c.skipChanged || MemberText(from) == MemberText(to))
	if !skipped {
		c.report(at, memberField, valueOfMember(from), valueOfMember(to))
	}
}

// mergeObjects moves the members of src into dst.
func mergeObjects(dst, src *structpb.Struct) {
	for name, member := range src.GetFields() {
		inner, isBranch := branch(dst.GetFields()[name])
		switch {
		case isBranch && member.GetStructValue() != nil:
			mergeObjects(inner, member.GetStructValue())
		case dst.Fields == nil:
			dst.Fields = map[string]*structpb.Value{name: member}
		default:
			dst.Fields[name] = member
		}
	}
}

// spliceObjects is splice for JSON objects. It drops those that it leaves empty.
func spliceObjects(base, from *structpb.Struct, at Path, paths *Index) *structpb.Struct {
	out := map[string]*structpb.Value{}
	maps.Copy(out, from.GetFields())
	maps.Copy(out, base.GetFields())
	for name := range out {
		was, other := base.GetFields()[name], from.GetFields()[name]
		switch path := at.Member(name); {
		case !paths.Overlaps(path):
			out[name] = was
		case paths.Covers(path):
			out[name] = other
		default:
			out[name] = nil
			if inner := spliceObjects(was.GetStructValue(), other.GetStructValue(), path, paths); len(inner.GetFields()) > 0 {
				out[name] = structpb.NewStructValue(inner)
			}
		}
	}
	maps.DeleteFunc(out, func(_ string, member *structpb.Value) bool { return member == nil })
	return &structpb.Struct{Fields: out}
}

// MemberText renders a JSON value for people, as Text does a field.
func MemberText(v *structpb.Value) string {
	var parts []string
	switch kind := v.GetKind().(type) {
	case *structpb.Value_StringValue:
		return kind.StringValue
	case *structpb.Value_BoolValue:
		return strconv.FormatBool(kind.BoolValue)
	case *structpb.Value_NumberValue:
		return strconv.FormatFloat(kind.NumberValue, 'f', -1, 64)
	case *structpb.Value_ListValue:
		for _, item := range kind.ListValue.GetValues() {
			parts = append(parts, innerText(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case *structpb.Value_StructValue:
		for _, name := range slices.Sorted(maps.Keys(kind.StructValue.GetFields())) {
			parts = append(parts, name+": "+innerText(kind.StructValue.GetFields()[name]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return "null"
	}
}

// innerText quotes text that would make two different lists or objects read alike.
func innerText(v *structpb.Value) string {
	if text, ok := v.GetKind().(*structpb.Value_StringValue); ok && (text.StringValue == "" || strings.ContainsAny(text.StringValue, `,[]{}"`)) {
		return strconv.Quote(text.StringValue)
	}
	return MemberText(v)
}
