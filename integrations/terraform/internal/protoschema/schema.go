// Package protoschema gives protobuf messages a Terraform schema, and converts their values
// both ways. It works from descriptors, so a new field needs nothing here.
//
// Attributes have the names of their fields. Enums, durations and timestamps are strings. So is a
// Struct, as JSON, because an element of a list may not have an attribute of no fixed type.
package protoschema

import (
	"fmt"
	"iter"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A Role says who gives an attribute its value: the configuration, the provider, or either.
type Role struct{ Optional, Computed bool }

// Attribute returns the attribute for a field. It asks roleOf about that field, and each one inside it.
func Attribute(field protoreflect.FieldDescriptor, roleOf func(protoreflect.FieldDescriptor) Role) schema.Attribute {
	role, text, element := roleOf(field), describe(field), elementOf(field)
	if isObject(element) {
		nested := map[string]schema.Attribute{}
		for inner := range Fields(element.Message()) {
			nested[inner.TextName()] = Attribute(inner, roleOf)
		}
		switch object := (schema.NestedAttributeObject{Attributes: nested}); {
		case field.IsMap():
			return schema.MapNestedAttribute{NestedObject: object, Optional: role.Optional, Computed: role.Computed, Description: text}
		case field.IsList():
			return schema.ListNestedAttribute{NestedObject: object, Optional: role.Optional, Computed: role.Computed, Description: text}
		default:
			return schema.SingleNestedAttribute{Attributes: nested, Optional: role.Optional, Computed: role.Computed, Description: text}
		}
	}
	switch scalar := scalarType(element); {
	case field.IsMap():
		return schema.MapAttribute{ElementType: scalar, Optional: role.Optional, Computed: role.Computed, Description: text}
	case field.IsList():
		return schema.ListAttribute{ElementType: scalar, Optional: role.Optional, Computed: role.Computed, Description: text}
	case scalar == types.BoolType:
		return schema.BoolAttribute{Optional: role.Optional, Computed: role.Computed, Description: text}
	case scalar == types.NumberType:
		return schema.NumberAttribute{Optional: role.Optional, Computed: role.Computed, Description: text}
	default:
		return schema.StringAttribute{Optional: role.Optional, Computed: role.Computed, Description: text}
	}
}

// Fields yields the fields of a message.
func Fields(message protoreflect.MessageDescriptor) iter.Seq[protoreflect.FieldDescriptor] {
	return func(yield func(protoreflect.FieldDescriptor) bool) {
		for i := range message.Fields().Len() {
			if !yield(message.Fields().Get(i)) {
				return
			}
		}
	}
}

// elementOf returns what describes one value of a field. Only for a map is that not the field itself.
func elementOf(field protoreflect.FieldDescriptor) protoreflect.FieldDescriptor {
	if field.IsMap() {
		return field.MapValue()
	}
	return field
}

// isObject reports whether an element has attributes of its own, which a timestamp, say, does not.
func isObject(element protoreflect.FieldDescriptor) bool {
	return element.Message() != nil && element.Message().FullName().Parent() != "google.protobuf"
}

func scalarType(element protoreflect.FieldDescriptor) attr.Type {
	switch element.Kind() {
	case protoreflect.BoolKind:
		return types.BoolType
	case protoreflect.Int32Kind, protoreflect.Int64Kind, protoreflect.DoubleKind:
		return types.NumberType
	case protoreflect.StringKind, protoreflect.EnumKind, protoreflect.MessageKind:
		return types.StringType
	default:
		panic(fmt.Sprintf("%s is of the kind %s, which has no attribute type", element.FullName(), element.Kind()))
	}
}
