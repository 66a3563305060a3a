package settings

import (
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings/gkejson"
	"github.com/slipway/slipway/internal/spec"
)

// The fields that hold, in GKE's own JSON, whatever has no field of ours.
var (
	clusterGKE = spec.ClusterField("gke")
	poolGKE    = spec.PoolField("gke")
)

const (
	gkeNote        = "See [GKE's fields](gke-fields.md)."
	onlyAtCreation = "GKE takes it only at creation: keep it as GKE has it, or remove it"
)

var (
	clusterGKESetting = gkeSetting[*slipwayv1.ClusterSpec, *containerpb.Cluster](clusterTable, nil)
	// A pool may need a network or a range that the cluster gains.
	poolGKESetting = gkeSetting[*slipwayv1.NodePool, *containerpb.NodePool](poolTable, fields{clusterGKE})
)

// gkeSetting declares a `gke` from its table. It must come after the settings with
// names, whose values it reads and whose messages it adds to.
func gkeSetting[S, G proto.Message](t *gkeTable, after fields) *plan.Setting[S, G] {
	g := gkeFields[S, G]{t}
	return &plan.Setting[S, G]{
		Fields: fields{t.field}, Owns: fields{t.field}, After: after, Late: true,
		Rules: rules{{
			Field: t.field, Note: gkeNote,
			Normalize: func(p spec.Part) {
				canonical, _ := t.root.Canonical(objectOf(t.holder(p)), "")
				setObject(t.holder(p), canonical)
			},
			Resolve:   func(p spec.Part) { dropUnusedSwap(p.Pool) },
			Displace:  func(p, by spec.Part) { t.displace(t.holder(p), t.holder(by)) },
			Check:     t.check,
			Conflicts: t.conflicts,
		}},
		IsEntry: t.isEntry,
		Read:    g.read,
		// Managing all that GKE has filled in would make drift of each change to its defaults.
		Derive:     func(d *plan.Derivation[S, G]) { d.Drop(t.field) },
		Create:     g.create,
		Carry:      g.carry,
		AdjustWant: g.adjustWant,
		Immutable:  g.immutable,
		Change:     g.change,
		Upkeep:     g.checkNeeds,
	}
}

func (t *gkeTable) holder(p spec.Part) proto.Message {
	return choose[proto.Message](t.field.InPool(), p.Pool, p.Cluster)
}

// displace drops from a cluster's or a pool's spec what another's choices exclude.
func (t *gkeTable) displace(s, by proto.Message) {
	t.root.Displace(objectOf(s), objectOf(by))
	if cluster, ok := s.(*slipwayv1.ClusterSpec); ok {
		other, _ := by.(*slipwayv1.ClusterSpec)
		displaceWindow(cluster, other)
	}
}

func (t *gkeTable) check(c spec.Checker) {
	_, problems := t.root.Canonical(objectOf(t.holder(c.Written)), c.Here())
	for _, p := range problems {
		c.At(p.At).Refusef("%s", p.Message)
	}
	if len(problems) == 0 {
		checkGKEBlocks(c)
	}
}

// conflicts leaves the whole cluster of an update to checkNeeds: most of its `gke` is
// just what GKE has, which must not stop anyone from turning a feature off.
func (t *gkeTable) conflicts(c spec.Checker) {
	for leaf, value := range t.root.Members(objectOf(t.holder(c.Part))) {
		if row := t.rows[leaf]; row != nil && row.Needs.Field != nil && c.Stage != spec.AsUpdated && !leaf.IsZero(value) {
			c.At(c.Here().Child(leaf.Path)).Require(row.Needs)
		}
	}
	if !t.field.InPool() {
		refuseTwoWindows(c)
	}
}

// gkeFields is a table at work on the cluster, or on a pool.
type gkeFields[S, G proto.Message] struct{ *gkeTable }

func (t gkeFields[S, G]) read(_ plan.Live, g G, s S) {
	object := t.root.Read(g)
	for leaf := range t.root.Members(object) {
		// What belongs to a feature that is off could not be sent back.
		if row := t.rows[leaf]; row.Change >= atCreation || row.Needs.Field != nil && row.Needs.Contradicted(s) {
			leaf.Drop(object)
		}
	}
	setObject(s, object)
}

func (t gkeFields[S, G]) create(c *plan.Creation[S, G]) {
	for leaf, value := range t.root.Members(objectOf(c.Spec)) {
		if row := t.rows[leaf]; row != nil && !row.Late && row.Change != withUpgrades {
			t.write(c.GKE, leaf, value)
		}
	}
	if pool, ok := proto.Message(c.GKE).(*containerpb.NodePool); ok {
		refuseUnusedBlock(c.Planner, pool)
	}
}

// write sets a leaf in GKE's message.
func (t *gkeTable) write(g proto.Message, leaf *gkejson.Node, value *structpb.Value) {
	for n := range leaf.Lineage() {
		if row := t.at[n]; row != nil && !n.Has(g) {
			for name := range strings.FieldsSeq(row.Defaults) {
				n.Find(name).Write(g, structpb.NewBoolValue(true))
			}
		}
	}
	leaf.Write(g, value)
}

