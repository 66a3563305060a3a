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
	// Change says what a change costs; it is empty if no setting declares the field.
	Change string
	// Note and Autopilot are from its rule, or from that of a message that it is in.
	Note, Autopilot string
}

// Fields returns every field of a spec that holds a value, in the order of the API.
func (c *Catalog) Fields() []Field {
	const example = "example"
	name := spec.Name{Project: example, Location: "europe-west1", Cluster: example}
	ours := c.WithCreationDefaults(&slipwayv1.ClusterSpec{NodePools: []*slipwayv1.NodePool{{Name: example}}})
	sent, held := field.FlattenSpec(ours), field.FlattenSpec(c.Observe(c.project(name, ours)))

	var fields []Field
	var visit func(protoreflect.MessageDescriptor, field.Path)
	visit = func(message protoreflect.MessageDescriptor, at field.Path) {
		for i := range message.Fields().Len() {
			fd := message.Fields().Get(i)
			switch path := at.Child(fd.JSONName()); {
			case path == spec.NodePools.Path(), path == field.Exclusions:
				visit(fd.Message(), path.Key(example))
			case fd.Message() != nil && fd.Cardinality() != protoreflect.Repeated && fd.Message().ParentFile().Package() != "google.protobuf":
				visit(fd.Message(), path)
			default:
				f := Field{Path: field.Path(strings.ReplaceAll(string(path), "["+example+"]", "")), Descriptor: fd, Default: held[path], SlipwayDefault: sent[path] != ""}
				f.Change = cmp.Or(changeOf(c.cluster, "", path, "`"+replaceCluster.String()+"`"), changeOf(c.pool, example, path, "New pool"))
				if path == field.Pool(example).Child("name") {
					f.Change, f.Default = "`"+deleteNodePool.String()+"`", ""
				}
				for _, rule := range c.Rules() {
					if rule.Field.In(example).Covers(path) {
						f.Note, f.Autopilot = cmp.Or(rule.Note, f.Note), cmp.Or(rule.OnAutopilot(), f.Autopilot)
					}
				}
				fields = append(fields, f)
			}
		}
	}
	visit(ours.ProtoReflect().Descriptor(), field.Spec)
	return fields
}

func changeOf[S, G proto.Message](settings []*Setting[S, G], pool string, path field.Path, immutable string) string {
	for _, set := range settings {
		switch {
		case !spec.Paths(pool, set.Fields...).Covers(path):
		case set.Immutable != nil:
			return "Varies"
		case set.RecordOnly:
			return "Kept in the record only"
		case set.Change == nil:
			return immutable
		case set.Deferred:
			return "`" + set.stepImpact().String() + "`, in the window"
		default:
			return "`" + set.stepImpact().String() + "`"
		}
	}
	return ""
}
