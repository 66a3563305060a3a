// Package document reads YAML and JSON, as people save them, into protobuf messages.
//
// It is lenient about spelling and strict about meaning. The descriptor, not
// YAML's guesswork, decides what a value is, so `minVersion: 1.30` stays "1.30"
// and "true" is a boolean. "", null, {} and [] leave any field unset, while false
// and 0 set it. Whatever it cannot place is an error, never skipped.
package document

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// MaxSize is the most bytes that a file may have.
const MaxSize = 16 << 20

// Read reads one document into message. An empty file leaves message as it is.
// The name is for errors, and may be empty.
//
// If r can be read but its content is wrong, the error is an [*Error].
func Read(name string, r io.Reader, message proto.Message) (*Source, error) {
	data, err := load(name, r)
	if err != nil {
		return nil, err
	}
	source := newSource(name)
	return source, readOne(name, data, message, source)
}

// Unmarshal is [Read] for a caller that needs no [Source], which is much of the work.
func Unmarshal(data []byte, message proto.Message) error { return readOne("", data, message, nil) }

func readOne(name string, data []byte, message proto.Message, source *Source) error {
	roots, d, err := open(name, data)
	if err != nil || len(roots) == 0 {
		return err
	}
	d.document(roots[0], message, source)
	if len(roots) > 1 {
		d.fail(roots[1], "", "a second document starts here, but only one is expected")
	}
	return d.err()
}

// Document is one of a file's messages, with the place that it came from.
type Document[M proto.Message] struct {
	Message M
	Source  *Source
}

// ReadAll is [Read] for a file of any number of documents: YAML's, JSON values
// one after another, or the items of a list. It leaves out empty ones.
func ReadAll[M proto.Message](name string, r io.Reader) ([]Document[M], error) {
	data, err := load(name, r)
	if err != nil {
		return nil, err
	}
	roots, d, err := open(name, data)
	if err != nil {
		return nil, err
	}
	var documents []Document[M]
	for _, root := range roots {
		items := []*yaml.Node{root}
		if root.Kind == yaml.SequenceNode {
			items = root.Content
		}
		for _, item := range items {
			if isEmpty(item) {
				continue
			}
			var zero M
			message, _ := zero.ProtoReflect().New().Interface().(M)
			source := newSource(name)
			d.document(item, message, source)
			documents = append(documents, Document[M]{message, source})
		}
	}
	return documents, d.err()
}

func load(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return data, nil
}

func open(name string, data []byte) ([]*yaml.Node, *decoder, error) {
	roots, problem := parse(data)
	if problem != nil {
		problem.File = name
		return nil, nil, &Error{Problems: []Problem{*problem}}
	}
	return roots, newDecoder(name, len(data)), nil
}

// Source remembers where a document's fields were written, so that later checks
// can point at them.
type Source struct {
	File  string
	lines map[string]int    // by pathKey
	items map[string]string // from an item's pathKey by name to its pathKey by index
}

func newSource(file string) *Source {
	return &Source{File: file, lines: map[string]int{}, items: map[string]string{}}
}

// noteLine does nothing on a nil Source.
func (s *Source) noteLine(path string, line int) {
	if s != nil {
		s.lines[pathKey(path)] = line
	}
}

// noteName lets the item of a list go by its name, if it has one. It does nothing on a nil Source.
func (s *Source) noteName(listPath, itemPath string, item protoreflect.Value) {
	if s == nil {
		return
	}
	if name := itemName(item); name != "" {
		s.items[pathKey(listPath+"."+name)] = pathKey(itemPath)
	}
}

// Line returns the line of a field, or of the nearest one around it that was
// written, or 0 for an empty file.
//
// A path looks like `spec.nodePools[0].labels[tier]`. Names may be in snake_case,
// a map's key may follow a dot, and an item that has a name may go by it.
func (s *Source) Line(path string) int {
	line, key := s.lines[""], ""
	for part := range strings.SplitSeq(pathKey(path), ".") {
		key = strings.TrimPrefix(key+"."+part, ".")
		key = cmp.Or(s.items[key], key)
		line = cmp.Or(s.lines[key], line)
	}
	return line
}

// Problem places a message about the field at path.
func (s *Source) Problem(path, message string) Problem {
	return Problem{File: s.File, Line: s.Line(path), Field: path, Message: message}
}

var pathSpellings = strings.NewReplacer("[", ".", "]", "", `"`, "", "_", "")

func pathKey(path string) string { return strings.ToLower(pathSpellings.Replace(path)) }