func (t gkeFields[S, G]) carry(s *plan.Inheritance[S]) {
	object := proto.CloneOf(objectOf(s.Observed))
	otherMode, old := s.Differs(spec.Mode), s.Old()
	for leaf, value := range t.root.Members(objectOf(s.Observed)) {
		why := ""
		switch row := t.rows[leaf]; {
		case row.ChosenByGKE != nil && row.ChosenByGKE(old):
			leaf.Drop(object)
		case leaf.In(objectOf(s.Declared)) != nil:
		case leaf.Field.Enum() != nil && !leaf.Field.IsList() && value.GetStringValue() == "":
			why = "this version of Slipway has no name for that value"
		case otherMode:
			why = "what suits one mode may be refused in the other"
		case s.Differs(row.TiedTo...):
			why = "it goes with the old value of " + spec.Paths(s.Pool, row.TiedTo...).String()
		case row.Late && !s.Successor:
			why = "GKE takes it only after creation, so put it in the spec to have it set then"
		}
		if why != "" {
			leaf.Drop(object)
			s.Warnf(t.path(s.Pool, leaf), "the old one has %s, which is not carried over: %s", field.MemberText(value), why)
		}
	}
	setObject(s.Carried, object)
	t.displace(s.Carried, s.Declared)
}

func (t gkeFields[S, G]) adjustWant(s *plan.Subject[S, G]) {
	want, got := objectOf(s.Want), objectOf(s.Got)
	keepBetaAPIs(want, got, objectOf(s.Owned))
	for leaf, value := range t.root.Members(want) {
		row, at := t.rows[leaf], t.path(s.Pool, leaf)
		switch {
		case row == nil, row.Change == withUpgrades: // the first was stored by a version that knew it
			leaf.Drop(want)
		case row.Change == atCreation:
			t.refuseIfChanged(s, at)
			leaf.Drop(want)
		case row.isMet(leaf, value, leaf.In(got)):
			leaf.Drop(want)
		}
	}
}

// refuseIfChanged refuses a new value for a field that only counts at creation.
func (t gkeFields[S, G]) refuseIfChanged(s *plan.Subject[S, G], at field.Path) {
	existed := s.Applied != nil && (s.Pool == "" || s.AppliedPool(s.Pool) != nil) && !s.NeverRan
	if existed && s.RequestChanges(at) {
		s.Refusef(fault.Immutable, at, onlyAtCreation)
	}
}

// isMet reports whether what GKE shows, which may be nil, is the wanted value.
func (r *gkeRow) isMet(leaf *gkejson.Node, want, got *structpb.Value) bool {
	text := field.MemberText(want)
	switch {
	case leaf.Parent.EmptyMeans == leaf && leaf.IsZero(want):
		return got != nil && (r.EmptyMeans != "" || leaf.IsZero(got))
	case got == nil:
		return leaf.IsZero(want) || text == r.UnsetMeans
	default:
		// An update replaces a list whole. Where none can follow, more in an item is GKE's own doing.
		return proto.Equal(got, want) || r.Change == immutable && gkejson.Covers(got, want) || r.Same != nil && r.Same(text, field.MemberText(got))
	}
}

func (t gkeFields[S, G]) immutable(s *plan.Subject[S, G], at field.Path) bool {
	leaf := t.leafAt(s.Pool, at)
	row := t.rows[leaf]
	return row.Change == immutable || row.Irreversible != nil && row.Irreversible(leaf.In(objectOf(s.Want)), leaf.In(objectOf(s.Got)))
}

// change adds a step for each field of GKE's requests that has a difference in it.
func (t gkeFields[S, G]) change(e *plan.Edit[S, G]) {
	var order []*gkejson.Node
	changed := map[*gkejson.Node][]*gkejson.Node{}
	for _, at := range e.Changed() {
		leaf := t.leafAt(e.Pool, at)
		if t.rows[leaf].Change == fixed {
			e.Refusef(fault.Immutable, at, onlyAtCreation)
			continue
		}
		whole := t.sentAs[leaf]
		if changed[whole] == nil {
			order = append(order, whole)
		}
		changed[whole] = append(changed[whole], leaf)
	}
	for _, whole := range order {
		edited, worst := proto.CloneOf(e.GKE), updated
		for _, leaf := range slices.Compact(changed[whole]) {
			t.write(edited, leaf, leaf.In(objectOf(e.Target)))
			worst = max(worst, t.rows[leaf].Change)
		}
		d := e.AddFor(t.path(e.Pool, whole), t.requestFor(whole, e.GKE, edited))
		if d.Description = "Change GKE's " + whole.Path; e.Pool != "" {
			d.Description += " in pool " + e.Pool
		}
		if worst >= recreates {
			d.Impact = recreateNodes
		}
		if worst == recreatesInWindow {
			d.PendingEffect = "GKE recreates nodes for the change of " + whole.Path + ", in the maintenance window if there is one"
		}
	}
}

func (t gkeFields[S, G]) declared(s *plan.Subject[S, G]) proto.Message {
	return choose[proto.Message](s.Pool == "", s.Declared, s.DeclaredPool(s.Pool))
}

// requestFor returns the request that gives a field the value that it has in edited.
func (t *gkeTable) requestFor(whole *gkejson.Node, live, edited proto.Message) proto.Message {
	row := t.at[whole]
	if row.Request != nil {
		return row.Request(live, edited)
	}
	request := t.request.ProtoReflect().New().Interface()
	whole.CopyTo(request, t.requestRoot.Find(row.Via), edited)
	return request
}

// checkNeeds refuses a declared value whose feature is off, or is being turned off.
func (t gkeFields[S, G]) checkNeeds(e *plan.Edit[S, G]) {
	for leaf, value := range t.root.Members(objectOf(t.declared(e.Subject))) {
		row, at := t.rows[leaf], t.path(e.Pool, leaf)
		if row != nil && row.Needs.Field != nil && !leaf.IsZero(value) && row.Needs.Contradicted(e.Target) && (e.Changed().Overlaps(at) || e.InScope(row.Needs.Field)) {
			e.Refusef(fault.InvalidSpec, at, "it needs %s: remove it, or set %s to %s", row.Needs.Name, row.Needs.Field, row.Needs.State)
		}
	}
}
