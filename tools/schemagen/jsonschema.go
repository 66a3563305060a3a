package main

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// schema is a JSON Schema, draft 7, which editors support best.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        string             `json:"type,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	// Order lists the properties as the API declares them, for the console's form.
	Order                []string `json:"propertyOrder,omitempty"`
	AdditionalProperties any      `json:"additionalProperties,omitempty"` // false or a *schema
}

func (all definitions) clusterSchema() *schema {
	cluster := all.fileSchema((*slipwayv1.Cluster)(nil).ProtoReflect().Descriptor(), "A GKE cluster, as `slipway apply` reads it.")
	cluster.Required = []string{"name"}
	addGKEFields(cluster.Properties["spec"])
	return cluster
}

func (all definitions) rolloutSchema() *schema {
	rollout := all.fileSchema((*slipwayv1.Rollout)(nil).ProtoReflect().Descriptor(), "One change to many clusters, as `slipway rollout start` reads it.")
	rollout.Required = []string{"change"}
	addGKEFields(rollout.Properties["change"].Properties["spec"])
	return rollout
}

// fileSchema describes a file that holds a message in its usual spelling, which
// is what an editor should suggest. The reader accepts more.
func (all definitions) fileSchema(message protoreflect.MessageDescriptor, description string) *schema {
	name := string(message.Name())
	file := all.schemaOf(all[name], message)
	file.Dialect, file.Title, file.Description = "http://json-schema.org/draft-07/schema#", "Slipway "+strings.ToLower(name), description
	file.Properties["$schema"] = &schema{Type: "string"}
	return file
}

// schemaOf converts d, which describes a message or a field whose values are such messages, if any.
func (all definitions) schemaOf(d *definition, message protoreflect.MessageDescriptor) *schema {
	s := &schema{Description: strings.ReplaceAll(cmp.Or(d.Description, d.Title), "\n", " ")}
	if d.Ref != "" {
		d = all[d.target()]
	}
	s.Type, s.Enum = d.Type, d.Enum
	switch {
	case d.Items != nil:
		s.Items = all.schemaOf(d.Items, message)
	case d.AdditionalProperties != nil:
		s.AdditionalProperties = all.schemaOf(d.AdditionalProperties, nil)
	case d.Properties != nil:
		s.Properties, s.AdditionalProperties = map[string]*schema{}, false
		for i := range message.Fields().Len() {
			field := message.Fields().Get(i)
			if name := field.JSONName(); !d.Properties[name].ReadOnly {
				s.Properties[name] = all.schemaOf(d.Properties[name], field.Message())
				s.Order = append(s.Order, name)
			}
		}
	}
	return s
}
