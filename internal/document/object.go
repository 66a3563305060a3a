package document

import (
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/types/known/structpb"
)

// object reads a JSON object whose fields only the server can check.
// It keeps nulls, so that a misspelt key with no value is refused too.
func (d *decoder) object(n *yaml.Node, path string) *structpb.Struct {
	object := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	entries := d.entries(n, path, func(key string) string { return key })
	d.depth++
	defer func() { d.depth-- }()

	for _, e := range entries {
		memberPath := child(path, e.name)
		d.source.noteLine(memberPath, e.key.Line)
		if member := d.member(e.value, memberPath); member != nil {
			object.Fields[e.name] = member
		}
	}
	return object
}

func (d *decoder) member(n *yaml.Node, path string) *structpb.Value {
	switch n = d.visit(n, path); {
	case n == nil:
		return nil
	case isNull(n):
		return structpb.NewNullValue()
	case n.Kind == yaml.MappingNode:
		return structpb.NewStructValue(d.object(n, path))
	case n.Kind == yaml.ScalarNode:
		return scalarMember(n)
	case !d.count(n, path):
		return nil
	}
	d.depth++
	defer func() { d.depth-- }()
	list := &structpb.ListValue{}
	for i, written := range n.Content {
		if item := d.member(written, fmt.Sprintf("%s[%d]", path, i)); item != nil && !isNull(written) {
			list.Values = append(list.Values, item)
		}
	}
	return structpb.NewListValue(list)
}

// scalarMember keeps as text a number that would not read back as it was written,
// such as 1.10 or 0644: the field that it is for may be text.
func scalarMember(n *yaml.Node) *structpb.Value {
	number, err := strconv.ParseFloat(n.Value, 64)
	switch tag := n.ShortTag(); {
	case tag == "!!bool":
		return structpb.NewBoolValue(strings.EqualFold(n.Value, "true"))
	case (tag == "!!int" || tag == "!!float") && err == nil && strconv.FormatFloat(number, 'f', -1, 64) == n.Value:
		return structpb.NewNumberValue(number)
	default:
		return structpb.NewStringValue(n.Value)
	}
}
