package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/cli/screen"
)

// maxMarkdown leaves room for a heading and the last lines in a comment on GitHub, which takes 65,536 characters.
const maxMarkdown = 60_000

// printMarkdown writes plans for a pull request's comment, the worst first. Whatever comes from
// a file or from the server is in a code block, where it cannot make a link or mention anyone.
func (a *app) printMarkdown(changes []*change, c consent) {
	total := summarize(changes)
	a.data.Line("### Slipway plan: %s\n", total.tally)
	switch {
	case total.failure != 0:
		a.data.Line("**Nothing can be applied** until every plan is possible.")
	case total.impact == 0:
		a.data.Line("No changes.")
	default:
		a.data.Line("Impact: **%s**, which %s.", total.impact, disruption(total.impact, total.evicts))
	}

	changes = slices.DeleteFunc(slices.Clone(changes), func(ch *change) bool {
		return ch.err == nil && ch.send == nil && len(ch.plan.GetWarnings()) == 0
	})
	slices.SortStableFunc(changes, func(x, y *change) int { return cmp.Compare(urgency(y), urgency(x)) })
	room := maxMarkdown
	for i, ch := range changes {
		text := a.capture(func(a *app) { a.showOutcome(ch, c) })
		if room -= a.printBlock(text, room); room < 0 {
			a.data.Line("\n**The plan is cut short here,** with %d of %d clusters shown whole. The job's log has all of it.", i, len(changes))
			return
		}
	}
}

// printMarkdownError writes why nothing could be planned.
func (a *app) printMarkdownError(err error) {
	a.data.Line("### Slipway plan: not possible")
	if a.printBlock(a.capture(func(a *app) { a.report("", nil, err) }), maxMarkdown) > maxMarkdown {
		a.data.Line("\n**The list is cut short here.** The job's log has all of it.")
	}
}

// urgency ranks what a reviewer must not miss: a refusal, then broken workloads, then the impact.
func urgency(ch *change) int {
	switch {
	case ch.err != nil:
		return 100
	case ch.send == nil:
		return -1
	case (consent{}).checkFindings(ch) != nil:
		return 50
	case ch.plan.GetEvictsPods():
		return 10 + int(ch.plan.GetImpact())
	default:
		return 0
	}
}

// capture returns what show would print for people, laid out as a diff.
func (a *app) capture(show func(*app)) string {
	var text strings.Builder
	out := screen.New(&text)
	show(&app{connection: a.connection, talk: out, errs: out, diff: true})
	return strings.TrimRight(text.String(), "\n")
}

// printBlock writes as many of text's lines as there is room for as a code block, and returns the room that all would take.
func (a *app) printBlock(text string, room int) int {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	frame := len(fmt.Sprintf("\n%sdiff\n%[1]s\n", fence))
	a.data.Line("\n%sdiff", fence)
	room -= frame
	for line := range strings.Lines(text) {
		if room -= len(line); room < 0 {
			break
		}
		a.data.Line("%s", strings.TrimSuffix(line, "\n"))
	}
	a.data.Line("%s", fence)
	return frame + len(text)
}
