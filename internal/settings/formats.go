package settings

import (
	"strings"

	"github.com/slipway/slipway/internal/spec"
)

// The patterns and formats that several topics share.
const (
	rfc1035     = `[a-z]([a-z0-9-]{0,61}[a-z0-9])?`
	domainName  = `[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*`
	projectPath = `projects/[a-z0-9][a-z0-9.:-]*`
)

var (
	computeName = spec.NewFormat(rfc1035, "use up to 63 lowercase letters, digits and hyphens, starting with a letter")
	kmsKey      = spec.NewFormat(projectPath+`/locations/[a-z0-9-]+/keyRings/[\w-]+/cryptoKeys/[\w-]+`, "write projects/P/locations/L/keyRings/R/cryptoKeys/K")
)

// locationOf returns the L of projects/P/locations/L/... or projects/P/regions/L/....
func locationOf(validPath string) string { return strings.Split(validPath, "/")[3] }

// qualify puts the prefix before a short name, and leaves a path as it is.
func qualify(prefix, name string) string {
	if name == "" || strings.Contains(name, "/") {
		return name
	}
	return prefix + name
}
