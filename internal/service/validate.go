package service

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
)

// The limits on the fields beside a spec.
const (
	maxWordBytes       = 253 // a team, a class, an annotation's key
	maxAnnotations     = 64
	maxAnnotationBytes = 4096
	minTTL             = time.Second
	maxTTL             = 365 * 24 * time.Hour
)

func checkBesideSpec(c *slipwayv1.Cluster) (problems fault.List) {
	checkLine := func(at field.Path, text string) {
		if len(text) > maxWordBytes || strings.ContainsFunc(text, unicode.IsControl) {
			problems.Addf(fault.InvalidSpec, at, "use one line of at most %d bytes", maxWordBytes)
		}
	}
	checkLine("team", c.GetTeam())
	checkLine("class", c.GetClass())

	const annotations field.Path = "annotations"
	if n := len(c.GetAnnotations()); n > maxAnnotations {
		problems.Addf(fault.InvalidSpec, annotations, "there are %d; keep to %d", n, maxAnnotations)
	}
	for _, key := range slices.Sorted(maps.Keys(c.GetAnnotations())) {
		if key == "" || len(key) > maxWordBytes || strings.ContainsFunc(key, unicode.IsControl) || strings.ContainsAny(key, "[]") {
			problems.Addf(fault.InvalidSpec, annotations, "%.80q is no key; use 1 to %d bytes, without brackets or control characters", key, maxWordBytes)
		} else if value := c.GetAnnotations()[key]; len(value) > maxAnnotationBytes || strings.ContainsRune(value, 0) {
			problems.Addf(fault.InvalidSpec, annotations.Key(key), "use at most %d bytes, without NUL", maxAnnotationBytes)
		}
	}

	if ttl := c.GetTtl(); ttl != nil {
		if d := ttl.AsDuration(); d < minTTL || d > maxTTL {
			problems.Addf(fault.InvalidSpec, "ttl", "%v is out of range; use %v to %v, or leave it out", d, minTTL, maxTTL)
		}
		if c.GetDeletionProtection() {
			problems.Addf(fault.InvalidSpec, "ttl", "a protected cluster cannot expire; set deletionProtection to false, or remove the ttl")
		}
	}
	return problems
}
