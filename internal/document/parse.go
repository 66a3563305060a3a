package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// parse turns a file into the syntax trees of its documents.
func parse(data []byte) ([]*yaml.Node, *Problem) {
	if len(data) > MaxSize {
		return nil, &Problem{Message: fmt.Sprintf("larger than %d MiB; split it", MaxSize>>20)}
	}
	text, problem := decodeText(data)
	if problem != nil {
		return nil, problem
	}
	start := bytes.TrimSpace(text)
	if !bytes.HasPrefix(start, []byte("{")) && !bytes.HasPrefix(start, []byte("[")) {
		return parseYAML(text)
	}
	// YAML parsers refuse some JSON, such as escaped emoji, so JSON has its own.
	roots, problem := parseJSON(text)
	if problem == nil {
		return roots, nil
	}
	if roots, notYAML := parseYAML(text); notYAML == nil {
		return roots, nil
	}
	return nil, problem
}

// decodeText returns UTF-8, from UTF-8 or from what a byte order mark announces.
func decodeText(data []byte) ([]byte, *Problem) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err == nil && utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 {
		return text, nil
	}
	problem := &Problem{Message: "not text in UTF-8, or in UTF-16 with a byte order mark; save it as UTF-8"}
	for line := range bytes.Lines(text) {
		problem.Line++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			break
		}
	}
	return nil, problem
}

var yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

func parseYAML(text []byte) ([]*yaml.Node, *Problem) {
	var roots []*yaml.Node
	for stream := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := stream.Decode(&document)
		if errors.Is(err, io.EOF) {
			return roots, nil
		}
		if err != nil {
			parts := yamlError.FindStringSubmatch(err.Error())
			line, _ := strconv.Atoi(parts[1]) // 0 if the parser names none
			return nil, &Problem{Line: line, Message: "not valid YAML: " + parts[2] + syntaxHint(text, line)}
		}
		if root := document.Content[0]; !isNull(root) {
			roots = append(roots, root)
		}
	}
}

// syntaxHint names a common cause of a syntax error. The parser may notice
// it a little late or early.
func syntaxHint(text []byte, errorLine int) string {
	number := 0
	for line := range strings.Lines(string(text)) {
		if number++; number < errorLine-2 || number > errorLine+1 {
			continue
		}
		switch indented := strings.TrimLeft(line, " "); {
		case strings.HasPrefix(indented, "\t"):
			return fmt.Sprintf("; line %d is indented with a tab, where YAML needs spaces", number)
		case strings.HasPrefix(indented, "```"):
			return fmt.Sprintf("; line %d is a Markdown fence, so remove it", number)
		case strings.HasPrefix(indented, "//"):
			return fmt.Sprintf("; line %d is a // comment, but comments start with #", number)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf("; line %d has a no-break space, where YAML needs plain ones", number)
		}
	}
	return ""
}

// jsonParser builds YAML's syntax trees from JSON, with lines and duplicate keys intact.
type jsonParser struct {
	tokens *jsontext.Decoder // several times faster than encoding/json's
	text   []byte
	offset int64 // how far line has counted
	line   int
}

func parseJSON(text []byte) ([]*yaml.Node, *Problem) {
	// The text is valid UTF-8 by now, so the second option only lets half of an escaped pair read as U+FFFD.
	tokens := jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	p := &jsonParser{tokens: tokens, text: text, line: 1}
	var roots []*yaml.Node
	for len(bytes.TrimSpace(text[p.tokens.InputOffset():])) > 0 {
		root, err := p.value(0)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("it ends too early")
		} else if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			err = syntax.Err
			p.countLines(syntax.ByteOffset)
		}
		if err != nil {
			return nil, &Problem{Line: p.line, Message: "not valid JSON: " + err.Error()}
		}
		roots = append(roots, root)
	}
	return roots, nil
}

func (p *jsonParser) value(depth int) (*yaml.Node, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	token, err := p.tokens.ReadToken()
	if err != nil {
		return nil, err
	}
	p.countLines(p.tokens.InputOffset())
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Line: p.line}
	switch token.Kind() {
	case 'n':
		node.Tag = "!!null"
		return node, nil
	case '{':
		node.Kind, node.Tag = yaml.MappingNode, "!!map"
	case '[':
		node.Kind, node.Tag = yaml.SequenceNode, "!!seq"
	default:
		node.Value = token.String()
		return node, nil
	}
	for p.tokens.PeekKind() != '}' && p.tokens.PeekKind() != ']' {
		child, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	_, err = p.tokens.ReadToken() // the closing bracket
	return node, err
}

func (p *jsonParser) countLines(upTo int64) {
	if upTo > p.offset {
		p.line += bytes.Count(p.text[p.offset:upTo], []byte("\n"))
		p.offset = upTo
	}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// isEmpty reports whether n is "", null, {} or [].
func isEmpty(n *yaml.Node) bool { return isNull(n) || (n.Value == "" && len(n.Content) == 0) }
