package main

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/settings/gkejson"
)

// addGKEFields fills in the two `gke` of a spec, which the API declares as any object.
func addGKEFields(spec *schema) {
	descriptions := map[*gkejson.Node]string{}
	for _, f := range settings.GKEFields() {
		description := "Change: " + f.Change() + ". "
		if f.Guard != "" {
			description += "It takes a class or an admin, as " + string(f.Guard) + ". "
		}
		descriptions[f.Node] = strings.TrimSpace(description + f.Note)
	}
	cluster, pool := settings.GKETrees()
	addFields(spec.Properties["gke"], cluster, descriptions)
	addFields(spec.Properties["nodePools"].Items.Properties["gke"], pool, descriptions)
}

// addFields makes a schema that of an object with the usable fields of a message.
func addFields(object *schema, message *gkejson.Node, descriptions map[*gkejson.Node]string) {
	object.Type, object.Properties, object.AdditionalProperties = "object", map[string]*schema{}, false
	for _, n := range message.Usable() {
		s := &schema{}
		if len(n.Children) > 0 {
			addFields(s, n, descriptions)
		} else {
			s = scalarSchema(n.Field)
		}
		switch {
		case n.Field.IsList():
			s = &schema{Type: "array", Items: s}
		case n.Field.IsMap():
			s = &schema{Type: "object", AdditionalProperties: s}
		}
		s.Description = descriptions[n]
		object.Properties[n.Field.JSONName()] = s
	}
}

func scalarSchema(fd protoreflect.FieldDescriptor) *schema {
	switch kind := gkejson.KindOf(fd); {
	case kind == gkejson.Choice:
		return &schema{Type: "string", Enum: gkejson.Choices(fd)}
	case kind == gkejson.Switch:
		return &schema{Type: "boolean"}
	case kind == gkejson.Number:
		return &schema{Type: "number"}
	case fd.Kind() == protoreflect.Int64Kind: // people write a number, and an export has text
		return &schema{AnyOf: []*schema{{Type: "integer"}, {Type: "string"}}}
	case kind == gkejson.Integer:
		return &schema{Type: "integer"}
	default:
		return &schema{Type: "string"}
	}
}
