// Package gkejson reads, checks and writes parts of GKE's messages as JSON objects, by
// Google's descriptors. It knows no field in particular: its caller says which may be used.
package gkejson

import (
	"iter"
	"slices"
	"strings"

	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// A Node is a field of a message, or at the root the message itself. A leaf is a
// field that is set as one value: anything but a message, and any list or map.
type Node struct {
	Field    protoreflect.FieldDescriptor // nil at the root
	Path     string                       // JSON names from the root, joined by dots
	Parent   *Node
	Children []*Node // of a message, or of the items of a list of messages

	// Refusal, if not empty, says why the field may not be set, and the way out.
	Refusal string
	// AnyOrder means that the list is a set, which is kept sorted.
	AnyOrder bool
	// EmptyMeans, if not nil, is the child whose 0 stands for the message with nothing in it.
	EmptyMeans *Node
}

// NewTree returns the root of a message's fields.
func NewTree(message protoreflect.MessageDescriptor) *Node {
	root := &Node{}
	root.grow(message)
	return root
}

func (n *Node) grow(message protoreflect.MessageDescriptor) {
	for i := range message.Fields().Len() {
		fd := message.Fields().Get(i)
		child := &Node{Field: fd, Path: strings.TrimPrefix(n.Path+"."+fd.JSONName(), "."), Parent: n}
		if fd.Message() != nil && !fd.IsMap() && fd.Message().ParentFile().Package() != "google.protobuf" {
			child.grow(fd.Message())
		}
		n.Children = append(n.Children, child)
	}
}

// IsLeaf reports whether the field is set as one value.
func (n *Node) IsLeaf() bool { return n.Field != nil && (len(n.Children) == 0 || n.Field.IsList()) }

// Child returns the field of that name, in camelCase or snake_case, or nil.
func (n *Node) Child(name string) *Node {
	for _, child := range n.Children {
		if child.Field.JSONName() == name || string(child.Field.Name()) == name {
			return child
		}
	}
	return nil
}

// Find returns the field at a dotted path. It panics if there is none.
func (n *Node) Find(path string) *Node {
	for name := range strings.SplitSeq(path, ".") {
		if n = n.Child(name); n == nil {
			panic("gkejson: there is no field " + path)
		}
	}
	return n
}

// Leaves yields the leaves at or below the node, in the order of the API.
func (n *Node) Leaves() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.eachLeaf(yield) }
}

func (n *Node) eachLeaf(yield func(*Node) bool) bool {
	if n.IsLeaf() {
		return yield(n)
	}
	return !slices.ContainsFunc(n.Children, func(child *Node) bool { return !child.eachLeaf(yield) })
}

// Lineage yields the node and then each field that it is in.
func (n *Node) Lineage() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for at := n; at.Field != nil; at = at.Parent {
			if !yield(at) {
				return
			}
		}
	}
}

// Deprecated reports whether Google marks the field so.
func (n *Node) Deprecated() bool { return options(n.Field).GetDeprecated() }

// OutputOnly reports whether Google marks the field so.
func (n *Node) OutputOnly() bool { return outputOnly(n.Field) }

func outputOnly(fd protoreflect.FieldDescriptor) bool {
	behaviours, _ := proto.GetExtension(options(fd), annotations.E_FieldBehavior).([]annotations.FieldBehavior)
	return slices.Contains(behaviours, annotations.FieldBehavior_OUTPUT_ONLY)
}

func options(fd protoreflect.FieldDescriptor) *descriptorpb.FieldOptions {
	o, _ := fd.Options().(*descriptorpb.FieldOptions)
	return o
}

// Usable returns the children that may be set.
func (n *Node) Usable() []*Node {
	return slices.DeleteFunc(slices.Clone(n.Children), func(child *Node) bool { return child.Refusal != "" })
}

// rivals reports whether two fields of one message are different arms of a oneof.
func rivals(a, b *Node) bool {
	oneof := a.Field.ContainingOneof()
	return a != b && oneof != nil && oneof == b.Field.ContainingOneof()
}
