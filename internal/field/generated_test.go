package field_test

import (
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// Methods that were generated before a field was added would drop it without a word.
func TestGeneratedMethodsAgreeWithReflection(t *testing.T) {
	want := &slipwayv1.Cluster{}
	setEveryField(t, want.ProtoReflect())
	encoded, err := proto.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	decoded := &slipwayv1.Cluster{}
	if err := decoded.UnmarshalVT(encoded); err != nil || !proto.Equal(decoded, want) {
		t.Fatalf("UnmarshalVT differs at %v, with the error %v; run `make generate`", field.Flatten(decoded).Diff(field.Flatten(want)), err)
	}
	if clone := want.CloneVT(); !proto.Equal(clone, want) || !clone.EqualVT(want) {
		t.Errorf("CloneVT differs at %v", field.Flatten(clone).Diff(field.Flatten(want)))
	}
	if want.SizeVT() != len(encoded) {
		t.Errorf("SizeVT gives %d, want %d", want.SizeVT(), len(encoded))
	}
	for _, path := range field.Leaves(want.GetSpec()) {
		less := field.Overlay(want.GetSpec(), nil, field.Set{path})
		if less.EqualVT(want.GetSpec()) != proto.Equal(less, want.GetSpec()) {
			t.Errorf("EqualVT is wrong about %s", path)
		}
	}
}

// setEveryField also gives each message of ours a field that is not known.
func setEveryField(t *testing.T, m protoreflect.Message) {
	t.Helper()
	if object, ok := m.Interface().(*structpb.Struct); ok {
		if err := object.UnmarshalJSON([]byte(`{"a": null, "b": 0, "c": "", "d": false, "e": [1.5, []], "f": {"g": {}, "h": "x"}}`)); err != nil {
			t.Fatal(err)
		}
		return
	}
	sample := func(fd protoreflect.FieldDescriptor, blank protoreflect.Value) protoreflect.Value {
		switch blank.Interface().(type) {
		case protoreflect.Message:
			setEveryField(t, blank.Message())
			return blank
		case string:
			return protoreflect.ValueOfString(fd.JSONName())
		case bool:
			return protoreflect.ValueOfBool(true)
		case protoreflect.EnumNumber:
			return protoreflect.ValueOfEnum(1)
		case int32:
			return protoreflect.ValueOfInt32(-1)
		case int64:
			return protoreflect.ValueOfInt64(-1)
		default:
			t.Fatalf("%s has a type that needs a sample here", fd.FullName())
			return blank
		}
	}
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch fd := fields.Get(i); {
		case fd.IsMap():
			entries := m.Mutable(fd).Map()
			entries.Set(sample(fd, fd.MapKey().Default()).MapKey(), sample(fd, entries.NewValue()))
		case fd.IsList():
			list := m.Mutable(fd).List()
			list.Append(sample(fd, list.NewElement()))
		default:
			m.Set(fd, sample(fd, m.NewField(fd)))
		}
	}
	if m.Descriptor().ParentFile().Package() != "google.protobuf" {
		m.SetUnknown(protoreflect.RawFields{0xf8, 0x7f, 1})
	}
}
