// Command schemagen derives files from the OpenAPI document: the JSON Schemas of
// cluster and rollout files, and the types that the console is checked against.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

//go:generate go run . ../../gen/openapi/openapi.json ../../internal/service/console/static ../../internal/service/console/types.d.ts

// definition is the part of OpenAPI's schema language that our document uses.
type definition struct {
	Ref                  string                 `json:"$ref"`
	Type                 string                 `json:"type"`
	Description          string                 `json:"description"`
	Title                string                 `json:"title"` // holds a comment that ends in no full stop
	ReadOnly             bool                   `json:"readOnly"`
	Enum                 []string               `json:"enum"`
	Items                *definition            `json:"items"`
	Properties           map[string]*definition `json:"properties"`
	AdditionalProperties *definition            `json:"additionalProperties"`
}

// UnmarshalJSON also reads `true`, the schema of anything, as an empty definition.
func (d *definition) UnmarshalJSON(data []byte) error {
	if string(data) == "true" {
		return nil
	}
	type plain definition
	return json.Unmarshal(data, (*plain)(d))
}

type definitions map[string]*definition

func (d *definition) target() string { return strings.TrimPrefix(d.Ref, "#/definitions/") }

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: schemagen OPENAPI SCHEMA-FOLDER TYPES")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, "schemagen:", err)
		os.Exit(1)
	}
}

func run(openAPIPath, schemaFolder, typesPath string) error {
	data, err := os.ReadFile(openAPIPath)
	if err != nil {
		return err
	}
	var openAPI struct{ Definitions definitions }
	if err := json.Unmarshal(data, &openAPI); err != nil {
		return err
	}
	return errors.Join(
		writeSchema(filepath.Join(schemaFolder, "cluster.schema.json"), openAPI.Definitions.clusterSchema()),
		writeSchema(filepath.Join(schemaFolder, "rollout.schema.json"), openAPI.Definitions.rolloutSchema()),
		os.WriteFile(typesPath, []byte(openAPI.Definitions.typeScript()), 0o644),
	)
}

func writeSchema(path string, s *schema) error {
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}
