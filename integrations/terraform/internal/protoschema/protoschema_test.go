package protoschema

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

func typeOf(t *testing.T, message proto.Message) tftypes.Type {
	attributes := map[string]schema.Attribute{}
	for field := range Fields(message.ProtoReflect().Descriptor()) {
		attributes[field.TextName()] = Output(field)
	}
	return schema.Schema{Attributes: attributes}.Type().TerraformType(t.Context())
}

// configured returns a message's attributes, given as JSON.
func configured(t *testing.T, message proto.Message, text string) Object {
	t.Helper()
	value, err := (&tfprotov6.RawState{JSON: []byte(text)}).Unmarshal(typeOf(t, message))
	must(t, err)
	return ObjectOf(value)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantDecoded decodes attributes into a message, and compares that with one in protobuf's JSON.
func wantDecoded(t *testing.T, object Object, got proto.Message, wantJSON string) {
	t.Helper()
	want := got.ProtoReflect().New().Interface()
	must(t, protojson.Unmarshal([]byte(wantJSON), want))
	if problems := Decode(object, got); problems.HasError() {
		t.Fatal(problems)
	}
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("decoded (-want +got):\n%s", diff)
	}
}

func TestDecode(t *testing.T) {
	for name, c := range map[string]struct{ config, want string }{
		"false and 0 are set": {`{"deletion_protection": false, "spec": {"node_pools": [{"node_count": 0}]}}`, `{"deletionProtection": false, "spec": {"nodePools": [{"nodeCount": 0}]}}`},
		"empty is unset":      {`{"ttl": "", "drift_policy": "", "annotations": {"a": null}, "spec": {"gke": "", "node_locations": []}}`, `{"spec": {}}`},
		"enums in any case":   {`{"spec": {"observability": {"logging": {"components": ["workloads"]}}}}`, `{"spec": {"observability": {"logging": {"components": ["WORKLOADS"]}}}}`},
		"times":               {`{"ttl": "1h30m", "expire_time": "2027-01-02T01:00:00+01:00"}`, `{"ttl": "5400s", "expireTime": "2027-01-02T00:00:00Z"}`},
		"days":                {`{"ttl": "2d"}`, `{"ttl": "172800s"}`},
		"gke keeps false":     {`{"spec": {"gke": "{\"legacyAbac\": {\"enabled\": false}}"}}`, `{"spec": {"gke": {"legacyAbac": {"enabled": false}}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := new(slipwayv1.Cluster)
			wantDecoded(t, configured(t, cluster, c.config), cluster, c.want)
		})
	}
}

func TestDecodeSkipsWhatIsUnknown(t *testing.T) {
	pool := new(slipwayv1.NodePool)
	object := configured(t, pool, `{"name": "web"}`)
	object["autoscaling"] = Unknown(object["autoscaling"].Type())
	object["network_tags"] = tftypes.NewValue(object["network_tags"].Type(), []tftypes.Value{Unknown(tftypes.String)})
	wantDecoded(t, object, pool, `{"name": "web"}`)
}

func TestDecodeNamesEachBadValue(t *testing.T) {
	cluster := new(slipwayv1.Cluster)
	var got []string
	for _, problem := range Decode(configured(t, cluster, `{"ttl": "soon", "spec": {
		"mode": "MANUAL", "gke": "[]", "maintenance": {"recurring": {"start_time": "noon"}},
		"node_pools": [{"node_count": 1.5}, {"disk_size_gb": 4294967396}]}}`), cluster) {
		got = append(got, problem.(diag.DiagnosticWithPath).Path().String())
	}
	slices.Sort(got)
	want := []string{"spec.gke", "spec.maintenance.recurring.start_time", "spec.mode", "spec.node_pools[0].node_count", "spec.node_pools[1].disk_size_gb", "ttl"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("paths (-want +got):\n%s", diff)
	}
}

func TestEncodeWritesJSONAsJsonencodeDoes(t *testing.T) {
	pool := new(slipwayv1.NodePool)
	must(t, protojson.Unmarshal([]byte(`{"gke": {"b": [1, "x"], "a": {"on": false}}}`), pool))
	if got, want := As[string](Encode(pool, typeOf(t, pool))["gke"]), `{"a":{"on":false},"b":[1,"x"]}`; got != want {
		t.Errorf("gke is %s, want %s", got, want)
	}
}

func TestANewFieldNeedsNoEdit(t *testing.T) {
	file := protodesc.ToFileDescriptorProto(slipwayv1.File_slipway_v1_spec_proto)
	added := new(descriptorpb.DescriptorProto)
	must(t, prototext.Unmarshal([]byte(`
		field {number: 101, name: "new_switch", type: TYPE_BOOL}
		field {number: 102, name: "new_bytes_limit", type: TYPE_INT64}
		field {number: 103, name: "new_share", type: TYPE_DOUBLE}
		field {number: 104, name: "new_scopes", type: TYPE_ENUM, type_name: ".slipway.v1.Dns.Scope", label: LABEL_REPEATED}
		field {number: 105, name: "new_fleets", type: TYPE_MESSAGE, type_name: ".slipway.v1.ClusterSpec.NewFleetsEntry", label: LABEL_REPEATED}
		nested_type {
			name: "NewFleetsEntry", options {map_entry: true}
			field {number: 1, name: "key", type: TYPE_STRING}
			field {number: 2, name: "value", type: TYPE_MESSAGE, type_name: ".slipway.v1.Fleet"}
		}`), added))
	proto.Merge(file.GetMessageType()[0], added)
	edited, err := protodesc.NewFile(file, protoregistry.GlobalFiles)
	must(t, err)

	spec := dynamicpb.NewMessage(edited.Messages().ByName("ClusterSpec"))
	const values = `{"new_switch": true, "new_bytes_limit": 8589934592, "new_share": 0.5, "new_scopes": ["VPC"], "new_fleets": {"a": {"enabled": false}}}`
	object, typ := configured(t, spec, values), typeOf(t, spec)
	wantDecoded(t, object, spec, values)
	if got := Encode(spec, typ).Value(typ); !got.Equal(object.Value(typ)) {
		t.Errorf("encoded as %v", got)
	}
	written := literalElement(protoreflect.ValueOfMessage(spec), new(slipwayv1.Cluster).ProtoReflect().Descriptor().Fields().ByName("spec"))
	wantDecoded(t, ObjectOf(written), spec.New().Interface(), values)
}

// fill gives every field of a message a value.
func fill(m protoreflect.Message) {
	sample := func(element protoreflect.FieldDescriptor, blank protoreflect.Value) protoreflect.Value {
		switch element.Kind() {
		case protoreflect.BoolKind:
			return protoreflect.ValueOfBool(!element.HasPresence())
		case protoreflect.Int32Kind:
			return protoreflect.ValueOfInt32(int32(element.Number()))
		case protoreflect.EnumKind:
			return protoreflect.ValueOfEnum(1)
		case protoreflect.StringKind:
			return protoreflect.ValueOfString(element.TextName())
		case protoreflect.MessageKind:
			if isObject(element) {
				fill(blank.Message())
			}
		}
		return blank
	}
	for field := range Fields(m.Descriptor()) {
		switch {
		case field.IsMap():
			entries := m.Mutable(field).Map()
			entries.Set(protoreflect.ValueOfString("key").MapKey(), sample(field.MapValue(), entries.NewValue()))
		case field.IsList():
			items := m.Mutable(field).List()
			items.Append(sample(field, items.NewElement()))
		default:
			m.Set(field, sample(field, m.NewField(field)))
		}
	}
}

func TestEveryFieldComesBack(t *testing.T) {
	want, got := new(slipwayv1.Cluster), new(slipwayv1.Cluster)
	fill(want.ProtoReflect())
	wantDecoded(t, Encode(want, typeOf(t, want)), got, protojson.Format(want))

	dynamic := tftypes.Object{AttributeTypes: map[string]tftypes.Type{"spec": tftypes.DynamicPseudoType}}
	wantDecoded(t, Encode(want, dynamic), new(slipwayv1.Cluster), protojson.Format(&slipwayv1.Cluster{Spec: want.GetSpec()}))
}

func TestDescriptionsAreTheComments(t *testing.T) {
	scope := new(slipwayv1.Maintenance_Exclusion).ProtoReflect().Descriptor().Fields().ByName("scope")
	if got := Output(scope).GetDescription(); !strings.HasPrefix(got, "What is held back. Written as one of NO_UPGRADES, ") {
		t.Errorf("the description is %q", got)
	}
}
