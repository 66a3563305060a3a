package protoschema

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/slipway/slipway/internal/document"
)

// Decode sets the fields of a message from the attributes of their names. It reports each value that does not fit,
// and each key inside one that is no field. What is null or unknown stays unset, and so does a field that is "".
func Decode(object Object, message proto.Message) diag.Diagnostics {
	var d decoder
	d.fields(object, message.ProtoReflect(), path.Empty())
	return d.problems
}

type decoder struct{ problems diag.Diagnostics }

func (d *decoder) fields(object Object, m protoreflect.Message, parent path.Path) {
	for field := range Fields(m.Descriptor()) {
		value, present := object[field.TextName()]
		if !present || !value.IsKnown() || value.IsNull() || value.Equal(tftypes.NewValue(tftypes.String, "")) {
			continue
		}
		switch at := parent.AtName(field.TextName()); {
		case field.IsMap():
			d.entries(value, field, m.Mutable(field).Map(), at)
		case field.IsList():
			d.items(value, field, m.Mutable(field).List(), at)
		default:
			if decoded, ok := d.element(value, field, m.NewField(field), at); ok {
				m.Set(field, decoded)
			}
		}
	}
}

func (d *decoder) entries(value tftypes.Value, field protoreflect.FieldDescriptor, into protoreflect.Map, at path.Path) {
	var entries map[string]tftypes.Value
	if value.As(&entries) != nil {
		d.invalid(at, "a map")
	}
	for key, entry := range entries {
		if decoded, ok := d.element(entry, field.MapValue(), into.NewValue(), at.AtMapKey(key)); ok {
			into.Set(protoreflect.ValueOfString(key).MapKey(), decoded)
		}
	}
}

func (d *decoder) items(value tftypes.Value, field protoreflect.FieldDescriptor, into protoreflect.List, at path.Path) {
	var items []tftypes.Value
	if value.As(&items) != nil {
		d.invalid(at, "a list")
	}
	for i, item := range items {
		if decoded, ok := d.element(item, field, into.NewElement(), at.AtListIndex(i)); ok {
			into.Append(decoded)
		}
	}
}

// element decodes one value. If that is a message, it goes into blank.
func (d *decoder) element(value tftypes.Value, element protoreflect.FieldDescriptor, blank protoreflect.Value, at path.Path) (_ protoreflect.Value, ok bool) {
	switch {
	case !value.IsKnown() || value.IsNull():
		return blank, false
	case isObject(element):
		d.object(value, blank.Message(), at)
		return blank, true
	}
	decoded, ok := scalar(value, element, blank)
	if !ok {
		d.invalid(at, formOf(element))
	}
	return decoded, ok
}

func (d *decoder) object(value tftypes.Value, into protoreflect.Message, at path.Path) {
	var object map[string]tftypes.Value
	if value.As(&object) != nil {
		d.invalid(at, "an object")
	}
	var names []string
	for field := range Fields(into.Descriptor()) {
		names = append(names, field.TextName())
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !slices.Contains(names, key) {
			d.problems.AddAttributeError(at, fmt.Sprintf("Unknown setting %q in %s", key, at), "There is no such setting; "+document.Suggest(key, names))
		}
	}
	d.fields(object, into, at)
}

func (d *decoder) invalid(at path.Path, form string) {
	d.problems.AddAttributeError(at, fmt.Sprintf("Invalid value for %s", at), fmt.Sprintf("Write it as %s.", form))
}
