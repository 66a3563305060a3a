// Package openapi embeds the generated description of the REST API.
package openapi

import _ "embed"

// JSON is the OpenAPI 2.0 document for ClusterService and Operations.
//
//go:embed openapi.json
var JSON string
