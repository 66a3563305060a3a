package settings

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/settings/gkejson"
	"github.com/slipway/slipway/internal/spec"
)

// A gkeRow is what is known of some fields of GKE's Cluster or NodePool, and of all
// that lies in them. Where rows overlap, the one with the longest path counts.
type gkeRow struct {
	// At is paths, parted by spaces. Each begins with In, if that is not empty.
	In, At string

	// Ours is the field of a spec that says the same, and Refusal any other reason
	// why these may not be set. Either is all that such a row has.
	Ours    *spec.Field
	Refusal string

	// Via is the field of a ClusterUpdate or an UpdateNodePoolRequest that takes what
	// is At, whole. It also serves the longer rows that have none. A row may have only this.
	Via string
	// Request, if Via is not enough, returns the request, given the live message and a
	// copy with the changes made.
	Request func(live, edited proto.Message) proto.Message

	Change gkeChange
	// Irreversible, if not nil, tells the changes that take a new cluster though others do not.
	Irreversible func(want, got *structpb.Value) bool

	Guard Guard
	Needs spec.Need

	// How GKE reads back: a list in any order; the value that it leaves out; and
	// whether a text stands for the same as the one that was sent.
	AnyOrder   bool
	UnsetMeans string
	Same       func(want, got string) bool
	// EmptyMeans is the number whose 0 stands for the message with nothing in it,
	// where that is a setting. In a row that has a Change, GKE then chooses the number.
	EmptyMeans string
	// Defaults is the switches of the message that are on unless it says otherwise.
	// GKE takes those that it leaves out as off.
	Defaults string

	Late bool // GKE takes it only after creation
	// A successor takes the value over, unless it differs in any of TiedTo, or GKE chose
	// the value itself, as ChosenByGKE tells from the old cluster and pool.
	TiedTo      fields
	ChosenByGKE func(old spec.Part) bool
	// Recorded means that a recording of real GKE bears the row out, and not only documentation.
	Recorded bool
	Note     string
}

// A gkeChange is what it takes to change a field in a cluster or a pool that exists.
// They are ordered from the least to the most, and code compares them so.
type gkeChange int

const (
	updated gkeChange = iota + 1
	// recreates is also for the fields whose impact no source gives.
	recreates
	recreatesInWindow
	// immutable takes a new cluster or pool. fixed is refused, as it is not worth one.
	immutable
	fixed
	// atCreation is fixed, and GKE does not return it.
	atCreation
	// withUpgrades goes with each upgrade of the control plane, and GKE does not return it.
	withUpgrades
)

// A Guard says why a field takes a class or an admin.
type Guard string

const (
	access  Guard = "it can weaken access"
	project Guard = "it can name another project"
	both    Guard = "it can weaken access, and name another project"
)

// A gkeTable is the rows for one of GKE's messages, laid over its fields.
type gkeTable struct {
	field *spec.Field // the `gke` of a spec that holds it
	root  *gkejson.Node
	// rows has the row of each usable leaf, and sentAs the field that is sent to change it.
	rows   map[*gkejson.Node]*gkeRow
	sentAs map[*gkejson.Node]*gkejson.Node
	// at has each row by the fields that it names.
	at map[*gkejson.Node]*gkeRow
	// request is the type of message that Via is a field of.
	request     proto.Message
	requestRoot *gkejson.Node
}

// The refusals that many fields share.
const (
	// unknownField is for one that no row covers, as after an upgrade of Google's client.
	unknownField = "this version of Slipway does not know how GKE changes it: remove it"

	DeprecatedField = "Google has deprecated it: remove it, and use what its documentation names in its place"
	OutputOnlyField = "GKE sets it, and takes no value for it: remove it"
	// NamedField is followed by the path of our field.
	NamedField = "Slipway has a field for it: use "
)

func newGKETable(f *spec.Field, message, request proto.Message, rows []gkeRow) *gkeTable {
	t := &gkeTable{
		field: f, root: gkejson.NewTree(message.ProtoReflect().Descriptor()),
		rows: map[*gkejson.Node]*gkeRow{}, sentAs: map[*gkejson.Node]*gkejson.Node{}, at: map[*gkejson.Node]*gkeRow{},
		request: request, requestRoot: gkejson.NewTree(request.ProtoReflect().Descriptor()),
	}
	for i, row := range rows {
		for path := range strings.FieldsSeq(row.At) {
			n := t.root.Find(strings.TrimPrefix(row.In+"."+path, "."))
			t.at[n], n.AnyOrder = &rows[i], row.AnyOrder
			if row.EmptyMeans != "" {
				n.EmptyMeans = n.Find(row.EmptyMeans)
			}
		}
	}
	for _, child := range t.root.Children {
		t.applyRows(child, &gkeRow{Refusal: unknownField}, nil)
	}
	return t
}

