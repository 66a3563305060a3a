package plan

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// A Subject is the cluster or one pool, as its settings see it.
type Subject[S, G proto.Message] struct {
	*Planner
	Pool string // its name, if it is a pool
	GKE  G
	// Want is what was asked for, Got what is there and Owned what was declared
	// before. Target, which AdjustWant cannot see yet, is Got with the differences made.
	Want, Got, Owned, Target S

	at field.Path
	// toChange holds the differences that a step can make.
	toChange map[*Setting[S, G]][]difference
}

// Path returns a field's path in this pool, or else in the cluster.
func (s *Subject[S, G]) Path(f *spec.Field) field.Path { return f.In(s.Pool) }

// InScope reports whether the plan answers for any part of the fields.
func (s *Subject[S, G]) InScope(fields ...*spec.Field) bool {
	return slices.ContainsFunc(fields, func(f *spec.Field) bool { return s.scope.Overlaps(s.Path(f)) })
}

// Widen brings the fields into scope.
func (s *Subject[S, G]) Widen(fields ...*spec.Field) { s.scope.Add(spec.Paths(s.Pool, fields...)...) }

// Forget stops the fields from being compared. It is for a value that GKE has.
func (s *Subject[S, G]) Forget(fields ...*spec.Field) { spec.Clear(s.Want, fields...) }

// Remove makes it a difference for the fields to have any value.
func (s *Subject[S, G]) Remove(fields ...*spec.Field) {
	for _, f := range fields {
		if f.IsSet(s.Got) {
			s.removals = append(s.removals, s.Path(f))
		}
	}
}

// Inapplicable forgets fields whose rule's Exception holds, and warns with its words.
func (s *Subject[S, G]) Inapplicable(fields ...*spec.Field) {
	for _, f := range fields {
		if f.IsSet(s.Want) && s.InScope(f) {
			s.Warnf(s.Path(f), "it has no effect: %s", s.Catalog.exceptionOf(f))
		}
		s.Forget(f)
	}
}

func (c *Catalog) exceptionOf(f *spec.Field) string {
	i := slices.IndexFunc(c.Rules(), func(r *spec.Rule) bool { return r.Field == f && r.Exception != "" })
	return c.Rules()[i].Exception
}

// Unverifiable forgets a field that cannot be read back just now. That fails the
// operation, unless the value only comes along, unchanged, with the whole spec.
func (s *Subject[S, G]) Unverifiable(f *spec.Field, why string) {
	switch at := s.Path(f); {
	case !f.IsSet(s.Want) || !s.InScope(f):
	case s.unasked(at):
		s.Warnf(at, "it was not checked: %s", why)
	default:
		s.plan.Unhealthy.Addf(fault.GKEFailed, at, "it cannot be verified: %s", why)
	}
	s.Forget(f)
}

func (s *Subject[S, G]) adjustWant(settings []*Setting[S, G]) {
	for _, set := range settings {
		if set.AdjustWant != nil && set.legible(s.GKE) {
			set.AdjustWant(s)
		}
	}
}
