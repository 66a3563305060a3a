package spec

import (
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// Over returns own merged over class, without what own's choices rule out.
func (s *Schema) Over(class, own *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	if class == nil {
		return own
	}
	class = field.Clone(class)
	s.Displace(class, own)
	if own.GetMode() == slipwayv1.ClusterSpec_AUTOPILOT {
		class.NodePools = nil
	}
	merged := field.Merge(class, own)
	s.normalizeInPlace(merged)
	return merged
}

// Displace clears from a spec what the choices of another exclude, and that one does not set too.
func (s *Schema) Displace(cluster, by *slipwayv1.ClusterSpec) {
	pools := PoolsByName(cluster)
	for r, chosen := range each(s.choosing, Name{}, by) {
		used, part := r.optionsInUse(chosen), chosen.twin(cluster, pools)
		if r.Displace != nil {
			r.Displace(part, chosen)
		}
		for _, group := range r.OneOf {
			if len(used) == 0 || slices.Contains(group, used[0]) {
				continue
			}
			for _, f := range group {
				if !f.IsSet(chosen.holder(f)) {
					Clear(part.holder(f), f)
				}
			}
		}
	}
}

// ApplyImplied returns a cluster's own spec changed so that all that a request sets takes
// effect, whatever was there before: the request's details turn their feature on,
// and displace what they exclude. own has the request merged in already, and stored
// is what it was before.
func (s *Schema) ApplyImplied(request, class, stored, own *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	own = field.Clone(own)
	s.Displace(own, request)
	ownPools, classPools, storedPools := PoolsByName(own), PoolsByName(class), PoolsByName(stored)
	for r, asked := range eachSet(s.rules, Name{}, request) {
		f, implied := r.Field, r.implied()
		if r.ImpliesNothing || implied.Field == nil || implied.Field.IsSet(asked.holder(f)) {
			continue
		}
		// A form sends false for what nobody touched, and an earlier release stored 0 without a switch as meaning nothing.
		was := asked.twin(stored, storedPools).holder(f)
		if f.Off(asked.holder(f)) && (f.descriptor().Kind() == protoreflect.BoolKind || f.Off(was) && !implied.Field.IsSet(was)) {
			continue
		}
		m := asked.twin(own, ownPools).holder(f)
		if implied.Contradicted(m) || !implied.Field.IsSet(m) && implied.Contradicted(asked.twin(class, classPools).holder(f)) {
			implied.apply(m)
		}
	}
	s.normalizeInPlace(own)
	return own
}

// implied returns the state that the rule's field is a detail of, or the zero state.
func (r *Rule) implied() State {
	f := r.Field
	enabled := f.descriptor().ContainingMessage().Fields().ByName("enabled")
	if enabled == nil || enabled == f.descriptor() {
		return r.Implies
	}
	return With(newField(f.name[:len(f.name)-len(f.descriptor().JSONName())]+"enabled", f.inPool), true)
}
