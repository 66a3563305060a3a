package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
)

// maxMarkdown leaves room for a heading and the last lines in a comment on GitHub, which takes 65,536 characters.
const maxMarkdown = 60_000

// printMarkdown writes plans, or why there are none, for a pull request's comment. Whatever comes from
// a file or from the server is in a code block, where it cannot make a link or mention anyone.
func (a *app) printMarkdown(changes []*change, failure error, c consent) {
	if failure != nil {
		a.data.Line("### Slipway plan: not possible")
		if a.printBlock(a.capture(func(a *app) { a.report("", nil, failure) }), maxMarkdown) > maxMarkdown {
			a.data.Line("\n**The list is cut short here.** The job's log has all of it.")
		}
		return
	}
	a.printMarkdownTotals(changes, c)
	changes = slices.DeleteFunc(slices.Clone(changes), func(ch *change) bool {
		return ch.err == nil && ch.send == nil && len(ch.plan.GetWarnings()) == 0
	})
	slices.SortStableFunc(changes, func(x, y *change) int {
		return cmp.Or(cmp.Compare(firstAlert(x), firstAlert(y)), cmp.Compare(y.plan.GetImpact(), x.plan.GetImpact()))
	})
	room := maxMarkdown
	for i, ch := range changes {
		text := a.capture(func(a *app) { a.showOutcome(ch, c) })
		if room -= a.printBlock(text, room); room < 0 {
			a.data.Line("\n**The plan is cut short here,** with %d of %d clusters shown whole. The job's log has all of it.", i, len(changes))
			return
		}
	}
}

func (a *app) printMarkdownTotals(changes []*change, c consent) {
	total := summarize(changes)
	a.data.Line("### Slipway plan: %s\n", total.tally)
	switch {
	case total.impact != 0:
		a.data.Line("Impact: **%s**, which %s.", total.impact, disruption(total.impact, total.evicts))
	case total.failure == 0:
		a.data.Line("No changes.")
	}
	if allowed := c.maxImpact.Plan_Impact; allowed != 0 {
		a.data.Line("\nIt is planned with consent up to **%s**.", allowed)
	}
	for _, alert := range alerts {
		if n := len(slices.DeleteFunc(slices.Clone(changes), func(ch *change) bool { return !alert.applies(ch) })); n > 0 {
			a.data.Line("\n**%d of %d:** %s", n, len(changes), alert.text)
		}
	}
}

// An alert is something that a reviewer must not miss, and that the impact does not say.
type alert struct {
	text    string
	applies func(*change) bool
}

// alerts has the gravest first.
var alerts = []alert{
	{"not possible, so nothing can be applied.", func(ch *change) bool { return ch.err != nil }},
	{"to break workloads, or not inspected. Applying takes `--accept-findings`.", func(ch *change) bool { return consent{}.checkFindings(ch) != nil }},
	{"to be deleted when a `ttl` runs out.", func(ch *change) bool {
		return changesRecord(ch, "expireTime", func(f *slipwayv1.FieldChange) bool { return f.GetNewValue() != "" })
	}},
	{"to lose protection from deletion.", func(ch *change) bool {
		return changesRecord(ch, "deletionProtection", func(f *slipwayv1.FieldChange) bool { return f.GetOldValue() == "true" })
	}},
	{"to be held for approval.", func(ch *change) bool { return len(ch.plan.GetApprovals()) > 0 }},
}

func firstAlert(ch *change) int {
	if i := slices.IndexFunc(alerts, func(a alert) bool { return a.applies(ch) }); i >= 0 {
		return i
	}
	return len(alerts)
}

func changesRecord(ch *change, field string, matches func(*slipwayv1.FieldChange) bool) bool {
	return slices.ContainsFunc(ch.plan.GetRecordChanges(), func(f *slipwayv1.FieldChange) bool { return f.GetField() == field && matches(f) })
}

// capture returns what show would print for people, laid out as a diff.
func (a *app) capture(show func(*app)) string {
	var text strings.Builder
	out, redirected := screen.New(&text), *a
	redirected.talk, redirected.errs, redirected.diff = out, out, true
	show(&redirected)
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
