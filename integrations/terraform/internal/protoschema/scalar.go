package protoschema

import (
	"math/big"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/slipway/slipway/internal/document"
)

// scalar decodes a value by way of its text, so that "3" is a number and 3 is a string, as elsewhere in Terraform.
// That matters because -var gives a string to a variable that has no type.
func scalar(value tftypes.Value, element protoreflect.FieldDescriptor, blank protoreflect.Value) (_ protoreflect.Value, ok bool) {
	text, ok := textOf(value)
	if !ok {
		return blank, false
	}
	switch element.Kind() {
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(text == "true"), text == "true" || text == "false"
	case protoreflect.Int32Kind:
		n, err := strconv.ParseInt(text, 10, 32)
		return protoreflect.ValueOfInt32(int32(n)), err == nil
	case protoreflect.Int64Kind:
		n, err := strconv.ParseInt(text, 10, 64)
		return protoreflect.ValueOfInt64(n), err == nil
	case protoreflect.DoubleKind:
		x, err := strconv.ParseFloat(text, 64)
		return protoreflect.ValueOfFloat64(x), err == nil
	case protoreflect.EnumKind:
		named := element.Enum().Values().ByName(protoreflect.Name(strings.ToUpper(text)))
		if named == nil {
			return blank, false
		}
		return protoreflect.ValueOfEnum(named.Number()), true
	case protoreflect.MessageKind:
		return blank, parseWellKnown(text, blank.Message().Interface())
	default:
		return protoreflect.ValueOfString(text), true
	}
}

func textOf(value tftypes.Value) (_ string, ok bool) {
	switch typ := value.Type(); {
	case typ.Is(tftypes.String):
		return As[string](value), true
	case typ.Is(tftypes.Bool):
		return strconv.FormatBool(As[bool](value)), true
	case typ.Is(tftypes.Number):
		return new(As[big.Float](value)).Text('f', -1), true
	default:
		return "", false
	}
}

func parseWellKnown(text string, into proto.Message) (ok bool) {
	switch into.(type) {
	case *durationpb.Duration:
		duration, ok := document.ParseDuration(text)
		proto.Merge(into, durationpb.New(duration))
		return ok
	case *structpb.Struct:
		return protojson.Unmarshal([]byte(text), into) == nil
	default:
		return protojson.Unmarshal([]byte(strconv.Quote(text)), into) == nil
	}
}
