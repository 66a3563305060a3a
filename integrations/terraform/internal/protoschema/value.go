package protoschema

import (
	"maps"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// As returns a value in Go's form, which is the zero one if it is null or unknown.
func As[T any](value tftypes.Value) (out T) {
	if value.IsKnown() && !value.IsNull() {
		if err := value.As(&out); err != nil {
			panic(err) // Terraform has checked the value against the schema, or Decode has if it is dynamic
		}
	}
	return out
}

// An Object is the attributes of an object, by name.
type Object map[string]tftypes.Value

// ObjectOf returns a copy of an object's attributes. Those of a null object are null.
func ObjectOf(value tftypes.Value) Object {
	object := Object{}
	for name, typ := range attributeTypes(value.Type()) {
		object[name] = Null(typ)
	}
	maps.Copy(object, As[map[string]tftypes.Value](value))
	return object
}

// Value returns the object as a value of the given type.
func (o Object) Value(typ tftypes.Type) tftypes.Value {
	return tftypes.NewValue(typ, map[string]tftypes.Value(o))
}

// Null returns the absent value of a type.
func Null(typ tftypes.Type) tftypes.Value { return tftypes.NewValue(typ, nil) }

// Unknown returns the value of a type that is known only after apply.
func Unknown(typ tftypes.Type) tftypes.Value { return tftypes.NewValue(typ, tftypes.UnknownValue) }

func attributeTypes(typ tftypes.Type) map[string]tftypes.Type {
	object, _ := typ.(tftypes.Object)
	return object.AttributeTypes
}
