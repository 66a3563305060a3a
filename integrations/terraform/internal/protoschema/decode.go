package protoschema

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
)

// Decode sets the fields of a message from the attributes of their names, and reports each value
// that does not fit. What is null or unknown stays unset, and so does a field that is "".
func Decode(object Object, message proto.Message) diag.Diagnostics {
	var d decoder
	d.object(object, message.ProtoReflect(), path.Empty())
	return d.problems
}

type decoder struct{ problems diag.Diagnostics }

func (d *decoder) object(object Object, m protoreflect.Message, parent path.Path) {
	for field := range Fields(m.Descriptor()) {
		value, present := object[field.TextName()]
		if !present || !value.IsKnown() || value.IsNull() || value.Equal(tftypes.NewValue(tftypes.String, "")) {
			continue
		}
		switch at := parent.AtName(field.TextName()); {
		case field.IsMap():
			entries := m.Mutable(field).Map()
			for key, entry := range As[map[string]tftypes.Value](value) {
				if decoded, ok := d.element(entry, field.MapValue(), entries.NewValue(), at.AtMapKey(key)); ok {
					entries.Set(protoreflect.ValueOfString(key).MapKey(), decoded)
				}
			}
		case field.IsList():
			items := m.Mutable(field).List()
			for i, item := range As[[]tftypes.Value](value) {
				if decoded, ok := d.element(item, field, items.NewElement(), at.AtListIndex(i)); ok {
					items.Append(decoded)
				}
			}
		default:
			if decoded, ok := d.element(value, field, m.NewField(field), at); ok {
				m.Set(field, decoded)
			}
		}
	}
}

// element decodes one value. If that is a message, it goes into blank.
func (d *decoder) element(value tftypes.Value, element protoreflect.FieldDescriptor, blank protoreflect.Value, at path.Path) (_ protoreflect.Value, ok bool) {
	switch {
	case !value.IsKnown() || value.IsNull():
		return blank, false
	case isObject(element):
		d.object(ObjectOf(value), blank.Message(), at)
		return blank, true
	}
	decoded, ok := scalar(value, element, blank)
	if !ok {
		d.problems.AddAttributeError(at, fmt.Sprintf("Invalid value for %s", at), fmt.Sprintf("Write it as %s.", formOf(element)))
	}
	return decoded, ok
}

func scalar(value tftypes.Value, element protoreflect.FieldDescriptor, blank protoreflect.Value) (_ protoreflect.Value, ok bool) {
	switch element.Kind() {
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(As[bool](value)), true
	case protoreflect.Int32Kind:
		n, accuracy := new(As[big.Float](value)).Int64()
		return protoreflect.ValueOfInt32(int32(n)), accuracy == big.Exact && n == int64(int32(n))
	case protoreflect.Int64Kind:
		n, accuracy := new(As[big.Float](value)).Int64()
		return protoreflect.ValueOfInt64(n), accuracy == big.Exact
	case protoreflect.DoubleKind:
		x, _ := new(As[big.Float](value)).Float64()
		return protoreflect.ValueOfFloat64(x), true
	case protoreflect.EnumKind:
		named := element.Enum().Values().ByName(protoreflect.Name(strings.ToUpper(As[string](value))))
		if named == nil {
			return blank, false
		}
		return protoreflect.ValueOfEnum(named.Number()), true
	case protoreflect.MessageKind:
		return blank, parseWellKnown(As[string](value), blank.Message().Interface()) == nil
	default:
		return protoreflect.ValueOfString(As[string](value)), true
	}
}

func parseWellKnown(text string, into proto.Message) error {
	switch into.(type) {
	case *durationpb.Duration:
		duration, err := time.ParseDuration(text)
		proto.Merge(into, durationpb.New(duration))
		return err
	case *structpb.Struct:
		return protojson.Unmarshal([]byte(text), into)
	default:
		return protojson.Unmarshal([]byte(strconv.Quote(text)), into)
	}
}
