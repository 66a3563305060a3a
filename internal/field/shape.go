package field

import (
	"iter"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// isNamedList reports whether fd is a list whose elements are addressed and
// merged by name. Every other list is one value.
func isNamedList(fd protoreflect.FieldDescriptor) bool {
	name := fd.FullName()
	return name == "slipway.v1.ClusterSpec.node_pools" || name == "slipway.v1.Maintenance.exclusions"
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

func messagesOf(list protoreflect.List) iter.Seq[protoreflect.Message] {
	return func(yield func(protoreflect.Message) bool) {
		for i := range list.Len() {
			if !yield(list.Get(i).Message()) {
				return
			}
		}
	}
}

// byName returns the elements of a named list. Of two with one name, it has the first.
func byName(list protoreflect.List) map[string]protoreflect.Message {
	elements := make(map[string]protoreflect.Message, list.Len())
	for m := range messagesOf(list) {
		if name := nameOf(m); elements[name] == nil {
			elements[name] = m
		}
	}
	return elements
}

func holdsMessages(message protoreflect.MessageDescriptor) bool {
	for i := range message.Fields().Len() {
		if fd := message.Fields().Get(i); fd.Message() != nil {
			return true
		}
	}
	return false
}
