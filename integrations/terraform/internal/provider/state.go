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
	if imported := stringAt(state, "uid") == ""; !imported && !listsPools(state) && cluster.GetSpec() != nil {
		cluster = proto.CloneOf(cluster)
		cluster.Spec.NodePools = nil // the configuration leaves them to Slipway
	}
	object, record := protoschema.ObjectOf(state), stateFromRecord(cluster, state.Type())
	if stringAt(state, "etag") != cluster.GetEtag() {
		maps.Copy(object, record)
	}
	for _, field := range outputs {
		object[field.TextName()] = record[field.TextName()]
	}
	return object.Value(state.Type())
}

// listsPools reports whether the resource's spec has any node pool that is known.
func listsPools(resource tftypes.Value) bool {
	var cluster slipwayv1.Cluster
	protoschema.Decode(protoschema.ObjectOf(resource), &cluster) // requestFor reports the problems
	return len(cluster.GetSpec().GetNodePools()) > 0
}

// completed returns a planned state, with the record's value for each that was unknown.
func completed(planned tftypes.Value, cluster *slipwayv1.Cluster) tftypes.Value {
	object, record := protoschema.ObjectOf(planned), stateFromRecord(cluster, planned.Type())
	for name, value := range object {
		if !value.IsKnown() {
			object[name] = record[name]
		}
	}
	return object.Value(planned.Type())
}
