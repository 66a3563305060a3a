package gkejson

import (
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// A Kind is the type of a single value, in the words of the manual.
type Kind string

// The kinds of the values that GKE's writable fields have.
const (
	Text     Kind = "text"
	Switch   Kind = "switch"
	Integer  Kind = "integer"
	Number   Kind = "number"
	Choice   Kind = "choice"
	Duration Kind = "duration"
)

// KindOf returns the kind of a field's value, or of each item if it is a list or a map.
func KindOf(fd protoreflect.FieldDescriptor) Kind {
	if fd.IsMap() {
		fd = fd.MapValue()
	}
	switch kind := fd.Kind(); {
	case kind == protoreflect.StringKind:
		return Text
	case kind == protoreflect.EnumKind:
		return Choice
	case kind == protoreflect.FloatKind || kind == protoreflect.DoubleKind:
		return Number
	case kind == protoreflect.MessageKind && fd.Message().Name() == "Duration":
		return Duration
	case kind == protoreflect.BoolKind || kind == protoreflect.MessageKind: // the only other is BoolValue
		return Switch
	default:
		return Integer
	}
}

// Choices returns the names of the values that an enum field can be set to.
func Choices(fd protoreflect.FieldDescriptor) (names []string) {
	for values, i := fd.Enum().Values(), 0; i < values.Len(); i++ {
		if name := string(values.Get(i).Name()); !meansUnset(fd, name) {
			names = append(names, name)
		}
	}
	return names
}

// meansUnset reports whether a value only leaves the choice to GKE, which then reads back as another.
// In an enum with just one other value, UNSPECIFIED is the way to turn that off.
func meansUnset(fd protoreflect.FieldDescriptor, name string) bool {
	return fd.Enum() != nil && strings.HasSuffix(name, "UNSPECIFIED") && fd.Enum().Values().Len() > 2
}

// scalar returns a single value in GKE's spelling, or what is wrong with it. It goes
// by the value's text, since YAML makes a number of 4096 even where text is meant.
func scalar(fd protoreflect.FieldDescriptor, v *structpb.Value) (_ *structpb.Value, problem string) {
	text := field.MemberText(v)
	switch kind := KindOf(fd); {
	case kind == Text && (v.GetStructValue() != nil || v.GetListValue() != nil):
		return nil, "it must be text"
	case kind == Text && !spec.Printable(strings.ReplaceAll(text, "\t", " ")):
		return nil, "it holds a control character, or is not UTF-8: use plain text"
	case kind == Switch && fd.Message() != nil:
		fd = fd.Message().Fields().ByName("value")
	}
	value, err := document.ParseScalar(fd, text)
	if err != nil {
		return nil, err.Error()
	}
	return scalarJSON(fd, value), ""
}

func bitsOf(fd protoreflect.FieldDescriptor) int {
	if fd.Kind() == protoreflect.Int64Kind {
		return 64
	}
	return 32
}

// scalarJSON returns a single value as GKE writes it. One that our client has no name for is its number.
func scalarJSON(fd protoreflect.FieldDescriptor, value protoreflect.Value) *structpb.Value {
	switch KindOf(fd) {
	case Text:
		return structpb.NewStringValue(value.String())
	case Choice:
		if known := fd.Enum().Values().ByNumber(value.Enum()); known != nil {
			return structpb.NewStringValue(string(known.Name()))
		}
		return structpb.NewNumberValue(float64(value.Enum()))
	case Switch:
		if fd.Message() == nil {
			return structpb.NewBoolValue(value.Bool())
		}
		wrapper, _ := value.Message().Interface().(*wrapperspb.BoolValue)
		return structpb.NewBoolValue(wrapper.GetValue())
	case Duration:
		d, _ := value.Message().Interface().(*durationpb.Duration)
		return structpb.NewStringValue(strconv.FormatFloat(d.AsDuration().Seconds(), 'f', -1, 64) + "s")
	case Number: // by way of its shortest text, so that 0.1 does not become 0.10000000149
		number, _ := strconv.ParseFloat(strconv.FormatFloat(value.Float(), 'g', -1, 32), 64)
		return structpb.NewNumberValue(number)
	default:
		if bitsOf(fd) == 64 {
			return structpb.NewStringValue(strconv.FormatInt(value.Int(), 10))
		}
		return structpb.NewNumberValue(float64(value.Int()))
	}
}

// IsZero reports whether a canonical value of the leaf is what GKE leaves out of its replies.
func (n *Node) IsZero(v *structpb.Value) bool {
	fd := n.Field
	return !fd.HasPresence() && !fd.IsList() && !fd.IsMap() && field.MemberText(v) == field.MemberText(scalarJSON(fd, fd.Default()))
}
