package spec

import (
	"iter"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// walk visits m and, if visit says to descend, every message of ours inside it.
func walk(m protoreflect.Message, at field.Path, visit func(protoreflect.Message, field.Path) (descend bool)) {
	if !visit(m, at) {
		return
	}
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		fd := fields.Get(i)
		if fd.Message() == nil || fd.IsMap() || !m.Has(fd) || fd.Message().ParentFile().Package() == "google.protobuf" {
			continue
		}
		path := at.Child(fd.JSONName())
		if !fd.IsList() {
			walk(m.Get(fd).Message(), path, visit)
			continue
		}
		for list, j := m.Get(fd).List(), 0; j < list.Len(); j++ {
			element := list.Get(j).Message()
			switch named := element.Interface().(type) {
			case *slipwayv1.NodePool:
				walk(element, Entry(path, named.GetName()), visit)
			case *slipwayv1.Maintenance_Exclusion:
				walk(element, Entry(path, named.GetName()), visit)
			default:
				walk(element, path, visit)
			}
		}
	}
}

// Entry returns the path of an entry, or of its container if the key cannot stand in a path.
func Entry(container field.Path, key string) field.Path {
	if key == "" || len(key) > maxText || strings.ContainsAny(key, "[]") || !Printable(key) {
		return container
	}
	return container.Key(key)
}

// setFields yields the fields that m sets. Unlike m.Range, it keeps their order.
func setFields(m protoreflect.Message) iter.Seq[protoreflect.FieldDescriptor] {
	return func(yield func(protoreflect.FieldDescriptor) bool) {
		fields := m.Descriptor().Fields()
		for i := range fields.Len() {
			if fd := fields.Get(i); m.Has(fd) && !yield(fd) {
				return
			}
		}
	}
}

// A text is a string in a spec: the value of a field, a member of a list, or a
// key or a value of a map.
type text struct {
	content string
	parent  field.Path // of the message that has the field
	fd      protoreflect.FieldDescriptor
	key     string // if it is a value of a map
	limit   int
}

// path is a method because few texts are ever refused, and paths cost memory.
func (t text) path() field.Path { return Entry(t.parent.Child(t.fd.JSONName()), t.key) }

// eachText visits the strings in one field of m, which is at the path.
func eachText(m protoreflect.Message, at field.Path, fd protoreflect.FieldDescriptor, visit func(text)) {
	switch {
	case fd.IsMap():
		limit := maxText
		if fd.Name() == "metadata" {
			limit = maxMetadata
		}
		for key, value := range field.Entries(m, fd) {
			visit(text{content: key, parent: at, fd: fd, limit: maxText})
			visit(text{content: value, parent: at, fd: fd, key: key, limit: limit})
		}
	case fd.Kind() != protoreflect.StringKind:
	case fd.IsList():
		for list, i := m.Get(fd).List(), 0; i < list.Len(); i++ {
			visit(text{content: list.Get(i).String(), parent: at, fd: fd, limit: maxText})
		}
	default:
		visit(text{content: m.Get(fd).String(), parent: at, fd: fd, limit: maxText})
	}
}
