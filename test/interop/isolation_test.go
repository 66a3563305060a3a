//go:build interop && linux

// Package interop runs Google's own command line and Terraform, unchanged, against the simulator.
//
// Both tools call Google and the metadata server even with a static token. So the tests run in a
// network namespace that has nothing but loopback, and skip where they cannot have one.
package interop

import (
	"testing"

	"github.com/slipway/slipway/test/isolate"
)

// errNotIsolated says why no tool may run. It is nil only inside the namespace.
var errNotIsolated error

func TestMain(m *testing.M) {
	errNotIsolated = isolate.Enter()
	m.Run()
}
