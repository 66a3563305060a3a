package document

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// SetText sets a singular field of m from text, such as a query parameter or a
// flag, by the rules that hold in a document. Empty text leaves it unset.
func SetText(m protoreflect.Message, field protoreflect.FieldDescriptor, text string) error {
	if text == "" {
		return nil
	}
	if !isScalar(field) || field.IsList() {
		return errors.New("cannot be given as text")
	}
	value, err := ParseScalar(field, text)
	if err == nil {
		m.Set(field, value)
	}
	return err
}

// textMessages are the messages that are written as one piece of text.
var textMessages = map[protoreflect.FullName]struct {
	form  string
	parse func(string) (proto.Message, bool)
}{
	"google.protobuf.Duration":  {"a duration such as 3600s, 1h30m or 7d", parseDuration},
	"google.protobuf.Timestamp": {"a time with its zone, such as 2027-01-02T15:04:05Z", parseTimestamp},
	"google.protobuf.FieldMask": {"field paths separated by commas", parseFieldMask},
}

// isScalar reports whether a value of field is written as one piece of text, and not as a mapping.
func isScalar(field protoreflect.FieldDescriptor) bool {
	return field.Message() == nil || textMessages[field.Message().FullName()].parse != nil
}

// scalarForm describes how a value of a field that isScalar is written.
func scalarForm(field protoreflect.FieldDescriptor) string {
	switch field.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return textMessages[field.Message().FullName()].form
	case protoreflect.StringKind:
		return "text"
	case protoreflect.BytesKind:
		return "base64 text"
	case protoreflect.BoolKind:
		return "true or false"
	case protoreflect.EnumKind:
		return "one of " + strings.Join(enumNames(field.Enum()), ", ")
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return "a number"
	default:
		return "a whole number"
	}
}

// ParseScalar reads one value of a field by the rules that hold in a document.
func ParseScalar(field protoreflect.FieldDescriptor, text string) (protoreflect.Value, error) {
	value, err := parseKind(field, text)
	if err == nil {
		return value, nil
	}
	if errors.Is(err, strconv.ErrRange) {
		return value, fmt.Errorf("%s is out of range", quote(text))
	}
	message := fmt.Sprintf("must be %s, not %s", scalarForm(field), quote(text))
	if field.Enum() != nil {
		if best, ok := nearest(text, enumNames(field.Enum())); ok {
			message += fmt.Sprintf("; did you mean %q?", best)
		}
	}
	return value, errors.New(message)
}

func parseKind(field protoreflect.FieldDescriptor, text string) (protoreflect.Value, error) {
	word := strings.TrimSpace(text)
	digits := strings.TrimSuffix(word, ".0") // a whole number may have passed through a float
	switch field.Kind() {
	case protoreflect.StringKind:
		return protoreflect.ValueOfString(text), syntax(utf8.ValidString(text))
	case protoreflect.BytesKind:
		data, err := base64.StdEncoding.DecodeString(word)
		return protoreflect.ValueOfBytes(data), err
	case protoreflect.BoolKind:
		value, ok := booleans[strings.ToLower(word)]
		return protoreflect.ValueOfBool(value), syntax(ok)
	case protoreflect.EnumKind:
		number, ok := parseEnum(field.Enum(), word)
		return protoreflect.ValueOfEnum(number), syntax(ok)
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		n, err := strconv.ParseInt(digits, 10, 32)
		return protoreflect.ValueOfInt32(int32(n)), err
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind:
		n, err := strconv.ParseInt(digits, 10, 64)
		return protoreflect.ValueOfInt64(n), err
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		n, err := strconv.ParseUint(digits, 10, 32)
		return protoreflect.ValueOfUint32(uint32(n)), err
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		n, err := strconv.ParseUint(digits, 10, 64)
		return protoreflect.ValueOfUint64(n), err
	case protoreflect.FloatKind:
		n, err := parseFinite(word, 32)
		return protoreflect.ValueOfFloat32(float32(n)), err
	case protoreflect.DoubleKind:
		n, err := parseFinite(word, 64)
		return protoreflect.ValueOfFloat64(n), err
	default:
		message, ok := textMessages[field.Message().FullName()].parse(word)
		return protoreflect.ValueOfMessage(message.ProtoReflect()), syntax(ok)
	}
}

func syntax(ok bool) error {
	if ok {
		return nil
	}
	return strconv.ErrSyntax
}

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func parseFinite(word string, bits int) (float64, error) {
	n, err := strconv.ParseFloat(word, bits)
	if err != nil {
		return 0, err
	}
	return n, syntax(!math.IsNaN(n) && !math.IsInf(n, 0))
}

// parseEnum takes names only: `dataplane: 2` must not mean whichever value has that number.
func parseEnum(enum protoreflect.EnumDescriptor, word string) (protoreflect.EnumNumber, bool) {
	if value := enum.Values().ByName(protoreflect.Name(word)); value != nil {
		return value.Number(), true
	}
	word = fold(word)
	for i := range enum.Values().Len() {
		if value := enum.Values().Get(i); fold(string(value.Name())) == word {
			return value.Number(), true
		}
	}
	return 0, false
}

func enumNames(enum protoreflect.EnumDescriptor) (names []string) {
	for i := range enum.Values().Len() {
		if value := enum.Values().Get(i); !isUnspecified(value) {
			names = append(names, string(value.Name()))
		}
	}
	return names
}

func isUnspecified(value protoreflect.EnumValueDescriptor) bool {
	return value.Number() == 0 && strings.HasSuffix(string(value.Name()), "UNSPECIFIED")
}

var leadingDays = regexp.MustCompile(`^(\d{1,5})d(\d.*)?$`)

func parseDuration(word string) (proto.Message, bool) {
	duration, ok := ParseDuration(word)
	return durationpb.New(duration), ok
}

// ParseDuration reads a duration as a document has it, which may begin with days.
func ParseDuration(word string) (time.Duration, bool) {
	if parts := leadingDays.FindStringSubmatch(word); parts != nil {
		days, _ := strconv.Atoi(parts[1])
		word = fmt.Sprintf("%dh%s", 24*days, parts[2])
	}
	duration, err := time.ParseDuration(word)
	return duration, err == nil
}

var spacedOffset = regexp.MustCompile(` (\d\d:\d\d)$`)

func parseTimestamp(word string) (proto.Message, bool) {
	// A + that is typed in a URL arrives as a space, and YAML libraries write a space where RFC 3339 has a T.
	word = strings.Replace(spacedOffset.ReplaceAllString(word, "+$1"), " ", "T", 1)
	t, err := time.Parse(time.RFC3339, strings.ToUpper(word))
	timestamp := timestamppb.New(t)
	return timestamp, err == nil && timestamp.IsValid()
}

// parseFieldMask keeps paths as written, "*" included.
func parseFieldMask(word string) (proto.Message, bool) {
	mask := new(fieldmaskpb.FieldMask)
	for path := range strings.SplitSeq(word, ",") {
		if path = strings.TrimSpace(path); path != "" {
			mask.Paths = append(mask.Paths, path)
		}
	}
	return mask, utf8.ValidString(word)
}
