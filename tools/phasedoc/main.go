// Phasedoc writes the two transition tables of package cluster into docs/architecture.md.
package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/slipway/slipway/internal/cluster"
)

//go:generate go run .

const page = "../../docs/architecture.md"

func main() {
	if err := rewrite(); err != nil {
		fmt.Fprintln(os.Stderr, "phasedoc:", err)
		os.Exit(1)
	}
}

func rewrite() error {
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	for name, table := range map[string]string{"Phases": markdown(cluster.Phases), "OperationPhases": markdown(cluster.OperationPhases)} {
		marker := "<!-- Generated from cluster." + name + ". -->\n"
		old := regexp.MustCompile(regexp.QuoteMeta(marker) + `(\|.*\n)*`)
		if !old.Match(text) {
			return fmt.Errorf("%s lacks the line %q", page, marker)
		}
		text = old.ReplaceAllLiteral(text, []byte(marker+table))
	}
	return os.WriteFile(page, text, 0o644)
}

func markdown[P ~string](table cluster.Table[P]) string {
	var out strings.Builder
	out.WriteString("| From | To | When |\n|---|---|---|\n")
	for _, row := range table {
		from := fmt.Sprintf("**%s.** %s", row.Phase, row.Meaning)
		for _, exit := range row.Exits {
			fmt.Fprintf(&out, "| %s | %s | %s |\n", from, exit.To, exit.When)
			from = ""
		}
	}
	return out.String()
}
