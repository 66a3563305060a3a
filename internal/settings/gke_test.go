package settings_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/settings/gkejson"
	"github.com/slipway/slipway/internal/spec"
)

// A leafCase is one leaf of a `gke`, with two values for it as JSON.
type leafCase struct {
	settings.GKEField
	name          string // its path, after "pool." if it is a pool's
	first, second string
}

var leafCases = sync.OnceValue(func() (all []leafCase) {
	for _, f := range settings.GKEFields() {
		c := leafCase{GKEField: f, name: f.Path, first: sample(f.Node, 0), second: sample(f.Node, 1)}
		if f.InPool {
			c.name = "pool." + f.Path
		}
		all = append(all, c)
	}
	return all
})

// sample returns the first or the second of two values for a field.
func sample(n *gkejson.Node, i int) string {
	for ending, values := range gkeSamples {
		if strings.HasSuffix("."+n.Path, "."+ending) {
			return values[i]
		}
	}
	var one string
	switch fd := n.Field; {
	case len(n.Children) > 0:
		var members []string
		for _, child := range n.Usable() {
			value := sample(child, i)
			if isLeftOut(strings.Trim(value, `"`)) {
				value = sample(child, 0)
			}
			members = append(members, fmt.Sprintf("%q: %s", child.Field.JSONName(), value))
		}
		one = "{" + strings.Join(members, ", ") + "}"
	case gkejson.KindOf(fd) == gkejson.Choice:
		values := fd.Enum().Values()
		one = fmt.Sprintf("%q", values.Get((1+i)%values.Len()).Name())
	default:
		one = map[gkejson.Kind][2]string{
			gkejson.Text: {`"first"`, `"second"`}, gkejson.Switch: {"true", "false"}, gkejson.Integer: {"2", "4"},
			gkejson.Number: {"0.25", "0.5"}, gkejson.Duration: {`"600s"`, `"1200s"`},
		}[gkejson.KindOf(fd)][i]
	}
	switch {
	case n.Field.IsMap():
		return `{"some.key": ` + one + "}"
	case n.Field.IsList():
		return "[" + one + "]"
	default:
		return one
	}
}

// isLeftOut reports whether GKE may leave a value out of its replies.
func isLeftOut(text string) bool { return text == "false" || strings.HasSuffix(text, "UNSPECIFIED") }

func (c leafCase) pool() string {
	if c.InPool {
		return "work"
	}
	return ""
}

func (c leafCase) path() field.Path {
	if c.InPool {
		return field.Pool("work").Child("gke." + c.Path)
	}
	return field.Spec.Child("gke." + c.Path)
}

// with returns a spec that has the value, and all that the field needs.
func (c leafCase) with(t *testing.T, value string) *slipwayv1.ClusterSpec {
	var texts []string
	for _, beginning := range slices.Sorted(maps.Keys(gkeNeeds)) {
		if strings.HasPrefix(c.name, beginning) {
			texts = append(texts, gkeNeeds[beginning])
		}
	}
	for n := range c.Lineage() {
		value = fmt.Sprintf("{%s: %s}", n.Field.JSONName(), value)
	}
	if value = "gke: " + value; c.InPool {
		value = "nodePools: [{name: work, " + value + "}]"
	}
	return spec.WithDefaultPool(parse(t, append(texts, value)...))
}

// isShown judges by GKE's own JSON, with no help from the code that reads it.
func (c leafCase) isShown(w *world, value string) {
	w.t.Helper()
	if !c.ReadBack {
		return
	}
	var sent any
	must(w.t, json.Unmarshal([]byte(value), &sent))
	want, got := lookUp(map[string]any{"sent": sent}, "sent"), lookUp(w.document(c.pool()), c.Path)
	if shows := gkeShows[c.name]; shows != nil {
		got = shows(w)
	}
	if got != want && (got != "" || !isLeftOut(want)) {
		w.t.Fatalf("GKE shows %q, want %q", got, want)
	}
}

func TestEveryGKEField(t *testing.T) {
	for _, c := range leafCases() {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			inBubble(t, func(t *testing.T) {
				c.created(t, c.second)
				w := c.created(t, c.first)
				next := c.with(t, c.second)
				switch c.Impact {
				case inPlace, recreate:
					c.isUpdated(w, next)
				case replace:
					w.mayReplace = true
					if p := w.plan(next); !p.Replaces {
						t.Errorf("a change plans %v, and no replacement: %v", keys(p), p.Refusals)
					}
				default:
					refused(t, w.plan(next).Refusals.Err(), fault.Immutable, string(c.path()))
				}
			})
		})
	}
}

func (c leafCase) created(t *testing.T, value string) *world {
	t.Helper()
	w := newWorld(t, regional, gkesim.Options{})
	w.apply(c.with(t, value))
	c.isShown(w, value)
	w.settled()
	return w
}

