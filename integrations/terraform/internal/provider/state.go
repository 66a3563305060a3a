package provider

import (
	"maps"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/integrations/terraform/internal/protoschema"
)

// stringAt returns a string attribute of an object, or "".
func stringAt(object tftypes.Value, name string) string {
	return protoschema.As[string](protoschema.ObjectOf(object)[name])
}

// attributesOf returns those attributes of a type that a cluster or its status has.
func attributesOf(cluster *slipwayv1.Cluster, typ tftypes.Type) protoschema.Object {
	object := protoschema.Encode(cluster.GetStatus(), typ)
	maps.Copy(object, protoschema.Encode(cluster, typ))
	return object
}

// stateFromRecord is attributesOf for the resource. An unset argument is empty rather than null: Terraform
// lets a prior "" stand for a configured null, but not a prior null for a configured "".
func stateFromRecord(cluster *slipwayv1.Cluster, typ tftypes.Type) protoschema.Object {
	cluster = proto.CloneOf(cluster)
	delete(cluster.GetAnnotations(), creatingMark)
	object := attributesOf(cluster, typ)
	for _, field := range arguments {
		switch value := object[field.TextName()]; {
		case !value.IsNull():
		case field.IsMap():
			object[field.TextName()] = tftypes.NewValue(value.Type(), map[string]tftypes.Value{})
		case value.Type().Is(tftypes.String):
			object[field.TextName()] = tftypes.NewValue(value.Type(), "")
		}
	}
	return object
}

// refreshed returns the state as the record has it. While nobody else has
// changed the record, the arguments stay as the configuration spelt them.
func refreshed(state tftypes.Value, cluster *slipwayv1.Cluster) tftypes.Value {
	object, record := protoschema.ObjectOf(state), stateFromRecord(cluster, state.Type())
	if stringAt(state, "etag") != cluster.GetEtag() {
		maps.Copy(object, record)
	}
	for _, field := range outputs {
		object[field.TextName()] = record[field.TextName()]
	}
	return object.Value(state.Type())
}

// completed returns a planned state, with the record's value for each that was unknown.
func completed(planned tftypes.Value, cluster *slipwayv1.Cluster) tftypes.Value {
	return fillUnknown(planned, stateFromRecord(cluster, planned.Type()))
}

func fillUnknown(planned tftypes.Value, record protoschema.Object) tftypes.Value {
	object := protoschema.ObjectOf(planned)
	for name, value := range object {
		if !value.IsKnown() {
			object[name] = record[name]
		} else if !value.IsFullyKnown() {
			object[name] = fillUnknown(value, protoschema.ObjectOf(record[name]))
		}
	}
	return object.Value(planned.Type())
}
