// Package version says which Slipway this is.
package version

import "runtime/debug"

// release is set by the linker: -X github.com/slipway/slipway/internal/cli/version.release=v1.2.3
var release string

// String returns the release, or else what Go recorded of the module at build time.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
