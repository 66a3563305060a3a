package cli

import (
	"fmt"
	"strings"
	"testing"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
)

func joined(line []screen.Text) string {
	var text strings.Builder
	for _, part := range line {
		text.WriteString(part.String())
	}
	return text.String()
}

func TestABarKeepsItsWidthAndHidesNoState(t *testing.T) {
	for want, counts := range map[string]*slipwayv1.TargetCounts{
		"                        ": {},
		"░░░░░░░░░░░░░░░░░░░░░░░░": {Pending: 1},
		"████████████████████████": {Succeeded: 5, Unchanged: 1, Skipped: 1},
		"██████▓▓▓▓▓▓▒▒▒▒▒▒░░░░░░": {Succeeded: 2, Soaking: 2, Running: 2, Pending: 2},
		"█████████████████████x░░": {Succeeded: 9998, Failed: 1, Pending: 1},
	} {
		if got := joined(bar(counts)); got != want {
			t.Errorf("%v: got %s, want %s", counts, got, want)
		}
	}
}

func TestASmallTerminalShowsTheCurrentWave(t *testing.T) {
	r := &slipwayv1.Rollout{}
	for i := range 9 {
		r.Waves = append(r.Waves, &slipwayv1.Wave{Name: fmt.Sprint(i)})
	}
	for current, want := range map[string]string{"0": "012", "4": "345", "8": "678", "": "012"} {
		r.CurrentWave = current
		var got strings.Builder
		for _, line := range barsAround(r, 3) {
			got.WriteString(joined(line)[:1])
		}
		if got.String() != want {
			t.Errorf("in wave %q: got %s, want %s", current, &got, want)
		}
	}
}
