package spec

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// ScopePrefix begins the URL of every OAuth scope.
const ScopePrefix = "https://www.googleapis.com/auth/"

var (
	computeURL = regexp.MustCompile(`^(https:)?//(www|compute)\.googleapis\.com/(compute/\w+/)?projects/`)
	shortTime  = regexp.MustCompile(`^\d:\d\d$`)
	vPrefixed  = regexp.MustCompile(`^v\d`)
)

// Normalize returns a copy of s without its empty parts, and with one spelling
// and one order for what means the same. It adds no defaults.
func Normalize(_ Name, s *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	s = field.Clone(s)
	s.NodeLocations = set(s.NodeLocations)
	s.MinVersion = bareVersion(s.MinVersion)
	if n := s.GetNetworking(); n != nil {
		n.Network = computeURL.ReplaceAllString(n.Network, "projects/")
		n.Subnetwork = computeURL.ReplaceAllString(n.Subnetwork, "projects/")
		n.ExtraPodRanges = set(n.ExtraPodRanges)
	}
	if a := s.GetControlPlane().GetAuthorizedNetworks(); a != nil {
		a.Ranges = setBy(a.Ranges, (*slipwayv1.AuthorizedNetworks_Range).GetCidr)
	}
	if a := s.GetAutoscaling().GetNodeAutoprovisioning(); a != nil {
		a.Limits = setBy(a.Limits, (*slipwayv1.NodeAutoprovisioning_Limit).GetResource)
	}
	if id := s.GetAutoscaling().GetAutoCreatedNodes(); id != nil {
		id.OauthScopes = scopeURLs(id.OauthScopes)
	}
	if m := s.GetMaintenance(); shortTime.MatchString(m.GetDailyStartTime()) {
		m.DailyStartTime = "0" + m.DailyStartTime
	}
	if r := s.GetMaintenance().GetRecurring(); r != nil {
		r.Recurrence = strings.ReplaceAll(strings.ToUpper(r.Recurrence), "RRULE:", "")
	}
	if l := s.GetObservability().GetLogging(); l != nil {
		l.Components = set(l.Components)
	}
	if m := s.GetObservability().GetMonitoring(); m != nil {
		m.Components = set(m.Components)
	}
	for _, p := range s.GetNodePools() {
		p.ImageType = strings.ToUpper(p.ImageType)
		p.MinVersion = bareVersion(p.MinVersion)
		p.NodeLocations = set(p.NodeLocations)
		p.NetworkTags = set(p.NetworkTags)
		p.OauthScopes = scopeURLs(p.OauthScopes)
		p.Taints = setBy(p.Taints, TaintID)
		p.Accelerators = setBy(p.Accelerators, (*slipwayv1.Accelerator).GetType)
	}
	field.Prune(s)
	return s
}

// TaintID returns what tells a taint from the others on a node.
func TaintID(t *slipwayv1.Taint) string { return t.GetKey() + ":" + t.GetEffect().String() }

// Resolve returns s normalised and with what it implies spelt out: details turn
// their feature on, a feature that is off has no details, and short names are
// full paths. Checks and plans work on this form; records never hold it.
func Resolve(name Name, s *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	s = Normalize(name, s)
	spellOut(name, s)
	return s
}

// spellOut resolves, in place, a spec that is normalised.
func spellOut(name Name, s *slipwayv1.ClusterSpec) {
	walk(s.ProtoReflect(), field.Spec, func(m protoreflect.Message, _ field.Path) bool {
		settleSwitch(m)
		return true
	})
	if n := s.GetNetworking(); n != nil {
		n.Network = qualify("projects/"+name.Project+"/global/networks/", n.Network)
		// A subnetwork lives in its network's project, which under Shared VPC is not the cluster's.
		n.Subnetwork = qualify("projects/"+cmp.Or(projectOf(n.Network), name.Project)+"/regions/"+name.Region()+"/subnetworks/", n.Subnetwork)
	}
	switch dns := s.GetNetworking().GetDns(); {
	case dns.GetProvider() == slipwayv1.Dns_KUBE_DNS:
		dns.Scope, dns.Domain = 0, ""
	case dns != nil:
		dns.Provider = slipwayv1.Dns_CLOUD_DNS
	}
	if n := s.GetObservability().GetNotifications(); n != nil {
		n.Topic = qualify("projects/"+name.Project+"/topics/", n.Topic)
	}
	if m := s.GetMaintenance(); m != nil && !m.GetAnytime() {
		m.Anytime = nil
	}
	for _, e := range s.GetMaintenance().GetExclusions() {
		e.Scope = cmp.Or(e.Scope, slipwayv1.Maintenance_Exclusion_NO_UPGRADES)
	}
	for _, p := range s.GetNodePools() {
		if u := p.GetUpgradeSettings(); u.GetStrategy() == slipwayv1.UpgradeSettings_BLUE_GREEN {
			u.MaxSurge, u.MaxUnavailable = nil, nil
		} else if u != nil {
			u.Strategy = slipwayv1.UpgradeSettings_SURGE
		}
	}
	field.Prune(s)
}

// settleSwitch applies "details imply enabled" to a message that has that field.
func settleSwitch(m protoreflect.Message) {
	enabled := m.Descriptor().Fields().ByName("enabled")
	if enabled == nil {
		return
	}
	if !m.Has(enabled) && hasDetails(m) {
		m.Set(enabled, protoreflect.ValueOfBool(true))
	}
	if !m.Get(enabled).Bool() {
		for fd := range m.Range {
			if fd != enabled {
				m.Clear(fd)
			}
		}
	}
}

// hasDetails ignores false and 0, which forms send for a feature that nobody touched.
func hasDetails(m protoreflect.Message) bool {
	for fd, value := range m.Range {
		if fd.Name() != "enabled" && (fd.IsList() || !value.Equal(fd.Default())) {
			return true
		}
	}
	return false
}

// set sorts a list and drops its repeats and empty members.
func set[T cmp.Ordered](list []T) []T {
	var empty T
	list = slices.DeleteFunc(list, func(v T) bool { return v == empty })
	slices.Sort(list)
	return slices.Compact(list)
}

// setBy is set for messages. Members that share a key but differ stay, for Validate to refuse.
func setBy[M proto.Message](list []M, key func(M) string) []M {
	type member struct {
		key     string
		message M
	}
	members := make([]member, 0, len(list))
	for _, m := range list {
		if proto.Size(m) > 0 {
			members = append(members, member{key(m), m})
		}
	}
	slices.SortStableFunc(members, func(a, b member) int { return strings.Compare(a.key, b.key) })
	list = list[:0]
	for _, m := range slices.CompactFunc(members, func(a, b member) bool { return a.key == b.key && proto.Equal(a.message, b.message) }) {
		list = append(list, m.message)
	}
	return list
}

func scopeURLs(scopes []string) []string {
	for i, scope := range scopes {
		scopes[i] = qualify(ScopePrefix, scope)
	}
	return set(scopes)
}

func bareVersion(v string) string {
	if vPrefixed.MatchString(v) {
		return v[1:]
	}
	return v
}

// qualify puts the prefix before a short name, and leaves a path as it is.
func qualify(prefix, name string) string {
	if name == "" || strings.Contains(name, "/") {
		return name
	}
	return prefix + name
}

// projectOf returns the P of projects/P/..., or "".
func projectOf(path string) string {
	if parts := strings.Split(path, "/"); len(parts) > 2 && parts[0] == "projects" {
		return parts[1]
	}
	return ""
}
