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
)

// MaxSize is the most bytes that a file may have.
const MaxSize = 16 << 20

// Read reads one document into message. An empty file leaves message as it is.
// The name is for errors, and may be empty.
//
// If r can be read but its content is wrong, the error is an [*Error].
func Read(name string, r io.Reader, message proto.Message) (*Source, error) {
	roots, d, err := open(name, r)
	if err != nil {
		return nil, err
	}
	if len(roots) == 0 {
		return &Source{File: name}, nil
	}
	source := d.document(roots[0], message)
	if len(roots) > 1 {
		d.fail(roots[1], "", "a second document starts here, but only one is expected")
	}
	return source, d.err()
}

// Document is one of a file's messages, with the place that it came from.
type Document[M proto.Message] struct {
	Message M
	Source  *Source
}

// ReadAll is [Read] for a file of any number of documents: YAML's, JSON values
// one after another, or the items of a list. It leaves out empty ones.
func ReadAll[M proto.Message](name string, r io.Reader) ([]Document[M], error) {
	roots, d, err := open(name, r)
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
			documents = append(documents, Document[M]{message, d.document(item, message)})
		}
	}
	return documents, d.err()
}

func open(name string, r io.Reader) ([]*yaml.Node, *decoder, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, nil, fmt.Errorf("read %s: %w", name, err)
	}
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
