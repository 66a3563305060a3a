package gkejson

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// A Problem is a part of an object that cannot be sent to GKE.
type Problem struct {
	At      field.Path
	Message string
}

// Canonical returns an object, which is at the path, as GKE itself would write it, except that
// false and 0 stay set. What is empty is dropped. What is wrong is kept as it is, and reported.
func (n *Node) Canonical(object *structpb.Struct, at field.Path) (*structpb.Struct, []Problem) {
	var c canon
	return c.object(n, object, at, false).GetStructValue(), c.problems
}

type canon struct{ problems []Problem }

// refuse returns the value, to keep.
func (c *canon) refuse(v *structpb.Value, at field.Path, format string, args ...any) *structpb.Value {
	c.problems = append(c.problems, Problem{at, fmt.Sprintf(format, args...)})
	return v
}

// object returns nil if nothing is set. In a list's item false and 0 are dropped too, as an item is sent whole.
func (c *canon) object(n *Node, object *structpb.Struct, at field.Path, inItem bool) *structpb.Value {
	out, set := map[string]*structpb.Value{}, []*Node{}
	for _, name := range slices.Sorted(maps.Keys(object.GetFields())) {
		v, child := object.GetFields()[name], n.Child(name)
		if child == nil {
			out[name] = c.refuse(v, memberPath(at, name), "GKE has no field %.100q here; %s", name, n.Suggest(name))
			continue
		}
		canonical, here := child.Field.JSONName(), at.Child(child.Field.JSONName())
		if name != canonical && object.GetFields()[canonical] != nil {
			out[name] = c.refuse(v, here, "it is also given as %s: keep one", name)
			continue
		}
		if v = c.value(child, v, here, inItem); v == nil {
			continue
		}
		if i := slices.IndexFunc(set, func(other *Node) bool { return rivals(child, other) }); i >= 0 {
			c.refuse(v, here, "it cannot be set together with %s: keep one", set[i].Field.JSONName())
		}
		out[canonical], set = v, append(set, child)
	}
	if arm := onlyEmptyArm(n, object); arm != nil && !slices.ContainsFunc(set, func(other *Node) bool { return rivals(arm, other) }) {
		name := arm.Field.JSONName()
		out[name] = c.refuse(structpb.NewStructValue(&structpb.Struct{}), at.Child(name), "{} is unset, and so does not choose this: set one of its fields, such as %s", arm.Usable()[0].Field.JSONName())
	}
	if len(object.GetFields()) == 0 && n.EmptyMeans != nil {
		out[n.EmptyMeans.Field.JSONName()] = structpb.NewNumberValue(0)
	}
	return objectOrNil(out)
}

// onlyEmptyArm returns the arm of a oneof that is given as {} while its rivals are not given. In
// GKE's JSON that would choose it. A form, which sends every arm, means nothing by that.
func onlyEmptyArm(n *Node, object *structpb.Struct) *Node {
	given := func(child *Node) *structpb.Value {
		return cmp.Or(object.GetFields()[child.Field.JSONName()], object.GetFields()[string(child.Field.Name())])
	}
	for _, arm := range n.Children {
		if v := given(arm); v.GetStructValue() != nil && isEmpty(v) && len(arm.Usable()) > 0 && arm.EmptyMeans == nil {
			others := slices.DeleteFunc(slices.Clone(n.Children), func(other *Node) bool { return !rivals(arm, other) })
			if len(others) > 0 && !slices.ContainsFunc(others, func(other *Node) bool { return given(other) != nil }) {
				return arm
			}
		}
	}
	return nil
}

// Suggest names the usable field of n that is nearest to a name that it lacks.
func (n *Node) Suggest(name string) string {
	var names []string
	for _, child := range n.Usable() {
		if inner := child.Child(name); inner != nil && inner.Refusal == "" && name != "enabled" {
			return "put it in " + child.Field.JSONName()
		}
		names = append(names, child.Field.JSONName())
	}
	if len(names) == 0 {
		return "remove it"
	}
	return document.Suggest(name, names)
}

// memberPath returns the path of a member, or of its object if its name cannot stand in a path.
func memberPath(at field.Path, name string) field.Path {
	if spec.Entry(at, name) == at {
		return at
	}
	return at.Member(name)
}

func objectOrNil(members map[string]*structpb.Value) *structpb.Value {
	if len(members) == 0 {
		return nil
	}
	return structpb.NewStructValue(&structpb.Struct{Fields: members})
}

