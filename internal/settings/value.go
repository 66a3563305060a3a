package settings

import (
	"strconv"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// A value is the short form of a setting that is one plain field. What it does
// not explain is as in plan.Setting.
type value[S, G proto.Message, T spec.Plain] struct {
	Title string
	Rule  spec.Rule

	Enums  func(G) []protoreflect.Enum
	Read   func(G) T // a number that is 0 is not known
	Create func(G, T)
	// Update returns a ClusterUpdate or a request. If it is nil, the field is immutable.
	Update func(G, T) proto.Message
	// Same reports whether GKE has what is wanted, if they need not be equal.
	Same func(want, got T) bool

	Derive     func(*plan.Derivation[S, G])
	Carry      func(*plan.Inheritance[S])
	AdjustWant func(*plan.Subject[S, G])
	OneWay     func(*plan.Subject[S, G]) bool

	Deferred, Late, RecordOnly bool
	After                      fields
	Caution                    string
}

type (
	clusterValue[T spec.Plain] = value[*slipwayv1.ClusterSpec, *containerpb.Cluster, T]
	poolValue[T spec.Plain]    = value[*slipwayv1.NodePool, *containerpb.NodePool, T]

	clusterFlag = clusterValue[bool]
	poolFlag    = poolValue[bool]
)

func (v value[S, G, T]) setting() *plan.Setting[S, G] {
	f := v.Rule.Field
	s := &plan.Setting[S, G]{
		Title: v.Title, Fields: fields{f}, Rules: rules{v.Rule},
		Enums: v.Enums, Derive: v.Derive, Carry: v.Carry, OneWay: v.OneWay,
		Deferred: v.Deferred, Late: v.Late, RecordOnly: v.RecordOnly, After: v.After, Caution: v.Caution,
		Read: func(_ plan.Live, g G, s S) {
			if read := v.Read(g); any(read) != int32(0) {
				spec.Put(s, f, read)
			}
		},
	}
	if v.Create != nil {
		s.Create = func(c *plan.Creation[S, G]) { v.Create(c.GKE, spec.Get[T](c.Spec, f)) }
	}
	if v.Update != nil {
		s.Change = func(e *plan.Edit[S, G]) { e.Add(v.Update(e.GKE, spec.Get[T](e.Target, f))) }
	}
	s.AdjustWant = func(s *plan.Subject[S, G]) {
		if v.AdjustWant != nil {
			v.AdjustWant(s)
		}
		if f.Off(s.Want) && !f.IsSet(s.Got) || v.Same != nil && f.IsSet(s.Want) && v.Same(spec.Get[T](s.Want, f), spec.Get[T](s.Got, f)) {
			s.Forget(f)
		}
	}
	return s
}

// retired declares a switch for a feature that GKE no longer has.
func retired(f *spec.Field, refusal string) *clusterSetting {
	return clusterFlag{
		Rule:       spec.Rule{Field: f, Check: ifOn(func(c spec.Checker) { c.Refusef("%s", refusal) }, f)},
		RecordOnly: true,
		Read:       func(*containerpb.Cluster) bool { return false },
		Derive:     func(d *clusterDerivation) { d.Drop(f) },
	}.setting()
}

// ifOn returns a check that applies while a cluster's switch is true.
func ifOn(check func(spec.Checker), f *spec.Field) func(spec.Checker) {
	return func(c spec.Checker) {
		if f.InUse(c.Cluster) {
			check(c)
		}
	}
}

// warnIfOn returns the check that warns of a cluster's switch while it is true.
func warnIfOn(f *spec.Field, warning string) func(spec.Checker) {
	return ifOn(func(c spec.Checker) { c.Warnf("%s", warning) }, f)
}

// on returns the need for a switch to be true.
func on(f *spec.Field, name string) spec.Need {
	return spec.Need{State: spec.With(f, true), Name: name}
}

// inherited returns the cluster's switch that a pool follows, if the pool says
// nothing itself and the spec does manage that switch.
func inherited(s *poolSubject, own, clusterSwitch *spec.Field) (on, ok bool) {
	on = clusterSwitch.InUse(s.Declared)
	return on, !own.IsSet(s.Want) && clusterSwitch.IsSet(s.Declared) && on == s.WillBe(clusterSwitch)
}

// follow lists a cluster's switch in the step of a pool that follows it, so
// that the switch does not count as applied before its pools do.
func follow(e *poolEdit, d *plan.Draft, own, clusterSwitch *spec.Field) {
	if !own.IsSet(e.DeclaredPool(e.Pool)) {
		on := clusterSwitch.InUse(e.Declared)
		d.Changes = append(d.Changes, plan.FieldChange(clusterSwitch.Path(), strconv.FormatBool(!on), strconv.FormatBool(on)))
	}
}
