package spec

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
)

// Validate returns everything wrong with a spec that can be known from it alone, and
// warnings where the evidence is too weak to refuse. An unset field is unknown
// here: the planner checks it, once it knows the default or the live value.
func (s *Schema) Validate(name Name, cluster *slipwayv1.ClusterSpec, now time.Time) (violations fault.List, warnings []*slipwayv1.Warning) {
	for _, f := range s.Findings(name, cluster, now) {
		if f.Verdict == Doubtful {
			warnings = append(warnings, &slipwayv1.Warning{Field: string(f.Field), Message: f.Message})
		} else {
			violations.Addf(fault.InvalidSpec, f.Field, "%s", f.Message)
		}
	}
	return violations, warnings
}

// ValidateSent returns what is wrong with a spec as it was sent, and would not show once it is normalised.
func (s *Schema) ValidateSent(sent *slipwayv1.ClusterSpec) (violations fault.List) {
	var found []Finding
	for r, part := range each(s.rules, Name{}, sent) {
		if r.CheckSent != nil && r.Field.IsSet(part.holder(r.Field)) {
			r.CheckSent(Checker{Part: part, rule: r, findings: &found})
		}
	}
	for _, f := range found {
		violations.Addf(fault.InvalidSpec, f.Field, "%s", f.Message)
	}
	return violations
}

// ValidateClass returns what is wrong with the fields that a class sets, wherever
// its clusters are and whatever else they set; and apart, what an earlier release let pass.
func (s *Schema) ValidateClass(class *slipwayv1.ClusterSpec, now time.Time) (violations, tolerated fault.List) {
	// What depends on the place is told differently in two places.
	home := cmp.Or(ProjectOf(class.GetNetworking().GetNetwork()), "here")
	there := s.Findings(Name{Project: "there", Location: "there-east1", Cluster: "any"}, class, now)
	for _, pool := range class.GetNodePools() {
		if pool.GetReplaces() != "" {
			violations.Addf(fault.InvalidSpec, Replaces.In(pool.GetName()), "a succession belongs to one cluster: remove it here, and set it in the cluster's own spec")
		}
	}
	given := field.Leaves(class).Index()
	for _, f := range s.Findings(Name{Project: home, Location: "here-west1", Cluster: "any"}, class, now) {
		same := func(other Finding) bool { return other.Field == f.Field && other.Message == f.Message }
		switch {
		case !given.Overlaps(f.Field) || !slices.ContainsFunc(there, same):
		case f.Verdict == Refused:
			violations.Addf(fault.InvalidSpec, f.Field, "%s", f.Message)
		case f.Verdict == NewlyRefused:
			tolerated.Addf(fault.InvalidSpec, f.Field, "%s", f.Message)
		}
	}
	return violations, append(tolerated, s.ValidateSent(class)...)
}

// Findings is Validate with the verdict on each.
func (s *Schema) Findings(name Name, cluster *slipwayv1.ClusterSpec, now time.Time) (found []Finding) {
	written, c := s.Normalize(cluster), Checker{Now: now, findings: &found}
	for _, v := range oversized(written, maxEntries, math.MaxInt) {
		c.At(v.Field).Refusef("%s", v.Message)
	}
	if len(found) > 0 {
		return found // it is not worth checking further, or quoting
	}
	walk(written.ProtoReflect(), field.Spec, c.shape)
	resolved := field.Clone(written)
	s.spellOut(name, resolved)
	for i, pool := range append([]*slipwayv1.NodePool{nil}, resolved.GetNodePools()...) {
		c.Part, c.Written = Part{name, resolved, pool}, Part{Name: name, Cluster: written}
		if pool != nil { // by position, as the names may be wrong
			c.Written.Pool = written.GetNodePools()[i-1]
		}
		for _, c.rule = range s.checking {
			if c.rule.Field.inPool == (pool != nil) {
				c.checkField()
			}
		}
	}
	return append(found, s.Conflicts(name, resolved, AsWritten, now)...)
}

func (c Checker) checkField() {
	r, f := c.rule, c.rule.Field
	m, written := c.holder(f), c.Written.holder(f)
	if r.Required && !f.IsSet(m) && f.parent(m).Get(switchOf(f.parent(m))).Bool() {
		c.Refusef("it is required unless `enabled` is false: %s", r.Format.advice)
	}
	if !f.IsSet(written) || turnedOff(f.parent(written)) {
		return
	}
	if r.Implies.Field != nil && r.Implies.Contradicted(written) {
		if f.InUse(written) {
			c.Warnf("it has no effect with %s", r.Implies.Field.Text(written))
		}
		return
	}
	if r.Format.pattern != nil && !c.Match(r.Format, f.texts(m)...) {
		return
	}
	if r.Range != (Range{}) {
		if n := Get[int32](m, f); n < r.Range.Min || n > r.Range.Max {
			c.Refusef("%d is out of range: use %d to %d", n, r.Range.Min, r.Range.Max)
		}
	}
	if used := r.optionsInUse(c.Part); len(used) > 1 {
		c.Refusef("the spec has both %s and %s: set only one of them", used[0], used[1])
	}
	if r.Check != nil {
		r.Check(c)
	}
}

// optionsInUse returns one field of each group in OneOf that the part uses.
func (r *Rule) optionsInUse(p Part) (used []*Field) {
	for _, group := range r.OneOf {
		if i := slices.IndexFunc(group, func(f *Field) bool { return f.InUse(p.holder(f)) }); i >= 0 {
			used = append(used, group[i])
		}
	}
	return used
}

// shape checks what holds for any field: plain text and known enum values.
func (c Checker) shape(m protoreflect.Message, at field.Path) (descend bool) {
	if len(m.GetUnknown()) > 0 {
		c.At(at).Refusef("it has a field that this server does not know: remove it, or upgrade the server")
	}
	// Refusing this would fail a patch of `enabled: false` on the details that the record has.
	if turnedOff(m) && hasDetails(m) {
		c.At(at).Warnf("`enabled` is false, so its other fields have no effect: to use them, set it to true")
	}
	for fd := range setFields(m) {
		switch {
		case fd.Enum() == nil:
			eachText(m, at, fd, c.plainText)
		case fd.IsList():
			for i := range m.Get(fd).List().Len() {
				c.knownValue(at, fd, m.Get(fd).List().Get(i).Enum())
			}
		default:
			c.knownValue(at, fd, m.Get(fd).Enum())
		}
	}
	return true
}

func (c Checker) knownValue(parent field.Path, fd protoreflect.FieldDescriptor, number protoreflect.EnumNumber) {
	values := fd.Enum().Values()
	if values.ByNumber(number) != nil {
		return
	}
	var names []string
	for i := 1; i < values.Len(); i++ {
		names = append(names, string(values.Get(i).Name()))
	}
	c.At(parent.Child(fd.JSONName())).Refusef("%d is not a known value: use one of %s", number, strings.Join(names, ", "))
}

var lineBreaks = strings.NewReplacer("\n", "", "\r", "", "\t", "")

func (c Checker) plainText(t text) {
	if !Printable(lineBreaks.Replace(t.content)) {
		c.At(t.path()).Refusef("it holds a control character, or is not UTF-8: use plain text")
	}
}

// Printable reports whether the text is UTF-8 without control characters.
func Printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}
