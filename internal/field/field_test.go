package field_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/field"
)

func spec(t *testing.T, yaml string) *slipwayv1.ClusterSpec {
	t.Helper()
	s := &slipwayv1.ClusterSpec{}
	if _, err := document.Read("spec.yaml", strings.NewReader(yaml), s); err != nil {
		t.Fatal(err)
	}
	return s
}

const base = `{labels: {a: "1", ab: "2"}, nodeLocations: [x], networking: {privateNodes: true},
  nodePools: [{name: p, spot: true, taints: [{key: old}]}, {name: q, nodeCount: 1}]}`

func TestEdits(t *testing.T) {
	overlay := func(paths ...field.Path) func(a, b *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
		return func(a, b *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec { return field.Overlay(a, b, paths) }
	}
	for name, c := range map[string]struct {
		edit       func(a, b *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec
		from, want string
	}{
		"a merge sets false, adds by key and name, and replaces other lists": {
			field.Merge, `{labels: {c: "3"}, nodeLocations: [y], networking: {privateNodes: false}, nodePools: [{name: r}, {name: p, taints: [{key: new}]}]}`,
			`{labels: {a: "1", ab: "2", c: "3"}, nodeLocations: [y], networking: {privateNodes: false},
			  nodePools: [{name: p, spot: true, taints: [{key: new}]}, {name: q, nodeCount: 1}, {name: r}]}`,
		},
		"combining keeps the elements of both": {
			field.Combine, `{nodeLocations: [y, x], nodePools: [{name: p, taints: [{key: new}]}]}`,
			`{labels: {a: "1", ab: "2"}, nodeLocations: [x, y], networking: {privateNodes: true},
			  nodePools: [{name: p, spot: true, taints: [{key: old}, {key: new}]}, {name: q, nodeCount: 1}]}`,
		},
		"an overlay unsets what it names, and no key that only starts alike": {
			overlay("spec.labels[a]", "spec.networking.privateNodes", "spec.nodePools[q]", "spec.nodePools[p].taints"), `{description: unnamed}`,
			`{labels: {ab: "2"}, nodeLocations: [x], nodePools: [{name: p, spot: true}]}`,
		},
		"the whole spec": {overlay(field.Spec), `{description: only}`, `{description: only}`},
	} {
		t.Run(name, func(t *testing.T) {
			untab := strings.NewReplacer("\t", " ").Replace
			a, b := spec(t, base), spec(t, c.from)
			if diff := cmp.Diff(spec(t, untab(c.want)), c.edit(a, b), protocmp.Transform()); diff != "" {
				t.Error(diff)
			}
			if !proto.Equal(a, spec(t, base)) || !proto.Equal(b, spec(t, c.from)) {
				t.Error("an argument was changed")
			}
		})
	}
}

func TestDiffIsWhatAnOverlayNeeds(t *testing.T) {
	a := spec(t, base)
	b := spec(t, `{labels: {a: "9", ab: "2"}, nodeLocations: [x], nodePools: [{name: p, spot: false, taints: [{key: old}]}, {name: r, spot: true}]}`)
	diff := field.Diff(a, b)
	if want := "spec.labels[a], spec.networking.privateNodes, spec.nodePools[p].spot, spec.nodePools[q], spec.nodePools[r]"; diff.String() != want {
		t.Errorf("got %s, want %s", diff, want)
	}
	if got := field.Overlay(a, b, diff); !proto.Equal(got, b) {
		t.Errorf("overlaying the difference gives %v", got)
	}
}

var masks = [][2]string{
	{"*", "spec"},
	{" deletion_protection", "deletionProtection"},
	{"spec.control_plane.authorizedNetworks", "spec.controlPlane.authorizedNetworks"},
	{"spec.labels.env", "spec.labels[env]"},
	{"annotations.`example.com/a`", "annotations[example.com/a]"},
	{"spec.node_pools.web.labels.example.io/x", "spec.nodePools[web].labels[example.io/x]"},
	{"spec.nodePools[web].autoscaling", "spec.nodePools[web].autoscaling"},
	{"spec.lables", `error: ClusterSpec has no field "lables"`},
	{"spec.nodeLocations.0", "error: spec.nodeLocations is replaced whole"},
	{"spec.nodePools.*.spot", `error: "*" is not a key`},
	{"spec.labels[env", "error: a bracket"},
	{"ttl.seconds", "error: ttl is replaced whole"},
	{"", `error: Cluster has no field ""`},
}

func TestParse(t *testing.T) {
	for _, c := range masks {
		raw, want := c[0], c[1]
		path, err := field.Parse(raw)
		if got := fmt.Sprint("error: ", err); (err == nil && string(path) != want) || (err != nil && !strings.HasPrefix(got, want)) {
			t.Errorf("Parse(%q) = %q, %v; want %s", raw, path, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range masks {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, raw string) {
		path, err := field.Parse(raw)
		if err != nil {
			return
		}
		if again, err := field.Parse(string(path)); err != nil || again != path {
			t.Errorf("%q reads as %q, and that as %q, %v", raw, path, again, err)
		}
		cluster := &slipwayv1.Cluster{Spec: spec(t, base)}
		if got := field.Replace(cluster, cluster, field.Set{path}); !proto.Equal(got, cluster) {
			t.Errorf("replacing %q with itself gives %v", path, got)
		}
	})
}
