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

const (
	inPlace        = slipwayv1.Plan_IN_PLACE
	recreateNodes  = slipwayv1.Plan_RECREATE_NODES
	deleteNodePool = slipwayv1.Plan_DELETE_NODE_POOL
	replaceCluster = slipwayv1.Plan_REPLACE_CLUSTER
)

// A setting declares how some fields of S, a cluster's or a pool's spec, live
// in G, GKE's message for the same. Fields that GKE changes in one call are one
// setting. Most need less than this: see value.
type setting[S, G proto.Message] struct {
	traits
	fields []string // below S; each may be a subtree

	// enums returns the values that read interprets. While one is unknown to our
	// client, the setting is neither read nor written.
	enums  func(G) []protoreflect.Enum
	read   func(Live, G, S)
	create func(spec.Name, S, G) // called if S sets any of the fields
	// adjustWant, if set, rewrites what is wanted into exactly what GKE should show:
	// it forgets what GKE has in another spelling, and keeps others' entries.
	adjustWant func(*subject[S, G])
	// change adds the steps for the differences. If it is nil they are
	// immutable, as they are where oneWay, if set, says so.
	change func(*edit[S, G])
	oneWay func(*subject[S, G]) bool
	// upkeep, if set, adds steps that no difference calls for.
	upkeep func(*edit[S, G])
}

// traits are what the planner and the manual know of any setting.
type traits struct {
	title  string                // as it reads after "Change" or "Turn on"
	impact slipwayv1.Plan_Impact // IN_PLACE if unset
	// deferred means that GKE accepts a change at once, and recreates every node
	// later, in the maintenance window.
	deferred bool
	// late means that GKE ignores the setting, or some values, at creation.
	late bool
	// recordOnly means that a change is kept in Slipway's record, and never sent.
	recordOnly bool
	// owns lists the fields whose entries are removed once a spec drops them.
	owns []string
	// follows lists the fields whose change may unsettle this setting, and so
	// bring it into scope.
	follows field.Set
	after   field.Set // the fields whose steps must come first
	caution string    // a warning for every change
	// note is for the manual, where it stands beside noteOn, or else the first field.
	note, noteOn string
}

func (t traits) stepImpact() slipwayv1.Plan_Impact {
	if t.deferred {
		return recreateNodes
	}
	return max(t.impact, inPlace)
}

type (
	clusterSetting = setting[*slipwayv1.ClusterSpec, *containerpb.Cluster]
	clusterSubject = subject[*slipwayv1.ClusterSpec, *containerpb.Cluster]
	clusterEdit    = edit[*slipwayv1.ClusterSpec, *containerpb.Cluster]
	poolSetting    = setting[*slipwayv1.NodePool, *containerpb.NodePool]
	poolSubject    = subject[*slipwayv1.NodePool, *containerpb.NodePool]
	poolEdit       = edit[*slipwayv1.NodePool, *containerpb.NodePool]

	clusterFlag = clusterValue[bool]
	poolFlag    = poolValue[bool]

	clusterValue[T plain] = value[*slipwayv1.ClusterSpec, *containerpb.Cluster, T]
	poolValue[T plain]    = value[*slipwayv1.NodePool, *containerpb.NodePool, T]
)

// Steps run in the order of these lists, unless one must come after a later one.
var (
	clusterSettings = slices.Concat(
		basicSettings, versionSettings, maintenanceSettings, controlPlaneSettings, addonSettings,
		securitySettings, networkSettings, dataplaneSettings, autoscalingSettings, observabilitySettings,
	)
	poolSettings = slices.Concat(poolUpkeepSettings, poolMarkSettings, poolSizeSettings, poolMachineSettings)
)

// paths returns the setting's fields in the cluster or pool at base.
func (s setting[S, G]) paths(base field.Path) field.Set { return children(base, s.fields) }

func children(base field.Path, names []string) field.Set {
	paths := make(field.Set, len(names))
	for i, name := range names {
		paths[i] = base.Child(name)
	}
	return paths
}

// unit returns the part of the setting that stands or falls with the path: the
// entry of a map or named list, or else the whole declared field.
func (s setting[S, G]) unit(base, path field.Path) (unit field.Path, ok bool) {
	if len(path) <= len(base) || !base.Covers(path) {
		return "", false
	}
	start := len(base) + len(".")
	for _, name := range s.fields {
		if field.Path(name).Covers(path[start:]) {
			end := start + len(name)
			if rest := string(path[end:]); strings.HasPrefix(rest, "[") {
				end += strings.Index(rest, "]") + 1
			}
			return path[:end], true
		}
	}
	return "", false
}

func (s setting[S, G]) legible(g G) bool {
	return s.enums == nil || !slices.ContainsFunc(s.enums(g), func(e protoreflect.Enum) bool {
		return e.Descriptor().Values().ByNumber(e.Number()) == nil
	})
}

// A value is the short form of a setting that is one plain field.
type value[S, G proto.Message, T plain] struct {
	traits
	field  string
	enums  func(G) []protoreflect.Enum
	read   func(G) T
	create func(G, T)
	// update returns a ClusterUpdate or a request, which need not name the
	// cluster or pool. If it is nil, the field is immutable.
	update     func(G, T) proto.Message
	same       func(want, got T) bool // if they need not be equal
	adjustWant func(*subject[S, G])
	oneWay     func(*subject[S, G]) bool
}

func (v value[S, G, T]) setting() setting[S, G] {
	s := setting[S, G]{
		traits: v.traits,
		fields: []string{v.field},
		enums:  v.enums,
		oneWay: v.oneWay,
		read:   func(_ Live, g G, s S) { put(s, v.field, v.read(g)) },
		create: func(_ spec.Name, s S, g G) {
			if v.create != nil {
				v.create(g, get[T](s, v.field))
			}
		},
		adjustWant: func(s *subject[S, G]) {
			if v.adjustWant != nil {
				v.adjustWant(s)
			}
			if !has(s.want, v.field) {
				return
			}
			if want, got := get[T](s.want, v.field), get[T](s.got, v.field); equal(want, got) || v.same != nil && v.same(want, got) {
				s.forget(v.field)
			}
		},
	}
	if v.update != nil {
		s.change = func(e *edit[S, G]) { e.add(v.update(e.gke, get[T](e.target, v.field))) }
	}
	return s
}

// oneEnum adapts a getter for the `enums` of a setting.
func oneEnum[G proto.Message, E protoreflect.Enum](read func(G) E) func(G) []protoreflect.Enum {
	return func(g G) []protoreflect.Enum { return []protoreflect.Enum{read(g)} }
}
