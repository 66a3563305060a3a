package gkejson

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// A Kind is the type of a single value, as it reads after "it must be".
type Kind string

// The kinds of the values that GKE's writable fields have.
const (
	Text     Kind = "text"
	Switch   Kind = "true or false"
	Integer  Kind = "a whole number"
	Number   Kind = "a number"
	Choice   Kind = "one of its named values"
	Duration Kind = "a duration, such as 90s or 10m"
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

// Choices returns the names of an enum field's values.
func Choices(fd protoreflect.FieldDescriptor) (names []string) {
	for values, i := fd.Enum().Values(), 0; i < values.Len(); i++ {
		names = append(names, string(values.Get(i).Name()))
	}
	return names
}

// scalar returns a single value in GKE's spelling, or what is wrong with it. It goes
// by the value's text, since YAML makes a number of 4096 even where text is meant.
func scalar(fd protoreflect.FieldDescriptor, v *structpb.Value) (_ *structpb.Value, problem string) {
	text, kind := field.MemberText(v), KindOf(fd)
	if v.GetStructValue() != nil || v.GetListValue() != nil {
		return nil, fmt.Sprintf("it must be %s", kind)
	}
	var (
		value protoreflect.Value
		err   error
	)
	switch kind {
	case Text:
		if !spec.Printable(strings.ReplaceAll(text, "\t", " ")) {
			return nil, "it holds a control character, or is not UTF-8: use plain text"
		}
		return structpb.NewStringValue(text), ""
	case Choice:
		known := fd.Enum().Values().ByName(protoreflect.Name(strings.ToUpper(text)))
		if number, err := strconv.ParseInt(text, 10, 32); err == nil {
			known = fd.Enum().Values().ByNumber(protoreflect.EnumNumber(number))
		}
		if known == nil {
			return nil, fmt.Sprintf("%.100q is not one of its values; %s", text, document.Suggest(text, Choices(fd)))
		}
		value = protoreflect.ValueOfEnum(known.Number())
	case Switch:
		if on := strings.EqualFold(text, "true"); on || strings.EqualFold(text, "false") {
			return structpb.NewBoolValue(on), ""
		}
		err = strconv.ErrSyntax
	case Duration:
		var d time.Duration
		d, err = time.ParseDuration(text)
		value = protoreflect.ValueOfMessage(durationpb.New(d).ProtoReflect())
	case Number:
		var number float64
		if number, err = strconv.ParseFloat(text, 32); math.IsNaN(number) || math.IsInf(number, 0) {
			err = strconv.ErrRange
		}
		value = protoreflect.ValueOfFloat32(float32(number))
	case Integer:
		var number int64
		number, err = strconv.ParseInt(text, 10, bitsOf(fd))
		value = protoreflect.ValueOfInt64(number)
	}
	if err != nil {
		return nil, fmt.Sprintf("%.100q is not valid: it must be %s", text, kind)
	}
	return scalarJSON(fd, value), ""
}

func bitsOf(fd protoreflect.FieldDescriptor) int {
	if fd.Kind() == protoreflect.Int64Kind {
		return 64
	}
	return 32
}

// scalarJSON returns a single value as GKE writes it, or nil for one that our client has no name for.
func scalarJSON(fd protoreflect.FieldDescriptor, value protoreflect.Value) *structpb.Value {
	switch KindOf(fd) {
	case Text:
		return structpb.NewStringValue(value.String())
	case Choice:
		if known := fd.Enum().Values().ByNumber(value.Enum()); known != nil {
			return structpb.NewStringValue(string(known.Name()))
		}
		return nil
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
