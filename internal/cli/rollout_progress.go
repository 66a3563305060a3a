package cli

import (
	"fmt"
	"slices"
	"strings"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
)

// barWidth leaves room for a wave's name and counts in 80 columns.
const barWidth = 24

// doneCount is how many targets need nothing more.
func doneCount(c *slipwayv1.TargetCounts) int32 {
	return c.GetSucceeded() + c.GetUnchanged() + c.GetSkipped()
}

// progressText reads "5/20 done (2 unchanged), 1 failed, 3 running".
func progressText(c *slipwayv1.TargetCounts) string {
	var among, others counter
	among.addMany("unchanged", int(c.GetUnchanged()))
	among.addMany("skipped", int(c.GetSkipped()))
	others.addMany("failed", int(c.GetFailed())) // first, as a narrow terminal cuts off the end
	others.addMany("soaking", int(c.GetSoaking()))
	others.addMany("running", int(c.GetRunning()))
	text := fmt.Sprintf("%d/%d done", doneCount(c), c.GetTotal())
	if len(among.labels) > 0 {
		text += " (" + among.String() + ")"
	}
	return strings.TrimSuffix(text+", "+others.String(), ", ")
}

// waveBars returns a line for each wave, with its name, a bar and its counts.
func waveBars(r *slipwayv1.Rollout) [][]screen.Text {
	width := waveNameWidth(r)
	lines := make([][]screen.Text, len(r.GetWaves()))
	for i, wave := range r.GetWaves() {
		counts := "  " + progressText(wave.GetCounts())
		if gate := wave.GetGateState(); gate == slipwayv1.Wave_CLOSED || gate == slipwayv1.Wave_REACHED {
			counts += ", behind a gate"
		}
		name := screen.Bold(wave.GetName()).Pad(width + 2)
		lines[i] = slices.Concat([]screen.Text{name}, bar(wave.GetCounts()), []screen.Text{screen.Plain(counts)})
	}
	return lines
}

func waveNameWidth(r *slipwayv1.Rollout) (width int) {
	for _, wave := range r.GetWaves() {
		width = max(width, screen.Plain(wave.GetName()).Width())
	}
	return width
}

// bar draws counts. Each state has a character of its own, so that it reads without colour too.
func bar(c *slipwayv1.TargetCounts) []screen.Text {
	parts := []struct {
		count int32
		cell  string
		style func(string) screen.Text
	}{
		{doneCount(c), "█", screen.Green},
		{c.GetFailed(), "x", screen.Red},
		{c.GetSoaking(), "▓", screen.Yellow},
		{c.GetRunning(), "▒", screen.Yellow},
		{c.GetPending(), "░", screen.Faint},
	}
	// Any state that has a target gets a cell, so that one failure among thousands shows. The rest is shared out.
	spare, total := barWidth, 0
	for _, part := range parts {
		spare, total = spare-min(1, int(part.count)), total+int(part.count)
	}
	if total == 0 {
		return []screen.Text{screen.Plain(strings.Repeat(" ", barWidth))}
	}
	var cells []screen.Text
	counted, drawn := 0, 0
	for _, part := range parts {
		counted += int(part.count)
		share := counted*spare/total - drawn
		drawn += share
		cells = append(cells, part.style(strings.Repeat(part.cell, min(1, int(part.count))+share)))
	}
	return cells
}

// barsAround returns at most height of a rollout's bars, the current wave's among them.
func barsAround(r *slipwayv1.Rollout, height int) [][]screen.Text {
	bars := waveBars(r)
	if height = max(height, 1); len(bars) <= height {
		return bars
	}
	current := slices.IndexFunc(r.GetWaves(), func(wave *slipwayv1.Wave) bool { return wave.GetName() == r.GetCurrentWave() })
	first := min(max(0, current-height/2), len(bars)-height)
	return bars[first : first+height]
}
