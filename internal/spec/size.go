package spec

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
)

// Bounds on everything that has none of its own. They keep records small.
const (
	maxText     = 1024
	maxMetadata = 32 << 10
	maxEntries  = 100
)

// CheckSize returns the first few lists, maps and texts in s that are too large.
// It reads s once and copies nothing, so it can go before any other work.
//
// A form may send empty or repeated members of a list, which Normalize drops. So
// a list other than the pools and exclusions is refused here only at ten times
// the limit, and Validate makes the exact count.
func CheckSize(s *slipwayv1.ClusterSpec) fault.List {
	const few = 5
	return oversized(s, 10*maxEntries, few)
}

// oversized returns up to so many violations of the bounds, allowing maxMembers
// in the lists that Normalize may shorten.
func oversized(s *slipwayv1.ClusterSpec, maxMembers, maxViolations int) fault.List {
	c := sizeCheck{maxMembers: maxMembers, maxViolations: maxViolations}
	walk(s.ProtoReflect(), field.Spec, c.message)
	return c.violations
}

type sizeCheck struct {
	maxMembers, maxViolations int
	violations                fault.List
}

func (c *sizeCheck) refuse(at field.Path, format string, args ...any) {
	if len(c.violations) < c.maxViolations {
		c.violations.Addf(fault.InvalidSpec, at, format, args...)
	}
}

// message checks the fields of m, and reports whether to look inside them.
func (c *sizeCheck) message(m protoreflect.Message, at field.Path) (descend bool) {
	descend = true
	for fd := range setFields(m) {
		switch {
		case len(c.violations) == c.maxViolations:
			return false
		case c.tooMany(m, fd):
			c.refuse(at.Child(fd.JSONName()), "it has too many entries: keep at most %d", maxEntries)
			descend = descend && (fd.IsMap() || fd.Message() == nil)
		default:
			eachText(m, at, fd, c.length)
		}
	}
	return descend
}

func (c *sizeCheck) length(t text) {
	if len(t.content) > t.limit {
		c.refuse(t.path(), "it is %d bytes long: keep it to %d", len(t.content), t.limit)
	}
}

func (c *sizeCheck) tooMany(m protoreflect.Message, fd protoreflect.FieldDescriptor) bool {
	switch {
	case fd.IsMap():
		return m.Get(fd).Map().Len() > maxEntries
	case fd.Name() == "node_pools", fd.Name() == "exclusions":
		return m.Get(fd).List().Len() > maxEntries
	default:
		return fd.IsList() && m.Get(fd).List().Len() > c.maxMembers
	}
}
