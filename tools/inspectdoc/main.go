// Inspectdoc writes the table of package inspect's rules into docs/inspection.md.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/slipway/slipway/internal/inspect"
)

//go:generate go run .

const (
	page   = "../../docs/inspection.md"
	marker = "<!-- Generated from inspect.Rules. -->\n"
)

func main() {
	if err := writeTable(); err != nil {
		fmt.Fprintln(os.Stderr, "inspectdoc:", err)
		os.Exit(1)
	}
}

func writeTable() error {
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	above, below, found := strings.Cut(string(text), marker)
	if !found {
		return fmt.Errorf("%s lacks the line %q", page, marker)
	}
	for strings.HasPrefix(below, "|") {
		_, below, _ = strings.Cut(below, "\n")
	}
	return os.WriteFile(page, []byte(above+marker+table()+below), 0o644)
}

func table() string {
	var out strings.Builder
	out.WriteString("| Rule | Severity | When | What it finds | How sure |\n|---|---|---|---|---|\n")
	for _, r := range inspect.Rules {
		fmt.Fprintf(&out, "| `%s` | `%s` | %s | %s | %s |\n", r.Name, r.Severity, r.When, r.Finds, r.Sureness)
	}
	return out.String()
}
