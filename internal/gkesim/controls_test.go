package gkesim_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/slipway/slipway/internal/gkesim"
)

func TestFaultsAndCallsOverHTTP(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.ok("POST", "/sim/faults", `{"method": "CreateCluster", "resource": "/web", "effect": "ERROR", "code": "RESOURCE_EXHAUSTED", "message": "full", "times": 1}`)
	_, err := w.tryCreate(``)
	refused(t, err, codes.ResourceExhausted, "full")
	_, err = w.tryCreate(``)
	must(t, err)

	type call struct{ Method, Resource, Code string }
	var log struct{ Calls []call }
	w.ok("GET", "/sim/calls", "", &log)
	equal(t, "calls", log.Calls, []call{{"CreateCluster", web, "RESOURCE_EXHAUSTED"}, {"CreateCluster", web, "OK"}})
	w.ok("DELETE", "/sim/calls", "")
	equal(t, "cleared calls", len(w.Calls()), 0)

	w.ok("POST", "/sim/faults", `{"effect": "ERROR"}`)
	w.ok("DELETE", "/sim/faults", "")
	w.succeeds(w.label("prod"))
}
