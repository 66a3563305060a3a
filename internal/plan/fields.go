package plan

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// A Field describes one field of a spec, for the manual.
type Field struct {
	// Path has no keys or names in it: spec.nodePools.machineType.
	Path       field.Path
	Descriptor protoreflect.FieldDescriptor
	// Default is the value in a new cluster that leaves it unset, as text; "" if
	// it has none, or GKE's choice cannot be foreseen. SlipwayDefault reports
	// that Slipway sends it.
	Default        string
	SlipwayDefault bool
	// Change says what a change costs, and Note what else there is to know. Both
	// are empty if no setting declares the field.
	Change, Note string
}

// Fields returns every field of a spec that holds a value, in the order of the API.
func Fields() []Field {
	const example = "example"
	name := spec.Name{Project: example, Location: "europe-west1", Cluster: example}
	ours := spec.WithCreationDefaults(&slipwayv1.ClusterSpec{NodePools: []*slipwayv1.NodePool{{Name: example}}})
	sent, held := field.FlattenSpec(ours), field.FlattenSpec(Observe(name, project(name, ours)))

	var fields []Field
	var visit func(protoreflect.MessageDescriptor, field.Path)
	visit = func(message protoreflect.MessageDescriptor, at field.Path) {
		for i := range message.Fields().Len() {
			fd := message.Fields().Get(i)
			switch path := at.Child(fd.JSONName()); {
			case path == "spec.nodePools", path == exclusionsPath:
				visit(fd.Message(), path.Key(example))
			case fd.Message() != nil && fd.Cardinality() != protoreflect.Repeated && fd.Message().ParentFile().Package() != "google.protobuf":
				visit(fd.Message(), path)
			case path == field.Pool(example).Child("name"):
				fields = append(fields, Field{Path: "spec.nodePools.name", Descriptor: fd, Change: "`" + deleteNodePool.String() + "`", Note: "The new pool runs before the old one is drained."})
			default:
				f := Field{Path: field.Path(strings.ReplaceAll(string(path), "["+example+"]", "")), Descriptor: fd, Default: held[path], SlipwayDefault: sent[path] != ""}
				describe(&f, clusterSettings, field.Spec, path, "`"+replaceCluster.String()+"`")
				describe(&f, poolSettings, field.Pool(example), path, "New pool")
				fields = append(fields, f)
			}
		}
	}
	visit(ours.ProtoReflect().Descriptor(), field.Spec)
	return fields
}

func describe[S, G proto.Message](f *Field, settings []setting[S, G], base, path field.Path, immutable string) {
	for _, set := range settings {
		if !set.paths(base).Covers(path) {
			continue
		}
		if base.Child(cmp.Or(set.noteOn, set.fields[0])).Covers(path) {
			f.Note = set.note
		}
		switch {
		case set.recordOnly:
			f.Change = "Kept in the record only"
		case set.change == nil:
			f.Change = immutable
		case set.deferred:
			f.Change = "`" + set.stepImpact().String() + "`, in the window"
		default:
			f.Change = "`" + set.stepImpact().String() + "`"
		}
	}
}
