// Command openapi3 writes the OpenAPI 3.0 description of the REST API, from the 2.0 one.
// On the way it says what 2.0 cannot, so that generated clients are typed and work as they are.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"regexp"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
)

//go:generate go run . ../../gen/openapi/openapi.json ../../gen/openapi/v3.json

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: openapi3 V2.json V3.json")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

// Generators such as oapi-codegen name a type of their own after each operation, followed by "Response".
var replyName = regexp.MustCompile(`\b((?:List|Inspect)\w+)Response\b`)

func run(from, to string) error {
	source, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	source = replyName.ReplaceAll(source, []byte("${1}Result"))
	var (
		v2    openapi2.T
		notes struct {
			Definitions map[string]struct{ Properties map[string]note }
		}
	)
	if err := errors.Join(json.Unmarshal(source, &v2), json.Unmarshal(source, &notes)); err != nil {
		return err
	}
	v2.Paths["/v1/operations/{operation}"].Get.Responses.Extensions = nil // x-metadata only served to have its type defined
	doc, err := openapi2conv.ToV3(&v2)
	if err != nil {
		return err
	}
	schemas := doc.Components.Schemas
	for name, definition := range notes.Definitions {
		for field, n := range definition.Properties {
			if property := schemas[name].Value.Properties[field]; property.Ref != "" {
				schemas[name].Value.Properties[field] = n.around(property)
			}
		}
	}
	refine(doc)
	if err := doc.Validate(context.Background()); err != nil {
		return err
	}
	data, err := json.MarshalIndent(doc, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(to, append(data, '\n'), 0o666)
}

// A note is what the 2.0 document says beside a reference, where 3.0 would ignore it.
type note struct {
	Description string
	ReadOnly    bool
}

func (n note) around(reference *openapi3.SchemaRef) *openapi3.SchemaRef {
	return (&openapi3.Schema{AllOf: openapi3.SchemaRefs{reference}, Description: n.Description, ReadOnly: n.ReadOnly}).NewRef()
}

func refine(doc *openapi3.T) {
	schemas := doc.Components.Schemas
	named := func(name string) *openapi3.SchemaRef {
		return openapi3.NewSchemaRef("#/components/schemas/"+name, schemas[name].Value)
	}
	doc.Servers = openapi3.Servers{{URL: "/"}}
	doc.Components.SecuritySchemes["bearer"].Value = &openapi3.SecurityScheme{Type: "http", Scheme: "bearer", Description: "A JWT or a static token."}

	// To protobuf these can hold anything. Slipway's always hold the same.
	operation := schemas["Operation"].Value.Properties
	for field, name := range map[string]string{"metadata": "OperationMetadata", "response": "Cluster"} {
		operation[field].Value.AllOf[0] = named(name)
	}

	for _, name := range []string{"ClusterSpec", "NodePool"} { // or some generators take it to have no fields
		schemas[name].Value.Properties["gke"].Value.WithAnyAdditionalProperties()
	}

	for _, path := range doc.Paths.Map() {
		for _, method := range path.Operations() {
			for _, parameter := range method.Parameters {
				if p := parameter.Value; p.In == openapi3.ParameterInPath {
					p.Description = fmt.Sprintf("The %s's id, which in a name follows `%[1]ss/`.", p.Name)
				}
			}
			if reply := method.Responses.Status(200).Value; reply.Content.Get("application/json").Schema.Ref == named("HttpBody").Ref {
				reply.Content = openapi3.NewContentWithSchema(openapi3.NewStringSchema(), []string{"application/yaml"})
			}
			if method.RequestBody == nil {
				continue
			}
			// Where the name is in the path, 2.0 has a copy of Cluster without it, which would be a type of its own.
			if body := method.RequestBody.Value.Content.Get("application/json"); body.Schema.Ref == "" && body.Schema.Value.Properties["effectiveSpec"] != nil {
				body.Schema = named("Cluster")
			}
			method.RequestBody.Value.Extensions = nil // the name that the body had as a parameter
		}
	}
	delete(schemas, "HttpBody")
	delete(schemas, "NullValue")
}
