package document

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	maxDepth    = 64
	maxProblems = 100
	maxItems    = 100_000 // in all the lists of one document

	// Aliases can make a small file mean a huge one, so each visit to a node
	// draws its length and nodeCost from a budget that grows with the file.
	nodeCost      = 8
	baseBudget    = 2 << 20
	budgetPerByte = 10
)

var (
	errTooDeep  = fmt.Errorf("nested more than %d levels deep", maxDepth)
	errTooLarge = errors.New("aliases make it too large")
)

// decoder walks syntax trees and descriptors side by side, and collects problems.
type decoder struct {
	file     string
	source   *Source // of the current document; nil if none is wanted
	problems []Problem
	budget   int
	items    int
	depth    int
	stopped  bool
}

func newDecoder(file string, size int) *decoder {
	return &decoder{file: file, budget: baseBudget + budgetPerByte*size}
}

func (d *decoder) err() error {
	if len(d.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(d.problems, func(a, b Problem) int { return a.Line - b.Line })
	return &Error{Problems: d.problems}
}

func (d *decoder) fail(n *yaml.Node, path, message string) {
	if d.stopped {
		return
	}
	if len(d.problems) == maxProblems {
		path, message, d.stopped = "", "too many problems; the rest was not checked", true
	}
	d.problems = append(d.problems, Problem{File: d.file, Line: n.Line, Field: path, Message: message})
}

func (d *decoder) stop(n *yaml.Node, reason error) {
	d.fail(n, "", reason.Error())
	d.stopped = true
}

func (d *decoder) document(root *yaml.Node, message proto.Message, source *Source) {
	d.source, d.items = source, 0
	source.noteLine("", root.Line)
	if root = d.visit(root, ""); root != nil && !isEmpty(root) {
		d.message(root, "", message.ProtoReflect())
	}
}

// visit returns what n stands for, or nil if that cannot be read.
func (d *decoder) visit(n *yaml.Node, path string) *yaml.Node {
	target := n
	if n.Kind == yaml.AliasNode {
		target = n.Alias
	}
	d.budget -= nodeCost + len(target.Value)
	switch {
	case d.stopped:
	case d.budget < 0:
		d.stop(n, errTooLarge)
	case d.depth > maxDepth:
		d.stop(n, errTooDeep)
	case !strings.HasPrefix(target.ShortTag(), "!!") || target.ShortTag() == "!!binary":
		d.fail(n, path, fmt.Sprintf("the YAML tag %s is not supported; quote text that starts with !", quote(target.Tag)))
	default:
		return target
	}
	return nil
}

func (d *decoder) expect(n *yaml.Node, path string, kind yaml.Kind, want string) bool {
	if n.Kind != kind {
		d.refuseKind(n, path, want)
	}
	return n.Kind == kind
}

func (d *decoder) refuseKind(n *yaml.Node, path, want string) {
	got := quote(n.Value)
	switch n.Kind {
	case yaml.MappingNode:
		got = "a set of keys and values"
	case yaml.SequenceNode:
		got = "a list"
	}
	d.fail(n, path, fmt.Sprintf("must be %s, not %s", want, got))
}

// entry is a key and its value in a mapping.
type entry struct {
	name       string // the key, in the one spelling that identifies it
	key, value *yaml.Node
}

// entries lists a mapping's entries, then those that YAML's << merges into it
// and that it does not override.
func (d *decoder) entries(n *yaml.Node, path string, spelling func(string) string) []entry {
	if !d.expect(n, path, yaml.MappingNode, "a set of keys and values") {
		return nil
	}
	d.depth++
	defer func() { d.depth-- }()

	var merged []entry
	own, lines := make([]entry, 0, len(n.Content)/2), make(map[string]int, len(n.Content)/2)
	for pair := range slices.Chunk(n.Content, 2) {
		key := d.visit(pair[0], path)
		if key == nil || !d.expect(key, path, yaml.ScalarNode, "keyed by text") {
			continue
		}
		if key.ShortTag() == "!!merge" {
			merged = append(merged, d.merge(pair[1], path, spelling)...)
			continue
		}
		name := spelling(key.Value)
		if first, ok := lines[name]; ok {
			d.fail(key, child(path, name), fmt.Sprintf("duplicate key, first given on line %d; keep one", first))
			continue
		}
		lines[name] = key.Line
		own = append(own, entry{name, key, pair[1]})
	}
	for _, e := range merged {
		if _, ok := lines[e.name]; !ok {
			lines[e.name] = e.key.Line
			own = append(own, e)
		}
	}
	return own
}

func (d *decoder) merge(n *yaml.Node, path string, spelling func(string) string) (merged []entry) {
	sources := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		sources = n.Content
	}
	for _, source := range sources {
		if source = d.visit(source, path); source != nil {
			merged = append(merged, d.entries(source, path, spelling)...)
		}
	}
	return merged
}

