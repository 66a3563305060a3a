package document

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Problem is one thing wrong with a document.
type Problem struct {
	File    string
	Line    int    // from 1; 0 if unknown
	Field   string // a path such as spec.nodePools[0].name; empty for the whole document
	Message string
}

// String returns "file:line: field: message", without the parts that are unknown.
func (p Problem) String() string {
	var parts []string
	switch {
	case p.File != "" && p.Line > 0:
		parts = append(parts, fmt.Sprintf("%s:%d", p.File, p.Line))
	case p.File != "":
		parts = append(parts, p.File)
	case p.Line > 0:
		parts = append(parts, fmt.Sprintf("line %d", p.Line))
	}
	if p.Field != "" {
		parts = append(parts, p.Field)
	}
	return strings.Join(append(parts, p.Message), ": ")
}

// Error is everything that is wrong with a file, in the order written.
type Error struct {
	Problems []Problem
}

// Error returns one line for each problem.
func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// longestEcho bounds how much of the user's text a message repeats.
const longestEcho = 64

func clip(text string) string {
	if len(text) <= longestEcho {
		return text
	}
	return strings.ToValidUTF8(text[:longestEcho], "") + "…"
}

func quote(text string) string { return strconv.Quote(clip(text)) }

// printable returns a key as it goes into a path: quoted, if it could disturb a terminal.
func printable(key string) string {
	escaped := func(r rune) bool { return r == '"' || r == '\\' || !strconv.IsPrint(r) }
	if key == "" || len(key) > longestEcho || !utf8.ValidString(key) || strings.ContainsFunc(key, escaped) {
		return quote(key)
	}
	return key
}

// Suggest advises someone who wrote a name that is not among the valid ones:
// it offers the nearest, or all of them if none is near.
func Suggest(name string, valid []string) string {
	if len(valid) == 0 {
		return "none is expected here"
	}
	if best, ok := nearest(name, valid); ok {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "use one of " + strings.Join(valid, ", ")
}

func nearest(name string, valid []string) (best string, ok bool) {
	name = fold(clip(name))
	limit := max(1, (utf8.RuneCountInString(name)+1)/3)
	for _, candidate := range valid {
		if distance := levenshtein.ComputeDistance(name, fold(candidate)); distance <= limit {
			best, ok, limit = candidate, true, distance-1
		}
	}
	return best, ok
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold removes the differences between camelCase, snake_case and their kin.
func fold(name string) string { return strings.ToLower(separators.Replace(name)) }

// suggestField is [Suggest] for a field. It also looks further down, because a
// right name at the wrong indentation is the commonest slip in YAML.
func suggestField(name string, message protoreflect.MessageDescriptor) string {
	fields := message.Fields()
	valid := make([]string, fields.Len())
	for i := range valid {
		valid[i] = fields.Get(i).JSONName()
	}
	if path, ok := findField(fold(name), message); ok {
		return fmt.Sprintf("did you mean %q?", path)
	}
	return Suggest(name, valid)
}

// findField returns the shortest path from message to a field of that folded name.
func findField(name string, message protoreflect.MessageDescriptor) (string, bool) {
	type place struct {
		prefix  string
		message protoreflect.MessageDescriptor
	}
	seen := map[protoreflect.FullName]bool{}
	for queue := []place{{"", message}}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		for i := range at.message.Fields().Len() {
			field := at.message.Fields().Get(i)
			if fold(field.JSONName()) == name {
				return at.prefix + field.JSONName(), true
			}
			if !isScalar(field) && field.Cardinality() != protoreflect.Repeated && !seen[field.FullName()] {
				seen[field.FullName()] = true
				queue = append(queue, place{at.prefix + field.JSONName() + ".", field.Message()})
			}
		}
	}
	return "", false
}
