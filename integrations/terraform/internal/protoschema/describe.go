package protoschema

import (
	"cmp"
	"encoding/json"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/slipway/slipway/gen/openapi"
)

// A definition has the comments of a message's fields, by their JSON names.
type definition struct {
	Properties map[string]struct{ Description, Title string }
}

// definitions come from the OpenAPI document, because compiled descriptors have no comments.
var definitions = sync.OnceValue(func() map[string]definition {
	var document struct{ Definitions map[string]definition }
	if err := json.Unmarshal([]byte(openapi.JSON), &document); err != nil {
		panic(err)
	}
	return document.Definitions
})

// describe returns a field's comment, and how to write its value.
func describe(field protoreflect.FieldDescriptor) string {
	message := strings.TrimPrefix(string(field.Parent().FullName()), string(field.ParentFile().Package())+".")
	property := definitions()[message].Properties[field.JSONName()]
	text := cmp.Or(property.Description, property.Title)
	if element := elementOf(field); element.Enum() != nil || element.Message() != nil && !isObject(element) {
		text += " Written as " + formOf(element) + "."
	}
	return strings.Join(strings.Fields(text), " ")
}

// formOf says how a scalar is written.
func formOf(element protoreflect.FieldDescriptor) string {
	switch element.Kind() {
	case protoreflect.BoolKind:
		return "true or false"
	case protoreflect.DoubleKind:
		return "a number"
	case protoreflect.Int32Kind:
		return "a whole number of 32 bits"
	case protoreflect.Int64Kind:
		return "a whole number"
	case protoreflect.EnumKind:
		var names []string
		for values, i := element.Enum().Values(), 1; i < values.Len(); i++ { // the first means unset
			names = append(names, string(values.Get(i).Name()))
		}
		return "one of " + strings.Join(names, ", ")
	case protoreflect.MessageKind:
		return wellKnownForms[element.Message().FullName()]
	default:
		return "a string"
	}
}

var wellKnownForms = map[protoreflect.FullName]string{
	"google.protobuf.Duration":  "a duration, such as 90m, 8h or 2d",
	"google.protobuf.Timestamp": "a time with its zone, such as 2027-01-02T22:00:00Z",
	"google.protobuf.Struct":    "a JSON object, such as jsonencode makes",
}
