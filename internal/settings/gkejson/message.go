package gkejson

import (
	"iter"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/slipway/slipway/internal/field"
)

// Read returns the usable fields that a message has, in their canonical form, or nil.
func (n *Node) Read(m proto.Message) *structpb.Struct {
	return n.read(m.ProtoReflect()).GetStructValue()
}

func (n *Node) read(m protoreflect.Message) *structpb.Value {
	var members map[string]*structpb.Value
	add := func(child *Node, v *structpb.Value) {
		if v != nil && members == nil {
			members = map[string]*structpb.Value{}
		}
		if v != nil {
			members[child.Field.JSONName()] = v
		}
	}
	for _, child := range n.Children {
		if child.Refusal == "" && m.Has(child.Field) {
			add(child, child.readField(m.Get(child.Field)))
		}
	}
	if child := n.EmptyMeans; child != nil && members[child.Field.JSONName()] == nil {
		add(child, structpb.NewNumberValue(0))
	}
	return objectOrNil(members)
}

func (n *Node) readField(value protoreflect.Value) *structpb.Value {
	switch fd := n.Field; {
	case fd.IsMap():
		entries := map[string]*structpb.Value{}
		for key, entry := range value.Map().Range {
			entries[key.String()] = scalarJSON(fd.MapValue(), entry)
		}
		return objectOrNil(entries)
	case fd.IsList():
		var items []*structpb.Value
		for i := range value.List().Len() {
			if item := n.readOne(value.List().Get(i)); item != nil {
				items = append(items, item)
			}
		}
		return n.listOf(items)
	default:
		return n.readOne(value)
	}
}

func (n *Node) readOne(value protoreflect.Value) *structpb.Value {
	if len(n.Children) > 0 {
		return n.read(value.Message())
	}
	return scalarJSON(n.Field, value)
}

// Members yields each leaf that a canonical object sets, with its value, in the order of the API.
// The caller may drop the leaf meanwhile.
func (n *Node) Members(object *structpb.Struct) iter.Seq2[*Node, *structpb.Value] {
	return func(yield func(*Node, *structpb.Value) bool) { n.eachMember(object, yield) }
}

func (n *Node) eachMember(object *structpb.Struct, yield func(*Node, *structpb.Value) bool) bool {
	return len(object.GetFields()) == 0 || !slices.ContainsFunc(n.Children, func(child *Node) bool {
		switch v := object.GetFields()[child.Field.JSONName()]; {
		case v == nil:
			return false
		case child.IsLeaf():
			return !yield(child, v)
		default:
			return !child.eachMember(v.GetStructValue(), yield)
		}
	})
}

// In returns the field's value in an object of the root, or nil.
func (n *Node) In(object *structpb.Struct) *structpb.Value {
	if n.Parent.Field != nil {
		object = n.Parent.In(object).GetStructValue()
	}
	return object.GetFields()[n.Field.JSONName()]
}

// Put sets the field in an object of the root, which must not be nil.
func (n *Node) Put(object *structpb.Struct, v *structpb.Value) {
	if n.Parent.Field != nil {
		if n.Parent.In(object).GetStructValue() == nil {
			n.Parent.Put(object, structpb.NewStructValue(&structpb.Struct{}))
		}
		object = n.Parent.In(object).GetStructValue()
	}
	if object.Fields == nil {
		object.Fields = map[string]*structpb.Value{}
	}
	object.Fields[n.Field.JSONName()] = v
}

// Drop unsets the field in an object of the root, and the objects that this leaves empty.
func (n *Node) Drop(object *structpb.Struct) {
	if n.Parent.Field == nil {
		delete(object.GetFields(), n.Field.JSONName())
		return
	}
	if parent := n.Parent.In(object).GetStructValue(); parent != nil {
		if delete(parent.GetFields(), n.Field.JSONName()); len(parent.GetFields()) == 0 {
			n.Parent.Drop(object)
		}
	}
}

// Has reports whether a message of the root has the field.
func (n *Node) Has(m proto.Message) bool { return n.holder(m.ProtoReflect(), false).Has(n.Field) }

// holder returns the message that has the field. Unless grow is set, it may be read-only.
func (n *Node) holder(root protoreflect.Message, grow bool) protoreflect.Message {
	switch parent := n.Parent; {
	case parent.Field == nil:
		return root
	case grow:
		return parent.holder(root, true).Mutable(parent.Field).Message()
	default:
		return parent.holder(root, false).Get(parent.Field).Message()
	}
}

// Write sets the field in a message of the root to a canonical value, or for nil clears it.
// The rest of the message stays, fields that our client does not know included.
func (n *Node) Write(m proto.Message, v *structpb.Value) {
	holder := n.holder(m.ProtoReflect(), true)
	parsed := holder.New()
	if v != nil {
		// A canonical value can be encoded, and is what the field takes.
		text, _ := protojson.Marshal(&structpb.Struct{Fields: map[string]*structpb.Value{n.Field.JSONName(): v}})
		_ = protojson.Unmarshal(text, parsed.Interface())
	}
	if parsed.Has(n.Field) {
		holder.Set(n.Field, parsed.Get(n.Field))
	} else {
		holder.Clear(n.Field)
	}
}

// CopyTo sets a field of a request to what a message of the root has in this one, less
// what GKE fills in. A message that is unset is sent empty.
func (n *Node) CopyTo(request proto.Message, target *Node, from proto.Message) {
	dst, src := target.holder(request.ProtoReflect(), true), n.holder(from.ProtoReflect(), false)
	if fd := target.Field; !src.Has(n.Field) && fd.Message() != nil && !fd.IsList() {
		dst.Mutable(fd)
		return
	}
	if n.Field.IsList() && !src.Has(n.Field) {
		return
	}
	dst.Set(target.Field, src.Get(n.Field))
	if !n.IsLeaf() {
		dropOutput(dst.Mutable(target.Field).Message())
	}
}

func dropOutput(m protoreflect.Message) {
	for fd, value := range m.Range {
		if outputOnly(fd) {
			m.Clear(fd)
		} else if fd.Message() != nil && !fd.IsList() && !fd.IsMap() {
			dropOutput(value.Message())
		}
	}
}

// Covers reports whether got has all that want sets, though the items of its lists may have more.
func Covers(got, want *structpb.Value) bool {
	switch {
	case want.GetListValue() != nil:
		return slices.EqualFunc(got.GetListValue().GetValues(), want.GetListValue().GetValues(), Covers)
	case want.GetStructValue() != nil:
		members := want.GetStructValue().GetFields()
		return !slices.ContainsFunc(slices.Collect(maps.Keys(members)), func(name string) bool {
			return !Covers(got.GetStructValue().GetFields()[name], members[name])
		})
	default:
		return got != nil && field.MemberText(got) == field.MemberText(want)
	}
}