func (c leafCase) isUpdated(w *world, next *slipwayv1.ClusterSpec) {
	w.t.Helper()
	p := w.plan(next)
	must(w.t, p.Refusals.Err())
	if !c.ReadBack { // it only goes along with other requests
		same(w.t, keys(p), "")
		return
	}
	if len(p.Steps) != 1 || p.Impact() != c.Impact || (p.Steps[0].PendingEffect != "") != c.Deferred {
		w.t.Fatalf("want one step with the impact %s, deferred %t: %v", c.Impact, c.Deferred, p.Proto())
	}

	w.tamper(c.surround)
	before, others := w.cluster(), w.otherLeaves(c)
	must(w.t, w.sim.AddFault(gkesim.Fault{Method: p.Steps[0].Request.Method(), Effect: gkesim.EffectIgnore}))
	w.submit(&changev1.Change{Verb: changev1.Change_APPLY, Patch: &slipwayv1.Cluster{Spec: next}, Consent: &changev1.Consent{MaxImpact: c.Impact}})
	_, err := w.Run(w.t.Context(), time.Hour, func() bool { return w.Ended[w.operation] != nil })
	must(w.t, err)
	if failure := w.Ended[w.operation].Error.String(); !strings.Contains(failure, "NOT_APPLIED") || !strings.Contains(failure, c.Path) {
		w.t.Fatalf("an ignored change did not end NOT_APPLIED, naming the field: %s", failure)
	}
	w.sim.ClearFaults()

	w.apply(next)
	c.isShown(w, c.second)
	w.settled()
	for path, text := range w.otherLeaves(c) {
		if was, ok := others[path]; ok && was != text {
			w.t.Errorf("%s went from %q to %q", path, was, text)
		}
		delete(others, path)
	}
	delete(others, field.Pool("work").Child("taints")) // GKE taints a pool by its kind
	if len(others) > 0 {
		w.t.Errorf("the change took away %v", others)
	}
	for name, m := range c.messages(w.cluster()) {
		if !bytes.Equal(m.GetUnknown(), futureField) && !slices.Contains(notSentWhole, name+" "+c.Field.JSONName()) {
			w.t.Errorf("%s lost a field that our client does not know", name)
		}
	}
	last := w.sim.Operations()[len(w.sim.Operations())-1]
	if (last.RecreatesNodes || last.DefersRecreation) && c.Impact != recreate {
		w.t.Errorf("GKE recreates nodes for it, and the impact is %s", c.Impact)
	}

	must(w.t, w.sim.PutCluster(regional, before))
	drift := settings.All.Drift(w.input(w.applied()))
	if len(drift) != 1 || !c.path().Covers(field.Path(drift[0].GetField())) {
		w.t.Errorf("with the old value back, the drift is %v", drift)
	}
}

// notSentWhole is the messages whose update has no room for more than the leaf, or must leave out the rest.
var notSentWhole = []string{
	"legacyAbac enabled", "config.nodeImageConfig image", "config.nodeImageConfig imageProject", "config.linuxNodeConfig.swapConfig enabled",
}

var futureField = protowire.AppendVarint(protowire.AppendTag(nil, 9999, protowire.VarintType), 1)

// surround gives the leaf's neighbours values, and each message that it is in a field from a later API.
func (c leafCase) surround(g *containerpb.Cluster) {
	for _, other := range leafCases() {
		oneof := other.Field.ContainingOneof()
		isRival := oneof != nil && oneof == c.Field.ContainingOneof()
		if other.Parent == c.Parent && other.Node != c.Node && !other.Has(c.root(g)) && !isRival && other.ReadBack {
			value := &structpb.Value{}
			_ = protojson.Unmarshal([]byte(other.first), value) // its own test shows that it is JSON
			other.Write(c.root(g), value)
		}
	}
	for _, m := range c.messages(g) {
		m.SetUnknown(futureField)
	}
}

func (c leafCase) root(g *containerpb.Cluster) proto.Message {
	if c.InPool {
		return g.GetNodePools()[0]
	}
	return g
}

// messages returns those that the leaf is in, by name.
func (c leafCase) messages(g *containerpb.Cluster) map[string]protoreflect.Message {
	all, m := map[string]protoreflect.Message{}, c.root(g).ProtoReflect()
	for _, n := range slices.Backward(slices.Collect(c.Parent.Lineage())) {
		m = m.Mutable(n.Field).Message()
		all[n.Path] = m
	}
	return all
}

// otherLeaves returns all that Slipway observes, named or not, but for the leaf.
func (w *world) otherLeaves(c leafCase) map[field.Path]string {
	leaves := field.FlattenSpec(settings.All.Observe(w.input(w.applied()).Live))
	maps.DeleteFunc(leaves, func(path field.Path, _ string) bool { return c.path().Covers(path) })
	return leaves
}