// applyRows gives a field its row and its update, or its refusal, given those of the message that it is in.
func (t *gkeTable) applyRows(n *gkejson.Node, row *gkeRow, sentAs *gkejson.Node) {
	own := t.at[n]
	switch {
	case own != nil && (own.Change != 0 || own.Ours != nil || own.Refusal != ""):
		row = own
	case n.OutputOnly() && own == nil:
		row = &gkeRow{Refusal: OutputOnlyField}
	case n.Deprecated():
		row = &gkeRow{Refusal: DeprecatedField}
	}
	if own != nil && (own.Via != "" || own.Request != nil) {
		sentAs = n
	}
	for _, child := range n.Children {
		t.applyRows(child, row, sentAs)
	}
	switch {
	case row.Ours != nil && (n.IsLeaf() || len(n.Usable()) == 0):
		n.Refusal = NamedField + string(row.Ours.Path())
	case n.IsLeaf() && row.Refusal != "":
		n.Refusal = row.Refusal
	case n.IsLeaf():
		t.rows[n], t.sentAs[n] = row, sentAs
	case len(n.Usable()) == 0:
		n.Refusal = n.Children[0].Refusal
	}
}

// leafAt returns the leaf that a path lies in, or nil.
func (t *gkeTable) leafAt(pool string, path field.Path) *gkejson.Node {
	n, base := t.root, t.field.In(pool)
	if !base.Covers(path) {
		return nil
	}
	for _, name := range base.Members(path) {
		if n = n.Child(name); n == nil || n.IsLeaf() {
			return n
		}
	}
	return nil
}

// isEntry reports whether a path names one entry of a map.
func (t *gkeTable) isEntry(path field.Path) bool {
	pool, _ := path.PoolName()
	leaf := t.leafAt(pool, path)
	return leaf != nil && leaf.Field.IsMap() && path != t.path(pool, leaf)
}

func (t *gkeTable) path(pool string, n *gkejson.Node) field.Path {
	return t.field.In(pool).Child(n.Path)
}

// objectOf returns the `gke` of a cluster's or a pool's spec, which may be nil.
func objectOf(s proto.Message) *structpb.Struct {
	holder, _ := s.(interface{ GetGke() *structpb.Struct })
	return holder.GetGke()
}

func setObject(s proto.Message, object *structpb.Struct) {
	switch s := s.(type) {
	case *slipwayv1.ClusterSpec:
		s.Gke = object
	case *slipwayv1.NodePool:
		s.Gke = object
	}
}

// tableOf returns the table for the `gke` that a path lies in, and the pool's name; nil if it lies in none.
func tableOf(path field.Path) (t *gkeTable, pool string) {
	pool, inPool := path.PoolName()
	if t = choose(inPool, poolTable, clusterTable); !t.field.In(pool).Covers(path) {
		return nil, ""
	}
	return t, pool
}

// GuardOf returns why the value at a path takes a class or an admin; "" if it does not.
func GuardOf(path field.Path) Guard {
	if t, pool := tableOf(path); t != nil && t.rows[t.leafAt(pool, path)] != nil {
		return t.rows[t.leafAt(pool, path)].Guard
	}
	return ""
}

// GKEPaths returns the paths of a spec's `gke` fields.
func GKEPaths(s *slipwayv1.ClusterSpec) field.Set {
	paths := field.Set{clusterGKE.Path()}
	for _, pool := range s.GetNodePools() {
		paths = append(paths, poolGKE.In(pool.GetName()))
	}
	return paths
}

// CheckGKE returns what is wrong with the names and types in a spec's `gke` fields.
func CheckGKE(s *slipwayv1.ClusterSpec) (problems fault.List) {
	check := func(t *gkeTable, pool string, object *structpb.Struct) {
		_, found := t.root.Canonical(object, t.field.In(pool))
		for _, p := range found {
			problems.Addf(fault.InvalidSpec, p.At, "%s", p.Message)
		}
	}
	check(clusterTable, "", s.GetGke())
	for _, pool := range s.GetNodePools() {
		check(poolTable, pool.GetName(), pool.GetGke())
	}
	return problems
}

// CheckMask returns a mask's path with GKE's own spelling of what lies in a `gke`.
func CheckMask(path field.Path) (field.Path, error) {
	t, pool := tableOf(path)
	if t == nil {
		return path, nil
	}
	n, checked := t.root, t.field.In(pool)
	names := checked.Members(path)
	for i, name := range names {
		switch child := n.Child(name); {
		case n.IsLeaf() && n.Field.IsMap(): // a key may hold dots
			return checked.Member(strings.Join(names[i:], ".")), nil
		case n.IsLeaf():
			return "", fmt.Errorf("%s is replaced whole: name it with nothing after it", checked)
		case child == nil:
			return "", fmt.Errorf("%s has no field %.100q; %s", checked, name, n.Suggest(name))
		case child.Refusal != "":
			return "", errors.New(child.Refusal)
		default:
			n, checked = child, checked.Child(child.Field.JSONName())
		}
	}
	return checked, nil
}
