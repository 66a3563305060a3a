// Package screen writes for people at terminals, and for programs behind pipes.
//
// Whatever passes through it stays text: a description cannot move the cursor,
// change the colours or forge a line.
package screen

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

// Screen is an output stream. It is safe for concurrent use.
type Screen struct {
	w        io.Writer
	terminal *os.File // nil unless w is a terminal that can redraw lines
	color    bool

	mu     sync.Mutex
	status []string // the lines below everything else, rendered
}

// New returns a screen that uses colour only on a terminal, and not under NO_COLOR.
func New(w io.Writer) *Screen {
	s := &Screen{w: w}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		s.terminal, s.color = file, os.Getenv("NO_COLOR") == ""
	}
	return s
}

// Text is text with a style.
type Text struct{ text, style string }

// The styles.
func Plain(text string) Text  { return Text{text, ""} }
func Bold(text string) Text   { return Text{text, "1"} }
func Faint(text string) Text  { return Text{text, "2"} }
func Red(text string) Text    { return Text{text, "31"} }
func Green(text string) Text  { return Text{text, "32"} }
func Yellow(text string) Text { return Text{text, "33"} }

func (t Text) String() string { return t.text }

// Width returns how many columns the text takes on a terminal.
func (t Text) Width() int { return runewidth.StringWidth(escape(t.text)) }

// Pad returns the text with spaces after it, up to a width.
func (t Text) Pad(width int) Text {
	return Text{t.text + strings.Repeat(" ", max(0, width-t.Width())), t.style}
}

// Line writes a line. The format is trusted; the arguments are not.
func (s *Screen) Line(format string, args ...any) { s.Prompt(format+"\n", args...) }

// Prompt is Line without the line's end.
func (s *Screen) Prompt(format string, args ...any) {
	safe := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case int, int32:
			safe[i] = arg
		case Text:
			safe[i] = s.render(arg)
		default:
			safe[i] = escape(fmt.Sprint(arg))
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.redraw(fmt.Sprintf(format, safe...), s.status)
}

// Table writes rows in aligned columns under a header. Empty cells show as "-".
func (s *Screen) Table(header []string, rows [][]Text) {
	titles := make([]Text, len(header))
	for i, title := range header {
		titles[i] = Bold(title)
	}
	rows = append([][]Text{titles}, rows...)
	widths := make([]int, len(header))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], cell.Width())
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			if cell.text == "" {
				cell = Faint("-")
			}
			line.WriteString(s.render(cell) + strings.Repeat(" ", widths[i]-cell.Width()+2))
		}
		s.mu.Lock()
		s.redraw(strings.TrimRight(line.String(), " ")+"\n", s.status)
		s.mu.Unlock()
	}
}

func (s *Screen) render(t Text) string {
	if !s.color || t.style == "" || t.text == "" {
		return escape(t.text)
	}
	return "\x1b[" + t.style + "m" + escape(t.text) + "\x1b[0m"
}

// escape spells out the characters that a terminal would obey rather than show.
func escape(text string) string {
	var out strings.Builder
	for _, r := range text {
		if isActive(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func isActive(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
