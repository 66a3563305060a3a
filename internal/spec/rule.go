package spec

import (
	"iter"
	"regexp"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// A Rule is what is known of one field without looking at a cluster. All but
// Field may be left out. Its functions are called only where the field is set,
// except for the defaults, which are called only where it is not.
type Rule struct {
	Field *Field

	// Spelling returns the one way to write a text, or each text of a list.
	// Normalize does the same for anything else. Lists of plain values need
	// neither to be sorted and rid of repeats.
	Spelling  func(string) string
	Normalize func(Part)
	// Resolve spells out what the value stands for, such as a short name's path.
	Resolve func(Part)

	Format Format // of a text, or of each text in a list
	Range  Range  // of a number
	// Required refuses a feature that is enabled without this detail.
	Required bool
	// Check finds what else is wrong with the value in itself. CheckSent sees it
	// before it is normalised, for what that would hide.
	Check, CheckSent func(Checker)

	// Implies is the choice that the field is a detail of. The fields beside an
	// `enabled` imply that without saying so, unless ImpliesNothing is set.
	Implies        State
	ImpliesNothing bool
	Needs          []Need
	// OneOf is groups of fields of which a spec may use only one.
	// Displace clears from one part what else another's choices exclude.
	OneOf    [][]*Field
	Displace func(part, by Part)
	// Conflicts finds what else does not go with the value. It sees a spec as
	// written and also the whole cluster as it would become.
	Conflicts func(Checker)
	// Shared means that pools use the value up, so that it must also suffice
	// while new pools run beside those that they replace.
	Shared bool

	// Default is what Slipway sends at creation. GKEDefault is what GKE then
	// chooses, if that is not simply false or empty.
	Default, GKEDefault Default
	Autopilot           AutopilotLimit

	// Note is for the manual. Exception, if not empty, says when a request succeeds
	// without the field reading back as asked; the manual lists those.
	Note, Exception string
}

// A Format is a rule for a piece of text. The zero format allows anything.
type Format struct {
	pattern *regexp.Regexp
	advice  string
}

// NewFormat returns the format of texts that match all of the pattern. The advice says how to write one.
func NewFormat(pattern, advice string) Format {
	return Format{regexp.MustCompile(`^(?:` + pattern + `)$`), advice}
}

// Allows reports whether the text is empty or has the format.
func (f Format) Allows(text string) bool {
	return text == "" || f.pattern == nil || f.pattern.MatchString(text)
}

// A Range is the least and the most that a number may be. The zero range allows anything.
type Range struct{ Min, Max int32 }

// A Need is the state of another field without which one that is in use does not
// work. A plan brings that state about first, and ends it last.
type Need struct {
	State
	Name string // as it reads after "it needs"
	// Doubtful means that the evidence is weak: warn, and let GKE decide.
	Doubtful bool
}

// Doubted returns the same need on weak evidence.
func (n Need) Doubted() Need {
	n.Doubtful = true
	return n
}

// A Default sets a field that is unset, or leaves it so.
type Default func(Part, *Field)

// Const returns the default that is always the same value.
func Const[T Scalar](value T) Default {
	return func(p Part, f *Field) { With(f, value).apply(p.holder(f)) }
}

// An AutopilotLimit is what Autopilot allows of a field. The zero limit allows anything.
type AutopilotLimit struct {
	kind  limitKind
	value protoreflect.Value
}

type limitKind int

const (
	unlimited limitKind = iota
	forbidden
	always
	usually
)

// Forbidden is the limit of a field that Autopilot decides, and that must be unset.
var Forbidden = AutopilotLimit{kind: forbidden}

// Always is the limit of a field that has one value. A create does not send it.
func Always[T Scalar](value T) AutopilotLimit { return AutopilotLimit{always, valueOf(value)} }

// Usually is Always on weak evidence: another value is sent, with a warning.
func Usually[T Scalar](value T) AutopilotLimit { return AutopilotLimit{usually, valueOf(value)} }

func (r *Rule) onAutopilot() State { return State{r.Field, r.Autopilot.value} }

// OnAutopilot says, for the manual, what Autopilot allows of the field; "" if anything.
func (r *Rule) OnAutopilot() string {
	switch r.Autopilot.kind {
	case forbidden:
		return "No"
	case always:
		return "Only `" + r.onAutopilot().String() + "`"
	case usually:
		return "Yes; GKE may insist on `" + r.onAutopilot().String() + "`"
	default:
		return ""
	}
}

// A Part is a cluster's spec, or one pool in it.
type Part struct {
	Name    Name
	Cluster *slipwayv1.ClusterSpec
	Pool    *slipwayv1.NodePool // nil for the cluster itself
}

// holder returns the message that the field belongs to.
func (p Part) holder(f *Field) proto.Message {
	if f.inPool {
		return p.Pool
	}
	return p.Cluster
}

// Path returns the field's path in this part.
func (p Part) Path(f *Field) field.Path { return f.In(p.Pool.GetName()) }

// A Schema is the rules of every field.
type Schema struct {
	rules []*Rule
	// These are the rules that each pass over a spec has work for.
	normalizing, resolving, checking, combining, choosing []*Rule
}

// NewSchema returns the schema of the rules. They apply in this order, the cluster's first.
func NewSchema(rules []Rule) *Schema {
	s := &Schema{}
	for i := range rules {
		r := &rules[i]
		addIf := func(wanted bool, list *[]*Rule) {
			if wanted {
				*list = append(*list, r)
			}
		}
		s.rules = append(s.rules, r)
		addIf(r.Spelling != nil || r.Normalize != nil || r.Field.descriptor().IsList(), &s.normalizing)
		addIf(r.Resolve != nil || r.Implies.Field != nil, &s.resolving)
		addIf(r.Format.pattern != nil || r.Range != Range{} || r.Check != nil || r.OneOf != nil || r.Implies.Field != nil, &s.checking)
		addIf(r.Needs != nil || r.Conflicts != nil || r.Autopilot.kind != unlimited, &s.combining)
		addIf(r.OneOf != nil || r.Displace != nil, &s.choosing)
	}
	return s
}

// Rules returns every rule. The caller must not change them.
func (s *Schema) Rules() []*Rule { return s.rules }

// each yields every rule with each part of the cluster that can have its field.
func each(rules []*Rule, name Name, cluster *slipwayv1.ClusterSpec) iter.Seq2[*Rule, Part] {
	return func(yield func(*Rule, Part) bool) {
		for _, pool := range append([]*slipwayv1.NodePool{nil}, cluster.GetNodePools()...) {
			for _, r := range rules {
				if r.Field.inPool == (pool != nil) && !yield(r, Part{name, cluster, pool}) {
					return
				}
			}
		}
	}
}

// eachSet is each, for only the parts that set the rule's field.
func eachSet(rules []*Rule, name Name, cluster *slipwayv1.ClusterSpec) iter.Seq2[*Rule, Part] {
	return func(yield func(*Rule, Part) bool) {
		for r, part := range each(rules, name, cluster) {
			if r.Field.IsSet(part.holder(r.Field)) && !yield(r, part) {
				return
			}
		}
	}
}

// twin returns the same part of another spec, whose pools are given by name.
func (p Part) twin(other *slipwayv1.ClusterSpec, pools map[string]*slipwayv1.NodePool) Part {
	if p.Pool == nil {
		return Part{Name: p.Name, Cluster: other}
	}
	return Part{p.Name, other, pools[p.Pool.GetName()]}
}

// PoolsByName returns the pools of s. Of two with one name, it has the first.
func PoolsByName(s *slipwayv1.ClusterSpec) map[string]*slipwayv1.NodePool {
	pools := make(map[string]*slipwayv1.NodePool, len(s.GetNodePools()))
	for _, pool := range s.GetNodePools() {
		if pools[pool.GetName()] == nil {
			pools[pool.GetName()] = pool
		}
	}
	return pools
}
