package screen

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// JSON writes a JSON value, indented.
func (s *Screen) JSON(value []byte) error {
	var out bytes.Buffer
	if err := json.Indent(&out, escapeQuoted(value), "", "  "); err != nil {
		return err
	}
	_, err := fmt.Fprintln(s.w, out.String())
	return err
}

// JSONLine writes a JSON value on one line.
func (s *Screen) JSONLine(value []byte) error {
	var out bytes.Buffer
	if err := json.Compact(&out, escapeQuoted(value)); err != nil {
		return err
	}
	_, err := fmt.Fprintln(s.w, out.String())
	return err
}

// formula matches where a spreadsheet could start a cell with a formula. That is also after
// a semicolon, which parts the cells where the comma is the decimal sign.
var formula = regexp.MustCompile(`(^|;)([\s"]*[=+\-@＝＋－＠])`)

// CSV writes records. An apostrophe keeps text that looks like a formula from being run as one.
func (s *Screen) CSV(records [][]string) error {
	safe := make([][]string, len(records))
	for i, record := range records {
		for _, cell := range record {
			safe[i] = append(safe[i], formula.ReplaceAllString(escape(cell), "$1'$2"))
		}
	}
	return csv.NewWriter(s.w).WriteAll(safe)
}

// YAML writes JSON values as YAML documents, with their keys in the order given.
func (s *Screen) YAML(values ...[]byte) error {
	if len(values) == 0 {
		return nil
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, value := range values {
		var document yaml.Node
		if err := yaml.Unmarshal(escapeQuoted(value), &document); err != nil {
			return err
		}
		restyle(&document)
		if err := encoder.Encode(&document); err != nil {
			return err
		}
	}
	if err := encoder.Close(); err != nil {
		return err
	}
	_, err := s.w.Write(escapeQuoted(out.Bytes()))
	return err
}

// escapeQuoted escapes what JSON and YAML may leave raw but a terminal would obey
// or a YAML parser refuse. Such characters occur only between double quotes.
func escapeQuoted(value []byte) []byte {
	var out bytes.Buffer
	for _, r := range string(value) {
		if r >= 0x7f && (isActive(r) || r == 0xfeff || r == 0xfffe || r == 0xffff) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.Bytes()
}

var (
	plainText = regexp.MustCompile(`^[A-Za-z][\w./@=;,-]*( [\w./@=;,-]+)*$`)
	// YAML 1.1, which many tools still read, takes these for booleans or null.
	keyword = regexp.MustCompile(`^(y|n|yes|no|on|off|true|false|null)$`)
)

// restyle turns JSON's braces into blocks, and drops the quotes that no reader needs.
func restyle(n *yaml.Node) {
	if n.Kind != yaml.ScalarNode || (plainText.MatchString(n.Value) && !keyword.MatchString(strings.ToLower(n.Value))) {
		n.Style = 0
	}
	for _, child := range n.Content {
		restyle(child)
	}
}
