package plan

import (
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// A Setting declares all that is known of some fields of S, a cluster's or a pool's
// spec, and how they live in G, GKE's message for the same. Fields that GKE changes
// in one call are one setting. All but Fields and Read may be left out.
type Setting[S, G proto.Message] struct {
	Title string // as it reads after "Change" or "Turn on"
	// Fields are the parts that stand or fall whole: a request that names any of
	// one is planned for all of it. Each may be a subtree.
	Fields []*spec.Field
	// Rules say which values are valid, and what the defaults are.
	Rules []spec.Rule

	// IsEntry, in a setting whose field is a JSON object, reports whether a path names an entry of a map there.
	IsEntry func(field.Path) bool

	// Enums returns the values that Read interprets. While one is unknown to our
	// client, the setting is neither read nor written.
	Enums func(G) []protoreflect.Enum
	Read  func(Live, G, S)
	// Derive drops from what was read whatever an adopted cluster's spec should not manage.
	Derive func(*Derivation[S, G])

	// Create is called if the spec sets any of the fields, or if AlwaysCreated.
	Create        func(*Creation[S, G])
	AlwaysCreated bool
	// Late means that GKE ignores the setting, or some values, at creation.
	Late bool
	// CreationOrder, for a pool, is above 0 if it must be created after ordinary pools.
	// The highest comes last.
	CreationOrder func(S) int
	// Carry adjusts what a new cluster or pool takes over from the one that it replaces.
	Carry func(*Inheritance[S])

	// AdjustWant rewrites what is wanted into exactly what GKE should show: it
	// forgets what GKE has in another spelling, and keeps others' entries.
	AdjustWant func(*Subject[S, G])
	// Change adds the steps for the differences. If it is nil they are immutable,
	// as they are where OneWay says so. Advice then gives a way short of a new cluster.
	Change func(*Edit[S, G])
	OneWay func(*Subject[S, G]) bool
	Advice func(*Subject[S, G]) string
	// Immutable is OneWay for each difference apart, where the fields are not changed together.
	Immutable func(*Subject[S, G], field.Path) bool
	// Upkeep adds steps that no difference calls for.
	Upkeep func(*Edit[S, G])
	// Review sees a plan for a cluster that exists, once it has all its steps.
	Review func(*Planner)

	Impact slipwayv1.Plan_Impact // IN_PLACE if unset
	// Deferred means that GKE accepts a change at once, and recreates every node
	// later, in the maintenance window.
	Deferred bool
	// RecordOnly means that a change is kept in Slipway's record, and never sent.
	RecordOnly bool
	// Capacity means that a change can make room for pods, and so comes before any pool is deleted.
	Capacity bool
	// GovernsRecreation means that it says how a pool's nodes are recreated, and so changes before any are.
	GovernsRecreation bool
	// Owns lists the fields whose entries are removed once a spec drops them.
	Owns []*spec.Field
	// UnsettledBy lists the fields whose change may unsettle this setting, and so
	// bring it into scope.
	UnsettledBy []*spec.Field
	// After lists the fields whose steps come before this setting's, and for a
	// pool's setting, before any pool is created.
	After   []*spec.Field
	Caution string // a warning for every change
}

// The settings of a cluster and of a pool.
type (
	ClusterSetting = Setting[*slipwayv1.ClusterSpec, *containerpb.Cluster]
	PoolSetting    = Setting[*slipwayv1.NodePool, *containerpb.NodePool]

	clusterSubject = Subject[*slipwayv1.ClusterSpec, *containerpb.Cluster]
	poolSubject    = Subject[*slipwayv1.NodePool, *containerpb.NodePool]
)

// A Catalog is every setting. Its methods are the ways to use them.
type Catalog struct {
	*spec.Schema
	cluster []*ClusterSetting
	pool    []*PoolSetting
}

// NewCatalog returns the catalog of the settings, and of rules that belong to no
// one setting. Steps run in the order given, unless one must come after a later one.
func NewCatalog(cluster []*ClusterSetting, pool []*PoolSetting, others ...spec.Rule) *Catalog {
	return &Catalog{spec.NewSchema(slices.Concat(rulesOf(cluster), others, rulesOf(pool))), cluster, pool}
}

func rulesOf[S, G proto.Message](settings []*Setting[S, G]) (rules []spec.Rule) {
	for _, set := range settings {
		rules = append(rules, set.Rules...)
	}
	return rules
}

func (s *Setting[S, G]) stepImpact() slipwayv1.Plan_Impact {
	if s.Deferred {
		return recreateNodes
	}
	return max(s.Impact, inPlace)
}

// unit returns the part of the setting that stands or falls with the path: the
// entry of a map or named list, a leaf of a JSON object, or else the whole declared field.
func (s *Setting[S, G]) unit(base, path field.Path) (unit field.Path, ok bool) {
	if len(path) <= len(base) || !base.Covers(path) {
		return "", false
	}
	start := len(base) + len(".")
	for _, f := range s.Fields {
		if name := f.String(); field.Path(name).Covers(path[start:]) {
			if f.IsObject() {
				return path, true
			}
			end := start + len(name)
			if rest := string(path[end:]); strings.HasPrefix(rest, "[") {
				end += strings.Index(rest, "]") + 1
			}
			return path[:end], true
		}
	}
	return "", false
}

func (s *Setting[S, G]) legible(g G) bool {
	return s.Enums == nil || !slices.ContainsFunc(s.Enums(g), func(e protoreflect.Enum) bool {
		return e.Descriptor().Values().ByNumber(e.Number()) == nil
	})
}

// IsEntry reports whether a path names an entry of a map or a list, which is removed from GKE when it leaves a spec.
func (c *Catalog) IsEntry(path field.Path) bool {
	if !path.InObject() {
		return strings.HasSuffix(string(path), "]")
	}
	return isEntry(c.cluster, path) || isEntry(c.pool, path)
}

func isEntry[S, G proto.Message](settings []*Setting[S, G], path field.Path) bool {
	return slices.ContainsFunc(settings, func(set *Setting[S, G]) bool { return set.IsEntry != nil && set.IsEntry(path) })
}

// fieldsWhere returns the paths of the fields that pick returns for each setting.
func fieldsWhere[S, G proto.Message](settings []*Setting[S, G], pool string, pick func(*Setting[S, G]) []*spec.Field) (paths field.Set) {
	for _, set := range settings {
		paths = append(paths, spec.Paths(pool, pick(set)...)...)
	}
	return paths
}

func ownedFields[S, G proto.Message](settings []*Setting[S, G], pool string) field.Set {
	return fieldsWhere(settings, pool, func(set *Setting[S, G]) []*spec.Field { return set.Owns })
}

// Unsettles returns the cluster's fields that GKE may change along with the given ones, and that must then be put back.
func (c *Catalog) Unsettles(changed field.Set) (fields field.Set) {
	for _, set := range c.cluster {
		if len(spec.Paths("", set.UnsettledBy...).Within(changed)) > 0 {
			fields = append(fields, spec.Paths("", set.Fields...)...)
		}
	}
	return fields
}
