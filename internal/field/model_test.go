package field_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// These tests compare the package with naive models of it, on values drawn from
// so few words that they often collide.

var (
	keys      = []string{"a", "ab", "a.b", "a-b", "b", "c"}
	oddNames  = append([]string{"", "a]", "a].labels[b", "a[b"}, keys...)
	poolParts = []string{"name", "spot", "labels", "taints", "networkTags", "autoscaling", "autoscaling.maxNodes"}
)

type dice struct{ *rand.Rand }

func forManySeeds(t *testing.T, check func(dice) error) {
	t.Helper()
	for seed := range uint64(1000) {
		if err := check(dice{rand.New(rand.NewPCG(seed, 0))}); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

func several[T any](d dice, most int, draw func() T) (list []T) {
	for range d.IntN(most + 1) {
		list = append(list, draw())
	}
	return list
}

func (d dice) key() string { return pick(d, keys...) }

func (d dice) labels() map[string]string {
	labels := map[string]string{}
	for _, key := range several(d, 3, d.key) {
		labels[key] = pick(d, "", "x")
	}
	return labels
}

// names draws distinct names, or if odd is set, any.
func (d dice) names(odd bool) []string {
	if odd {
		return several(d, 4, func() string { return pick(d, oddNames...) })
	}
	names := slices.Clone(keys[:4])
	d.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names[d.IntN(len(names)+1):]
}

func (d dice) spec(odd bool) *slipwayv1.ClusterSpec {
	s := &slipwayv1.ClusterSpec{
		Labels: d.labels(), NodeLocations: pick(d, nil, []string{"a", "b"}, []string{"a, b"}),
		Networking: pick(d, nil, &slipwayv1.Networking{}, &slipwayv1.Networking{PrivateNodes: new(false)}),
	}
	for _, name := range d.names(odd) {
		s.NodePools = append(s.NodePools, &slipwayv1.NodePool{
			Name: name, Spot: pick(d, nil, new(false), new(true)), Labels: d.labels(), NetworkTags: several(d, 3, d.key),
			Taints:      several(d, 2, func() *slipwayv1.Taint { return &slipwayv1.Taint{Key: d.key()} }),
			Autoscaling: pick(d, nil, &slipwayv1.PoolAutoscaling{}, &slipwayv1.PoolAutoscaling{MaxNodes: new(d.Int32N(2))}),
		})
	}
	if len(s.GetNodePools()) > 0 && d.IntN(4) == 0 {
		s.NodePools[0].Metadata, s.NodePools[0].ResourceLabels = map[string]string{}, d.labels()
		for i := range 20 {
			s.NodePools[0].Metadata[strconv.Itoa(i)] = d.key()
		}
	}
	s.Maintenance = &slipwayv1.Maintenance{}
	for _, name := range d.names(odd) {
		s.Maintenance.Exclusions = append(s.Maintenance.Exclusions, &slipwayv1.Maintenance_Exclusion{
			Name: name, EndTime: pick(d, nil, &timestamppb.Timestamp{}, &timestamppb.Timestamp{Seconds: 1}),
		})
	}
	return pick(d, s, s, s, s, s, s, s, nil)
}

func (d dice) path() field.Path {
	pool, exclusion := field.Pool(d.key()), field.Spec.Child("maintenance.exclusions").Key(d.key())
	if d.IntN(30) == 0 {
		return pick(d, field.Spec, "spec.nodePools", "spec.maintenance", "team", "")
	}
	return pick(d, pool, pool.Child(pick(d, poolParts...)), pool.Child("labels").Key(d.key()), exclusion, exclusion.Child("endTime"),
		field.Spec.Child("labels").Key(d.key()), field.Spec.Child(pick(d, "labels", "nodeLocations", "networking", "networking.privateNodes")))
}

func (d dice) set(most int) field.Set { return several(d, most, d.path) }

func keep(paths field.Set, wanted func(field.Path) bool) field.Set {
	return slices.DeleteFunc(slices.Clone(paths), func(p field.Path) bool { return !wanted(p) })
}

func TestSetsAgreeWithAScan(t *testing.T) {
	forManySeeds(t, func(d dice) error {
		s, other := d.set(40), d.set(40)
		index := other.Index()
		for _, p := range s {
			if index.Covers(p) != other.Covers(p) || index.Overlaps(p) != other.Overlaps(p) {
				return fmt.Errorf("the index of %v is wrong about %s", other, p)
			}
			lineage := slices.Collect(p.Lineage())
			if slices.ContainsFunc(other, func(q field.Path) bool { return q.Covers(p) != slices.Contains(lineage, q) }) {
				return fmt.Errorf("%s has the lineage %v", p, lineage)
			}
		}
		within, without := keep(s, other.Overlaps), keep(s, func(p field.Path) bool { return !other.Overlaps(p) })
		if !slices.Equal(s.Within(other), within) || !slices.Equal(s.Without(other), without) {
			return fmt.Errorf("%v splits %v into %v and %v", other, s, s.Within(other), s.Without(other))
		}
		return nil
	})
}

func naiveDiff(v, w field.Values) field.Set {
	var leaves, elements field.Set
	for _, path := range v.Paths().Union(w.Paths()) {
		a, inV := v[path]
		if b, inW := w[path]; inV != inW || a != b {
			leaves = append(leaves, path)
			if strings.HasSuffix(string(path), "].name") {
				elements = append(elements, path[:len(path)-len(".name")])
			}
		}
	}
	return keep(leaves, func(p field.Path) bool { return !elements.Overlaps(p) }).Union(elements)
}

func TestDiffAgreesWithComparingEveryLeaf(t *testing.T) {
	forManySeeds(t, func(d dice) error {
		odd := d.IntN(4) == 0
		a, b := d.spec(odd), d.spec(odd)
		v, w := field.FlattenSpec(a), field.FlattenSpec(b)
		want := naiveDiff(v, w)
		if !slices.Equal(field.Diff(a, b), want) || !slices.Equal(v.Diff(w), want) {
			return fmt.Errorf("got %v and %v, want %v", field.Diff(a, b), v.Diff(w), want)
		}
		var changes, additions []field.Change
		for _, path := range keep(want, w.Paths().Overlaps) {
			if _, isLeaf := w[path]; isLeaf || w.Text(path) != "" {
				change := field.Change{Path: path, From: v[path], To: w.Text(path)}
				changes = append(changes, change)
				if _, had := v[path]; !had {
					additions = append(additions, change)
				}
			}
		}
		if !odd && (!slices.Equal(field.Changes(a, b), changes) || !slices.Equal(field.Additions(a, b), additions)) {
			return fmt.Errorf("got %v and %v, want %v and %v", field.Changes(a, b), field.Additions(a, b), changes, additions)
		}
		return nil
	})
}

func TestSpecChangesAgreeWithComparingEveryLeaf(t *testing.T) {
	forManySeeds(t, func(d dice) error {
		a, b := d.spec(false), d.spec(false)
		got := field.SpecChanges(&slipwayv1.Cluster{Spec: a, EffectiveSpec: a}, &slipwayv1.Cluster{Spec: b, EffectiveSpec: b})
		want := field.FlattenSpec(a).ChangesTo(field.FlattenSpec(b))
		if !slices.EqualFunc(got, want, func(x, y *slipwayv1.FieldChange) bool { return proto.Equal(x, y) }) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return nil
	})
}

func TestReadingAPartAgreesWithReadingAll(t *testing.T) {
	forManySeeds(t, func(d dice) error {
		s, paths := d.spec(false), d.set(6)
		want := field.FlattenSpec(s)
		if !slices.Equal(field.Leaves(s), want.Paths()) {
			return fmt.Errorf("%v has the leaves %v", want, field.Leaves(s))
		}
		var leaves []field.Leaf
		for _, path := range keep(want.Paths(), paths.Overlaps) {
			leaves = append(leaves, field.Leaf{Path: path, Text: want[path]})
		}
		if got := field.Select(s, paths); !slices.Equal(got, leaves) {
			return fmt.Errorf("%v selects %v, want %v", paths, got, leaves)
		}
		return nil
	})
}

// joined returns a, and then what b has that is new.
func joined[T any](a, b []T, equal func(T, T) bool) []T {
	a = slices.Clone(a)
	for _, item := range b {
		if !slices.ContainsFunc(a, func(held T) bool { return equal(held, item) }) {
			a = append(a, item)
		}
	}
	return a
}

func sameText(a, b string) bool { return a == b }

func poolNames(s *slipwayv1.ClusterSpec) (names []string) {
	for _, pool := range s.GetNodePools() {
		names = append(names, pool.GetName())
	}
	return names
}

// edited checks the values and the order of pools of what an edit makes of a and
// b, and that it shares nothing with them.
func edited(a, b *slipwayv1.ClusterSpec, edit func(a, b *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec, want field.Values) error {
	wasA, wasB := proto.CloneOf(a), proto.CloneOf(b)
	got := edit(a, b)
	order := slices.DeleteFunc(joined(poolNames(a), poolNames(b), sameText), func(name string) bool { return want.Text(field.Pool(name)) == "" })
	if !maps.Equal(field.FlattenSpec(got), want) || !slices.Equal(poolNames(got), order) {
		return fmt.Errorf("got %v, want %v with the pools %v", got, want, order)
	}
	for _, pool := range got.GetNodePools() {
		if pool.GetAutoscaling() != nil && proto.Size(pool.GetAutoscaling()) == 0 {
			return fmt.Errorf("%v is not pruned", got)
		}
		clear(pool.GetLabels())
		clear(pool.GetResourceLabels())
		clear(pool.GetMetadata())
		clear(pool.GetNetworkTags())
		pool.Reset()
	}
	if !proto.Equal(a, wasA) || !proto.Equal(b, wasB) {
		return fmt.Errorf("%v or %v was changed", wasA, wasB)
	}
	return nil
}

func TestOverlayAgreesWithCopyingEveryLeaf(t *testing.T) {
	forManySeeds(t, func(d dice) error {
		// A path that covers all pools takes their order too, which the model does not know.
		a, b, paths := d.spec(false), d.spec(false), keep(d.set(6), func(p field.Path) bool { return !p.Covers("spec.nodePools") })
		want, from := field.FlattenSpec(a), field.FlattenSpec(b)
		maps.DeleteFunc(want, func(p field.Path, _ string) bool {
			if element, ok := p.Element(); ok && p == element.Child("name") {
				p = element // it keeps its name unless all of it goes
			}
			return paths.Covers(p)
		})
		for p, value := range from {
			if element, ok := p.Element(); paths.Covers(p) || ok && p == element.Child("name") && paths.Overlaps(element) {
				want[p] = value
			}
		}
		return edited(a, b, func(a, b *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec { return field.Overlay(a, b, paths) }, want)
	})
}

func TestMergingAgreesWithCopyingEveryLeaf(t *testing.T) {
	forManySeeds(t, func(d dice) error {
		a, b := d.spec(false), d.spec(false)
		want := field.FlattenSpec(a)
		maps.Copy(want, field.FlattenSpec(b))
		if err := edited(a, b, field.Merge, want); err != nil {
			return err
		}
		lists := &slipwayv1.ClusterSpec{NodeLocations: joined(a.GetNodeLocations(), b.GetNodeLocations(), sameText)}
		for _, p := range a.GetNodePools() {
			if i := slices.Index(poolNames(b), p.GetName()); i >= 0 {
				q, both := b.GetNodePools()[i], &slipwayv1.NodePool{Name: p.GetName()}
				if len(p.GetNetworkTags()) > 0 {
					both.NetworkTags = joined(p.GetNetworkTags(), q.GetNetworkTags(), sameText)
				}
				if len(p.GetTaints()) > 0 {
					both.Taints = joined(p.GetTaints(), q.GetTaints(), func(x, y *slipwayv1.Taint) bool { return proto.Equal(x, y) })
				}
				lists.NodePools = append(lists.NodePools, both)
			}
		}
		maps.Copy(want, field.FlattenSpec(lists))
		return edited(a, b, field.Combine, want)
	})
}
