package protoschema

import (
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// literal returns a field's value as a configuration would write it out: in objects and tuples, with only what is set.
func literal(value protoreflect.Value, field protoreflect.FieldDescriptor) tftypes.Value {
	switch {
	case field.IsMap():
		entries := Object{}
		for key, entry := range value.Map().Range {
			entries[key.String()] = literalElement(entry, field.MapValue())
		}
		return entries.literal()
	case field.IsList():
		items, types := make([]tftypes.Value, value.List().Len()), make([]tftypes.Type, value.List().Len())
		for i := range items {
			items[i] = literalElement(value.List().Get(i), field)
			types[i] = items[i].Type()
		}
		return tftypes.NewValue(tftypes.Tuple{ElementTypes: types}, items)
	default:
		return literalElement(value, field)
	}
}

func literalElement(value protoreflect.Value, element protoreflect.FieldDescriptor) tftypes.Value {
	if !isObject(element) {
		return encodeScalar(value, element)
	}
	object := Object{}
	for field, inner := range value.Message().Range {
		object[field.TextName()] = literal(inner, field)
	}
	return object.literal()
}

func (o Object) literal() tftypes.Value {
	types := map[string]tftypes.Type{}
	for name, value := range o {
		types[name] = value.Type()
	}
	return o.Value(tftypes.Object{AttributeTypes: types})
}
