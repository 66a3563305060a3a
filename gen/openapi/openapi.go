// Package openapi embeds the generated descriptions of the REST API.
package openapi

import _ "embed"

// JSON is the OpenAPI 2.0 document.
//
//go:embed openapi.json
var JSON string

// V3 is the OpenAPI 3.0 document, which tools/openapi3 makes from the other.
//
//go:embed v3.json
var V3 string
