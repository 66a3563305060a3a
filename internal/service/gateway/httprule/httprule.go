// Package httprule says which REST route serves an RPC.
//
// The generated gateway, the OpenAPI document and the checks on each request
// all take their routes from here.
package httprule

import (
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// operations replaces the routes that google.longrunning.Operations declares:
// those have no :wait, and send a request for the list to GetOperation.
var operations = map[protoreflect.Name]*annotations.HttpRule{
	"ListOperations":  {Pattern: &annotations.HttpRule_Get{Get: "/v1/operations"}},
	"GetOperation":    {Pattern: &annotations.HttpRule_Get{Get: "/v1/{name=operations/*}"}},
	"WaitOperation":   {Pattern: &annotations.HttpRule_Post{Post: "/v1/{name=operations/*}:wait"}, Body: "*"},
	"CancelOperation": {Pattern: &annotations.HttpRule_Post{Post: "/v1/{name=operations/*}:cancel"}, Body: "*"},
}

// Of returns the route of method, or nil if it is not served over REST.
func Of(method protoreflect.MethodDescriptor) *annotations.HttpRule {
	if method.Parent().FullName() == "google.longrunning.Operations" {
		return operations[method.Name()]
	}
	rule, _ := proto.GetExtension(method.Options(), annotations.E_Http).(*annotations.HttpRule)
	return rule
}
