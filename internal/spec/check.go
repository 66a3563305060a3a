package spec

import (
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/field"
)

// A Finding is something wrong with a value, in itself or beside others.
type Finding struct {
	Field   field.Path
	With    field.Set // the other fields that it depends on
	Message string
	Verdict Verdict
	Shared  bool // as in its Rule
}

// A Verdict is what a finding means for a request.
type Verdict int

const (
	// Refused is for what GKE is known to refuse or to fail on.
	Refused Verdict = iota
	// NewlyRefused is Refused for a value that an earlier release accepted, so that
	// a configuration that has it must still load.
	NewlyRefused
	// Doubtful is for weak evidence: warn, and let GKE decide.
	Doubtful
)

// A Stage says how much of the cluster a spec that is being checked shows.
type Stage int

const (
	// AsWritten is a spec from a user. What it leaves unset is unknown.
	AsWritten Stage = iota
	// AsUpdated is the whole of a cluster that exists, as it would become.
	AsUpdated
	// AsCreated is the whole of a new cluster, with what GKE would choose.
	AsCreated
)

// A Checker collects the findings about one field in one part of a resolved spec.
type Checker struct {
	Part
	// Written is the same part before it was resolved. Only a Rule's Check has it.
	Written Part
	Stage   Stage
	Now     time.Time

	rule     *Rule
	at       field.Path // if not that of the rule's field
	with     field.Set
	findings *[]Finding
}

// Here returns the path that findings are about.
func (c Checker) Here() field.Path {
	if c.at == "" {
		return c.Path(c.rule.Field)
	}
	return c.at
}

// At returns a checker whose findings are about another path.
func (c Checker) At(path field.Path) Checker {
	c.at = path
	return c
}

// With returns a checker whose findings also depend on the fields.
func (c Checker) With(fields ...*Field) Checker {
	return c.WithPaths(Paths(c.Pool.GetName(), fields...)...)
}

// WithPaths is With for fields in other parts.
func (c Checker) WithPaths(paths ...field.Path) Checker {
	c.with = slices.Concat(c.with, paths)
	return c
}

func (c Checker) note(verdict Verdict, message string) {
	*c.findings = append(*c.findings, Finding{Field: c.Here(), With: c.with, Message: message, Verdict: verdict, Shared: c.rule != nil && c.rule.Shared})
}

// Refusef adds a finding that is Refused. Its message must give the way out.
func (c Checker) Refusef(format string, args ...any) { c.note(Refused, fmt.Sprintf(format, args...)) }

// RefuseNewf adds a finding that is NewlyRefused.
func (c Checker) RefuseNewf(format string, args ...any) {
	c.note(NewlyRefused, fmt.Sprintf(format, args...))
}

// Warnf adds a finding that is Doubtful.
func (c Checker) Warnf(format string, args ...any) { c.note(Doubtful, fmt.Sprintf(format, args...)) }

// Match refuses each text that does not have the format.
func (c Checker) Match(f Format, texts ...string) (ok bool) {
	ok = true
	for _, text := range texts {
		if !f.Allows(text) {
			c.Refusef("%q is not valid: %s", text, f.advice)
			ok = false
		}
	}
	return ok
}

// Entries checks the keys and values of a map.
func (c Checker) Entries(m map[string]string, keys, values Format) {
	for _, key := range KeysWhere(m, func(key string) bool { return !keys.pattern.MatchString(key) || !values.Allows(m[key]) }) {
		entry := c.At(Entry(c.Here(), key))
		if !keys.pattern.MatchString(key) {
			entry.Refusef("the key %q is not valid: %s", key, keys.advice)
		}
		entry.Match(values, m[key])
	}
}

// KeysWhere returns the keys that pass the test, sorted.
func KeysWhere(m map[string]string, test func(key string) bool) (keys []string) {
	for key := range m {
		if test(key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Distinct refuses the members of a list whose key is empty or not their own.
func Distinct[T any](c Checker, list []T, keyName string, key func(T) string) {
	seen := map[string]int{}
	for i, member := range list {
		k := key(member)
		if seen[k]++; k == "" {
			c.Refusef("entry %d has no %s: give it one, or remove it", i+1, keyName)
		} else if seen[k] == 2 {
			c.Refusef("two entries have the %s %q: keep one", keyName, k)
		}
	}
}
