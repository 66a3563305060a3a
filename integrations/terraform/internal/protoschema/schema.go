// Package protoschema gives protobuf messages a Terraform schema, and converts their values
// both ways. It works from descriptors, so a new field needs nothing here.
//
// Attributes have the names of their fields. Enums, durations and timestamps are strings. So is a
// Struct, as JSON, because an element of a typed list may not have an attribute of no fixed type.
package protoschema

import (
	"fmt"
	"iter"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Argument returns the attribute for a field that a configuration may set, or leave to the server.
// One for a message is dynamic: Terraform would drop a misspelt key of a typed object before Decode could refuse it.
func Argument(field protoreflect.FieldDescriptor) schema.Attribute {
	if isObject(elementOf(field)) {
		return schema.DynamicAttribute{Optional: true, Computed: true, Description: describe(field)}
	}
	return scalarAttribute(field, true)
}

// Output returns the attribute for a field that only the provider sets.
func Output(field protoreflect.FieldDescriptor) schema.Attribute {
	element := elementOf(field)
	if !isObject(element) {
		return scalarAttribute(field, false)
	}
	nested := map[string]schema.Attribute{}
	for inner := range Fields(element.Message()) {
		nested[inner.TextName()] = Output(inner)
	}
	switch object, text := (schema.NestedAttributeObject{Attributes: nested}), describe(field); {
	case field.IsMap():
		return schema.MapNestedAttribute{NestedObject: object, Computed: true, Description: text}
	case field.IsList():
		return schema.ListNestedAttribute{NestedObject: object, Computed: true, Description: text}
	default:
		return schema.SingleNestedAttribute{Attributes: nested, Computed: true, Description: text}
	}
}

// scalarAttribute returns the attribute for a scalar, or for a list or a map of them.
func scalarAttribute(field protoreflect.FieldDescriptor, optional bool) schema.Attribute {
	switch scalar, text := scalarType(elementOf(field)), describe(field); {
	case field.IsMap():
		return schema.MapAttribute{ElementType: scalar, Optional: optional, Computed: true, Description: text}
	case field.IsList():
		return schema.ListAttribute{ElementType: scalar, Optional: optional, Computed: true, Description: text}
	case scalar == types.BoolType:
		return schema.BoolAttribute{Optional: optional, Computed: true, Description: text}
	case scalar == types.NumberType:
		return schema.NumberAttribute{Optional: optional, Computed: true, Description: text}
	default:
		return schema.StringAttribute{Optional: optional, Computed: true, Description: text}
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
