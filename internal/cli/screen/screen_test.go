package screen

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const hostile = "a\x1b[2J\r\n\u009b\u202eb é"

func TestTextStaysText(t *testing.T) {
	var out strings.Builder
	s := New(&out)
	s.Line("%s %s", hostile, Red("100%"))
	s.Table([]string{"A", "B"}, [][]Text{{Plain("\t"), Plain("")}, {Plain("éé"), Bold("x")}, {Plain("日本"), Plain("y")}, {Plain("e\u0301"), Plain("z")}})
	s.Status([]Text{Plain("not on a pipe")})
	want := `a\x1b[2J\r\n\u009b\u202eb é 100%
A     B
\t    -
éé    x
日本  y
` + "e\u0301     z\n"
	if out.String() != want {
		t.Errorf("got:\n%s", out.String())
	}
}

func TestAStatusStaysBelowAndIsErasedWhole(t *testing.T) {
	var out strings.Builder
	s := &Screen{w: &out, terminal: os.Stdin}
	for range 2 { // the second time, there is nothing to redraw
		s.Status([]Text{Plain("a"), Red("\n")}, []Text{Plain("b")})
	}
	s.Line("above")
	s.Status()
	status, erase := wrapOff+`a\n`+"\nb"+wrapOn, eraseLine+lineUp+eraseLine
	if want := status + erase + "above\n" + status + erase; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
	if got := s.fit([]Text{Plain("éé"), Plain("\t!")}, 4); got != `éé\t` {
		t.Errorf("got %q in four columns", got)
	}
	if got := s.fit([]Text{Plain("日本語")}, 5); got != "日本" {
		t.Errorf("got %q in five columns", got)
	}
}

func TestDataReadsBackTheSame(t *testing.T) {
	texts := []string{hostile, "\x7f\ufeff", "no", "Y", "null", "1.30", "03:00", "1e3", "", " a", "a: b", "a #b", "🚀", "two words"}
	value, _ := json.Marshal(texts)
	var asJSON, asYAML strings.Builder
	if New(&asJSON).JSON(value) != nil || New(&asYAML).YAML(value) != nil {
		t.Fatal("not written")
	}
	for _, out := range []string{asJSON.String(), asYAML.String()} {
		if strings.ContainsAny(out, "\x1b\r\u009b\u202e") {
			t.Errorf("a terminal would obey %q", out)
		}
		var back []any
		if err := yaml.Unmarshal([]byte(out), &back); err != nil {
			t.Fatal(err)
		}
		for i, want := range texts {
			if back[i] != want {
				t.Errorf("%q came back as %#v", want, back[i])
			}
		}
	}
	for _, line := range []string{`- "no"`, `- "03:00"`, "- two words"} {
		if !strings.Contains(asYAML.String(), line+"\n") {
			t.Errorf("no %s in\n%s", line, asYAML.String())
		}
	}
}
