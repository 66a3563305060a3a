package spec

import (
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
)

// Bounds on everything that has none of its own. They keep records small.
const (
	maxText     = 1024
	maxMetadata = 32 << 10
	maxEntries  = 100
	// The values in one `gke` and in all of a spec's, counting objects and lists too.
	maxMembers, maxAllMembers = 1000, 10_000
	maxNesting                = 16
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

// oversized returns up to so many violations of the bounds, allowing maxInList
// in the lists that Normalize may shorten.
func oversized(s *slipwayv1.ClusterSpec, maxInList, maxViolations int) fault.List {
	c := sizeCheck{maxInList: maxInList, maxViolations: maxViolations}
	walk(s.ProtoReflect(), field.Spec, c.message)
	return c.violations
}

type sizeCheck struct {
	maxInList, maxViolations int
	violations               fault.List
	members                  int // of the JSON objects so far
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
		case field.IsObject(fd):
			c.object(at.Child(fd.JSONName()), field.ObjectIn(m, fd))
		case c.tooMany(m, fd):
			c.refuse(at.Child(fd.JSONName()), "it has too many entries: keep at most %d", maxEntries)
			descend = descend && (fd.IsMap() || fd.Message() == nil)
		default:
			eachText(m, at, fd, c.length)
		}
	}
	return descend
}

func (c *sizeCheck) object(at field.Path, object *structpb.Struct) {
	before, longest, deepest := c.members, 0, 0
	var visit func(*structpb.Value, int)
	visit = func(v *structpb.Value, depth int) {
		c.members, longest, deepest = c.members+1, max(longest, len(v.GetStringValue())), max(deepest, depth)
		for key, member := range v.GetStructValue().GetFields() {
			longest = max(longest, len(key))
			visit(member, depth+1)
		}
		for _, item := range v.GetListValue().GetValues() {
			visit(item, depth+1)
		}
	}
	switch visit(structpb.NewStructValue(object), 0); {
	case c.members-before > maxMembers, c.members > maxAllMembers && before <= maxAllMembers:
		c.refuse(at, "it has too many values: keep at most %d here, and %d in the whole spec", maxMembers, maxAllMembers)
	case longest > maxText:
		c.refuse(at, "a text in it is %d bytes long: keep each to %d", longest, maxText)
	case deepest > maxNesting:
		c.refuse(at, "it is nested %d levels deep: no field of GKE's is deeper than %d", deepest, maxNesting)
	}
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
		return fd.IsList() && m.Get(fd).List().Len() > c.maxInList
	}
}
