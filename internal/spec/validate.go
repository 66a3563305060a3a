package spec

import (
	"fmt"
	"math"
	"regexp"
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

// OwnerLabel is the cluster label that Slipway keeps for itself.
const OwnerLabel = "slipway-uid"

// Validate returns everything wrong with s that can be known from s alone, and
// warnings where the evidence is too weak to refuse. An unset field is unknown
// here: the planner checks it, once it knows the default or the live value.
func Validate(name Name, s *slipwayv1.ClusterSpec, now time.Time) (fault.List, []*slipwayv1.Warning) {
	s = Normalize(name, s)
	if tooLarge := oversized(s, maxEntries, math.MaxInt); len(tooLarge) > 0 {
		return tooLarge, nil // it is not worth checking further, or quoting
	}
	c := &checker{name: name}
	walk(s.ProtoReflect(), field.Spec, c.shape)
	c.ignoredDetails(s)
	spellOut(name, s)
	c.basics(s)
	c.networking(s.GetNetworking())
	c.controlPlane(s.GetControlPlane())
	c.addons(s.GetAddons())
	c.security(s.GetSecurity())
	c.autoscaling(s.GetAutoscaling())
	c.maintenance(s.GetMaintenance())
	c.observability(s.GetObservability())
	c.pools(s.GetNodePools())
	for _, conflict := range Conflicts(name, s, now) {
		if conflict.Doubtful {
			c.warn(conflict.Field, "%s", conflict.Message)
		} else {
			c.refuse(conflict.Field, "%s", conflict.Message)
		}
	}
	return c.violations, c.warnings
}

type checker struct {
	name       Name
	violations fault.List
	warnings   []*slipwayv1.Warning
}

func (c *checker) refuse(at field.Path, format string, args ...any) {
	c.violations.Addf(fault.InvalidSpec, at, format, args...)
}

func (c *checker) warn(at field.Path, format string, args ...any) {
	c.warnings = append(c.warnings, &slipwayv1.Warning{Field: string(at), Message: fmt.Sprintf(format, args...)})
}

// A format is a rule for a piece of text.
type format struct {
	pattern *regexp.Regexp
	advice  string
}

func newFormat(pattern, advice string) format {
	return format{regexp.MustCompile(`^(?:` + pattern + `)$`), advice}
}

// allows reports whether the value is unset or has the format. The zero format allows anything.
func (f format) allows(value string) bool {
	return value == "" || f.pattern == nil || f.pattern.MatchString(value)
}

// match refuses each value that is set and does not have the format.
func (c *checker) match(at field.Path, f format, values ...string) (ok bool) {
	ok = true
	for _, value := range values {
		if !f.allows(value) {
			c.refuse(at, "%q is not valid: %s", value, f.advice)
			ok = false
		}
	}
	return ok
}

func (c *checker) between(at field.Path, value *int32, least, most int32) {
	if value != nil && (*value < least || *value > most) {
		c.refuse(at, "%d is out of range: use %d to %d", *value, least, most)
	}
}

// distinct refuses the members of a list whose key is empty or not their own.
func distinct[T any](c *checker, at field.Path, list []T, keyName string, key func(T) string) {
	seen := map[string]int{}
	for i, member := range list {
		k := key(member)
		if seen[k]++; k == "" {
			c.refuse(at, "entry %d has no %s: give it one, or remove it", i+1, keyName)
		} else if seen[k] == 2 {
			c.refuse(at, "two entries have the %s %q: keep one", keyName, k)
		}
	}
}

// shape checks what holds for any field: plain text and known enum values.
func (c *checker) shape(m protoreflect.Message, at field.Path) (descend bool) {
	if len(m.GetUnknown()) > 0 {
		c.refuse(at, "it has a field that this server does not know: remove it, or upgrade the server")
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

func (c *checker) knownValue(parent field.Path, fd protoreflect.FieldDescriptor, number protoreflect.EnumNumber) {
	values := fd.Enum().Values()
	if values.ByNumber(number) != nil {
		return
	}
	var names []string
	for i := 1; i < values.Len(); i++ {
		names = append(names, string(values.Get(i).Name()))
	}
	c.refuse(parent.Child(fd.JSONName()), "%d is not a known value: use one of %s", number, strings.Join(names, ", "))
}

var lineBreaks = strings.NewReplacer("\n", "", "\r", "", "\t", "")

func (c *checker) plainText(t text) {
	if !printable(lineBreaks.Replace(t.content)) {
		c.refuse(t.path(), "it holds a control character, or is not UTF-8: use plain text")
	}
}

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// ignoredDetails warns of what Resolve drops. Refusing it would make a patch of
// `enabled: false` fail on the details that the record already has.
func (c *checker) ignoredDetails(s *slipwayv1.ClusterSpec) {
	walk(s.ProtoReflect(), field.Spec, func(m protoreflect.Message, at field.Path) bool {
		if enabled := m.Descriptor().Fields().ByName("enabled"); enabled != nil && m.Has(enabled) && !m.Get(enabled).Bool() && hasDetails(m) {
			c.warn(at, "`enabled` is false, so its other fields have no effect")
		}
		return true
	})
	if dns := s.GetNetworking().GetDns(); dns.GetProvider() == slipwayv1.Dns_KUBE_DNS && (dns.GetScope() != 0 || dns.GetDomain() != "") {
		c.warn("spec.networking.dns", "`scope` and `domain` have no effect with KUBE_DNS")
	}
	for _, p := range s.GetNodePools() {
		if u := p.GetUpgradeSettings(); u.GetStrategy() == slipwayv1.UpgradeSettings_BLUE_GREEN && u.GetMaxSurge()+u.GetMaxUnavailable() != 0 {
			c.warn(poolPath(p).Child("upgradeSettings"), "`maxSurge` and `maxUnavailable` have no effect with BLUE_GREEN")
		}
	}
}

// entries checks the keys and values of a map, in a stable order.
func (c *checker) entries(at field.Path, m map[string]string, keys, values format) {
	for _, key := range keysWhere(m, func(key string) bool { return !keys.pattern.MatchString(key) || !values.allows(m[key]) }) {
		if !keys.pattern.MatchString(key) {
			c.refuse(entry(at, key), "the key %q is not valid: %s", key, keys.advice)
		}
		c.match(entry(at, key), values, m[key])
	}
}

// keysWhere returns the keys that pass the test, sorted.
func keysWhere(m map[string]string, test func(key string) bool) (keys []string) {
	for key := range m {
		if test(key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
