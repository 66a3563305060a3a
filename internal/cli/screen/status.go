package screen

import (
	"io"
	"math"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

const (
	eraseLine = "\r\x1b[K"
	lineUp    = "\x1b[A"
	// A line that wraps cannot be erased, and terminals disagree about the width of some characters.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

// Live reports whether Status shows anything.
func (s *Screen) Live() bool { return s.terminal != nil }

// Size returns how many columns and lines a status may have.
func (s *Screen) Size() (columns, lines int) {
	if s.Live() {
		if width, height, err := term.GetSize(int(s.terminal.Fd())); err == nil && width > 0 && height > 1 {
			return width - 1, height - 1
		}
	}
	return math.MaxInt, math.MaxInt
}

// Status keeps some lines below everything else, until it is called with none.
// What does not fit is cut off. Off a terminal it does nothing.
func (s *Screen) Status(lines ...[]Text) {
	if !s.Live() {
		return
	}
	columns, height := s.Size()
	var status []string
	for _, line := range lines[:min(len(lines), height)] {
		status = append(status, s.fit(line, columns))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(status, s.status) {
		s.redraw("", status)
	}
}

// Keep writes lines like those of a status, for good.
func (s *Screen) Keep(lines ...[]Text) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, line := range lines {
		s.redraw(s.fit(line, math.MaxInt)+"\n", s.status)
	}
}

// fit renders as much of a line as there are columns for.
func (s *Screen) fit(line []Text, columns int) string {
	var out strings.Builder
	for _, part := range line {
		text := runewidth.Truncate(escape(part.text), columns, "")
		columns -= runewidth.StringWidth(text)
		out.WriteString(s.render(Text{text, part.style}))
	}
	return out.String()
}

// redraw erases the status, and writes text and a new status in its place.
func (s *Screen) redraw(text string, status []string) {
	if len(s.status) > 0 {
		text = eraseLine + strings.Repeat(lineUp+eraseLine, len(s.status)-1) + text
	}
	if s.status = status; len(status) > 0 {
		text += wrapOff + strings.Join(status, "\n") + wrapOn
	}
	_, _ = io.WriteString(s.w, text) // there is nowhere to report a failure
}
