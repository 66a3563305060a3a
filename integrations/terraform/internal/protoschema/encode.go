package protoschema

import (
	"encoding/json"
	"fmt"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Encode returns those attributes of an object type that are fields of a message. An unset
// field is null, except for a switch or a number that cannot tell unset from zero.
func Encode(message proto.Message, typ tftypes.Type) Object {
	m, object := message.ProtoReflect(), Object{}
	for name, typ := range attributeTypes(typ) {
		switch field := m.Descriptor().Fields().ByTextName(name); {
		case field == nil:
		case m.Has(field) && typ.Is(tftypes.DynamicPseudoType):
			object[name] = literal(m.Get(field), field)
		case m.Has(field), !field.HasPresence() && (typ.Is(tftypes.Bool) || typ.Is(tftypes.Number)):
			object[name] = encode(m.Get(field), elementOf(field), typ)
		default:
			object[name] = Null(typ)
		}
	}
	return object
}

func encode(value protoreflect.Value, element protoreflect.FieldDescriptor, typ tftypes.Type) tftypes.Value {
	switch typ := typ.(type) {
	case tftypes.Object:
		return Encode(value.Message().Interface(), typ).Value(typ)
	case tftypes.List:
		items := make([]tftypes.Value, value.List().Len())
		for i := range items {
			items[i] = encode(value.List().Get(i), element, typ.ElementType)
		}
		return tftypes.NewValue(typ, items)
	case tftypes.Map:
		entries := map[string]tftypes.Value{}
		for key, entry := range value.Map().Range {
			entries[key.String()] = encode(entry, element, typ.ElementType)
		}
		return tftypes.NewValue(typ, entries)
	default:
		return encodeScalar(value, element)
	}
}

func encodeScalar(value protoreflect.Value, element protoreflect.FieldDescriptor) tftypes.Value {
	switch element.Kind() {
	case protoreflect.BoolKind:
		return tftypes.NewValue(tftypes.Bool, value.Bool())
	case protoreflect.StringKind:
		return tftypes.NewValue(tftypes.String, value.String())
	case protoreflect.EnumKind:
		return tftypes.NewValue(tftypes.String, enumName(element.Enum(), value.Enum()))
	case protoreflect.MessageKind:
		return tftypes.NewValue(tftypes.String, wellKnownText(value.Message().Interface()))
	default:
		return tftypes.NewValue(tftypes.Number, value.Interface())
	}
}

// enumName returns the number of a value that only a newer server knows.
func enumName(enum protoreflect.EnumDescriptor, number protoreflect.EnumNumber) string {
	if value := enum.Values().ByNumber(number); value != nil {
		return string(value.Name())
	}
	return fmt.Sprint(number)
}

// wellKnownText returns a message's JSON, without the quotes if that is a string.
func wellKnownText(message proto.Message) string {
	// Neither step can fail for what the server has validated.
	data, _ := protojson.Marshal(message)
	var text string
	if json.Unmarshal(data, &text) == nil {
		return text
	}
	// protojson varies its spaces on purpose. This is compact, as jsonencode's output is.
	data, _ = json.Marshal(json.RawMessage(data))
	return string(data)
}