// isEmpty reports whether a value is null, "", [] or {}.
func isEmpty(v *structpb.Value) bool {
	switch kind := v.GetKind().(type) {
	case *structpb.Value_StringValue:
		return kind.StringValue == ""
	case *structpb.Value_ListValue:
		return len(kind.ListValue.GetValues()) == 0
	case *structpb.Value_StructValue:
		return len(kind.StructValue.GetFields()) == 0
	case *structpb.Value_BoolValue, *structpb.Value_NumberValue:
		return false
	default:
		return true
	}
}

func (c *canon) value(n *Node, v *structpb.Value, at field.Path, inItem bool) *structpb.Value {
	isObject, fd := v.GetStructValue() != nil, n.Field
	switch {
	case isEmpty(v) && (n.EmptyMeans == nil || !isObject):
		return nil
	case n.Refusal != "" && (n.IsLeaf() || !isObject): // else go on to its fields, each of which has its own
		return c.refuse(v, at, "%s", n.Refusal)
	case fd.IsList() && v.GetListValue() == nil:
		return c.refuse(v, at, "it must be a list")
	case fd.IsList():
		return c.list(n, v, at)
	case (fd.IsMap() || !n.IsLeaf()) && !isObject:
		return c.refuse(v, at, "it must be a set of keys and values")
	case fd.IsMap():
		return c.entries(n, v, at)
	case !n.IsLeaf():
		return c.object(n, v.GetStructValue(), at, inItem)
	}
	canonical, problem := scalar(fd, v)
	switch {
	case problem != "":
		return c.refuse(v, at, "%s", problem)
	case inItem && n.IsZero(canonical), meansUnset(fd, canonical.GetStringValue()):
		return nil
	default:
		return canonical
	}
}

func (c *canon) list(n *Node, v *structpb.Value, at field.Path) *structpb.Value {
	var items []*structpb.Value
	for i, item := range v.GetListValue().GetValues() {
		problem, known := "", len(c.problems)
		switch {
		case len(n.Children) == 0:
			if canonical, wrong := scalar(n.Field, item); wrong == "" {
				item = canonical
			} else {
				problem = wrong
			}
		case item.GetStructValue() == nil:
			problem = "it must be a set of keys and values"
		default:
			if canonical := c.object(n, item.GetStructValue(), at, true); canonical != nil {
				item = canonical
			} else if len(c.problems) == known {
				problem = "it is blank: fill it in, or remove it"
			}
		}
		if problem != "" {
			c.refuse(item, at, "%s", problem)
		}
		for j := known; j < len(c.problems); j++ {
			c.problems[j].Message = fmt.Sprintf("entry %d: %s", i+1, c.problems[j].Message)
		}
		items = append(items, item)
	}
	return n.listOf(items)
}

func (n *Node) listOf(items []*structpb.Value) *structpb.Value {
	if n.AnyOrder {
		slices.SortFunc(items, func(a, b *structpb.Value) int { return strings.Compare(field.MemberText(a), field.MemberText(b)) })
		items = slices.CompactFunc(items, func(a, b *structpb.Value) bool { return field.MemberText(a) == field.MemberText(b) })
	}
	return structpb.NewListValue(&structpb.ListValue{Values: items})
}

func (c *canon) entries(n *Node, v *structpb.Value, at field.Path) *structpb.Value {
	out, given := map[string]*structpb.Value{}, v.GetStructValue().GetFields()
	for _, key := range slices.Sorted(maps.Keys(given)) {
		switch canonical, problem := scalar(n.Field.MapValue(), given[key]); {
		case isEmpty(given[key]):
		case memberPath(at, key) == at:
			out[key] = c.refuse(given[key], at, "the key %.100q is not valid: use plain text, without square brackets", key)
		case problem != "":
			out[key] = c.refuse(given[key], at.Member(key), "%s", problem)
		default:
			out[key] = canonical
		}
	}
	return objectOrNil(out)
}

// Displace drops from an object what lies in other arms of the oneofs that another sets.
func (n *Node) Displace(object, by *structpb.Struct) {
	for name, chosen := range by.GetFields() {
		child := n.Child(name)
		if child == nil {
			continue
		}
		for _, other := range n.Children {
			if name := other.Field.JSONName(); rivals(child, other) && by.GetFields()[name] == nil {
				delete(object.GetFields(), name)
			}
		}
		if !child.IsLeaf() {
			child.Displace(object.GetFields()[name].GetStructValue(), chosen.GetStructValue())
		}
	}
}