// message fills m from a mapping, and reports whether any field was set.
func (d *decoder) message(n *yaml.Node, path string, m protoreflect.Message) (set bool) {
	fields := m.Descriptor().Fields()
	entries := d.entries(n, path, func(key string) string {
		if field := fields.ByName(protoreflect.Name(key)); field != nil {
			return field.JSONName()
		}
		return key
	})
	d.depth++
	defer func() { d.depth-- }()

	for _, e := range entries {
		field, fieldPath := fields.ByJSONName(e.name), child(path, e.name)
		switch {
		case d.stopped: // looking for a suggestion is slow
		case field != nil:
			d.source.noteLine(fieldPath, e.key.Line)
			set = d.field(e.value, fieldPath, m, field) || set
		case path == "" && e.name == "$schema": // how a JSON file names its schema to an editor
		case path == "" && e.name == "@type" && e.value.Value == "type.googleapis.com/"+string(m.Descriptor().FullName()): // as in an operation's response
		default:
			d.fail(e.key, fieldPath, "unknown field; "+suggestField(e.name, m.Descriptor()))
		}
	}
	return set
}

func (d *decoder) field(n *yaml.Node, path string, m protoreflect.Message, field protoreflect.FieldDescriptor) bool {
	if n = d.visit(n, path); n == nil || isEmpty(n) {
		return false
	}
	var set bool
	value := m.NewField(field)
	switch {
	case field.IsMap():
		set = d.mapEntries(n, path, field, value.Map())
	case field.IsList():
		set = d.listItems(n, path, field, value.List())
	default:
		value, set = d.value(n, path, field, value)
	}
	if !set {
		return false
	}
	if oneof := field.ContainingOneof(); oneof != nil {
		if other := m.WhichOneof(oneof); other != nil && other != field {
			d.fail(n, path, fmt.Sprintf("cannot be set together with %s; keep one", other.JSONName()))
		}
	}
	m.Set(field, value)
	return true
}

// mapEntries leaves out null values but keeps "", which is a valid label.
func (d *decoder) mapEntries(n *yaml.Node, path string, field protoreflect.FieldDescriptor, into protoreflect.Map) bool {
	for _, e := range d.entries(n, path, func(key string) string { return key }) {
		entryPath := path + "[" + printable(e.name) + "]"
		d.source.noteLine(entryPath, e.key.Line)
		key, err := ParseScalar(field.MapKey(), e.name)
		if err != nil {
			d.fail(e.key, entryPath, err.Error())
		} else if item := d.visit(e.value, entryPath); item != nil && !isNull(item) {
			value, _ := d.value(item, entryPath, field.MapValue(), into.NewValue())
			into.Set(key.MapKey(), value)
		}
	}
	return into.Len() > 0
}

// listItems leaves out null items but keeps other empty ones for validation to
// refuse: an allowed range that came out blank must not silently disappear.
func (d *decoder) listItems(n *yaml.Node, path string, field protoreflect.FieldDescriptor, into protoreflect.List) bool {
	if !d.expect(n, path, yaml.SequenceNode, "a list") || !d.count(n, path) {
		return false
	}
	for _, written := range n.Content {
		itemPath := path + "[" + strconv.Itoa(into.Len()) + "]"
		item := d.visit(written, itemPath)
		if item == nil || isNull(item) {
			continue
		}
		d.source.noteLine(itemPath, written.Line)
		value, _ := d.value(item, itemPath, field, into.NewElement())
		into.Append(value)
		d.source.noteName(path, itemPath, value)
	}
	// A bare dash, as from an empty variable in a template, must not read as no restriction.
	if into.Len() == 0 && field.FullName() == "slipway.v1.AuthorizedNetworks.ranges" {
		into.Append(into.NewElement())
	}
	return into.Len() > 0
}

// count adds a list's items to the document's, and reports whether there is room for them.
func (d *decoder) count(list *yaml.Node, path string) bool {
	if d.items += len(list.Content); d.items > maxItems {
		d.fail(list, path, fmt.Sprintf("with this one, the lists have more than %d items in all, counting what aliases repeat; shorten it", maxItems))
		d.stopped = true
	}
	return d.items <= maxItems
}

// value reads a single value of field's type. A message is read into blank.
func (d *decoder) value(n *yaml.Node, path string, field protoreflect.FieldDescriptor, blank protoreflect.Value) (protoreflect.Value, bool) {
	if isEmpty(n) {
		return blank, false
	}
	if m := field.Message(); m != nil && m.FullName() == "google.protobuf.Struct" {
		object := d.object(n, path)
		return protoreflect.ValueOfMessage(object.ProtoReflect()), len(object.GetFields()) > 0
	}
	if m := field.Message(); m != nil && m.FullName() == "google.protobuf.FieldMask" && n.Kind == yaml.SequenceNode {
		paths := m.Fields().ByName("paths")
		return blank, d.listItems(n, path, paths, blank.Message().Mutable(paths).List())
	}
	if !isScalar(field) {
		return blank, d.message(n, path, blank.Message())
	}
	if n.Kind != yaml.ScalarNode {
		d.refuseKind(n, path, scalarForm(field))
		return blank, false
	}
	value, err := ParseScalar(field, n.Value)
	if err != nil {
		d.fail(n, path, err.Error())
		return blank, false
	}
	return value, field.Enum() == nil || !isUnspecified(field.Enum().Values().ByNumber(value.Enum()))
}

// itemName returns the name field of a list's item, if it has one.
func itemName(item protoreflect.Value) string {
	if m, ok := item.Interface().(protoreflect.Message); ok {
		if field := m.Descriptor().Fields().ByName("name"); field != nil {
			return m.Get(field).String()
		}
	}
	return ""
}

func child(path, name string) string {
	if path == "" {
		return printable(name)
	}
	return path + "." + printable(name)
}
