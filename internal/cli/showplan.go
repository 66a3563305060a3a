package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
)

// disruption completes the sentence "This plan…".
func disruption(impact slipwayv1.Plan_Impact, evictsPods bool) string {
	switch {
	case impact == slipwayv1.Plan_REPLACE_CLUSTER:
		return "replaces the cluster, losing everything in it"
	case impact == slipwayv1.Plan_DELETE_NODE_POOL:
		return "deletes a node pool, evicting its pods"
	case impact == slipwayv1.Plan_RECREATE_NODES:
		return "recreates nodes, restarting their pods"
	case evictsPods:
		return "evicts pods"
	default:
		return "disturbs no workload"
	}
}

// evictionMark returns what follows a step, wherever one is shown.
func evictionMark(step *slipwayv1.Step) screen.Text {
	if !step.GetEvictsPods() {
		return screen.Text{}
	}
	return screen.Yellow(" (evicts pods)")
}

// A summary is what some plans come to.
type summary struct {
	failure exitCode // 0 if every plan is possible
	tally   counter
	impact  slipwayv1.Plan_Impact // 0 if nothing is to be sent
	evicts  bool
}

func summarize(changes []*change) (s summary) {
	for _, ch := range changes {
		switch {
		case ch.err != nil:
			s.failure = worse(s.failure, exitCodeOf(ch.err))
			s.tally.add("not possible")
		case ch.send == nil:
			s.tally.add("unchanged")
		default:
			s.tally.add("to " + ch.verb)
			s.impact = max(s.impact, ch.plan.GetImpact(), slipwayv1.Plan_IN_PLACE)
			s.evicts = s.evicts || ch.plan.GetEvictsPods()
		}
	}
	return s
}

// showPlans prints each plan or why there is none, and fails if any is missing.
func (a *app) showPlans(ctx context.Context, changes []*change, c consent) error {
	if ctx.Err() != nil {
		return exitInterrupted
	}
	for _, ch := range changes {
		a.showOutcome(ch, c)
	}
	switch total := summarize(changes); {
	case total.failure != 0:
		if len(changes) > 1 {
			a.talk.Line("%s %s. Nothing was changed.", screen.Bold("Plan:"), total.tally)
		}
		return total.failure
	case total.impact == 0:
		a.talk.Line("%s", screen.Green("No changes."))
	default:
		a.talk.Line("%s %s. Impact: %s, which %s.", screen.Bold("Plan:"), total.tally, impactText(total.impact), disruption(total.impact, total.evicts))
	}
	return nil
}

// showOutcome prints what came of planning. A saved plan that has changed has both a plan and an error.
func (a *app) showOutcome(ch *change, c consent) {
	if ch.plan != nil {
		a.showPlan(ch, c)
	}
	if ch.err != nil {
		a.report(shortName(ch.name), ch.source, ch.err)
	}
}

func (a *app) showPlan(ch *change, c consent) {
	name := screen.Bold(shortName(ch.name))
	switch {
	case ch.send == nil && ch.operation != nil:
		a.talk.Line("%s %s needs nothing beyond %s, which is under way", screen.Faint("="), name, ch.operation.GetName())
	case ch.send == nil:
		a.talk.Line("%s %s is as declared", screen.Faint("="), name)
	case ch.verb == "create":
		a.talk.Line("%s create %s", screen.Green("+"), name)
	case ch.plan.GetImpact() == slipwayv1.Plan_REPLACE_CLUSTER:
		a.talk.Line("%s replace %s", screen.Red("!"), name)
	default:
		a.talk.Line("%s %s %s", screen.Yellow("~"), ch.verb, name)
	}
	a.showSteps(ch.plan)
	if c.couldMigrate(ch.plan) {
		a.talk.Line("  %s %s", screen.Yellow("Instead:"), migrationAdvice)
	}
	if ch.send != nil {
		a.talk.Line("")
	}
}

// showSteps prints a plan's steps, and then what else it changes, warns of and breaks.
func (a *app) showSteps(plan *slipwayv1.Plan) {
	a.showChanges(plan)
	a.showWarnings(plan.GetWarnings())
	a.showFindings(plan)
}

// showChanges is showSteps without the warnings and the findings.
func (a *app) showChanges(plan *slipwayv1.Plan) {
	for i, step := range plan.GetSteps() {
		a.talk.Line("  %d. %s  [%s]%s", i+1, step.GetDescription(), impactText(max(step.GetImpact(), slipwayv1.Plan_IN_PLACE)), evictionMark(step))
		a.showFields(step.GetFields())
	}
	a.showRecordChanges(plan)
}

// showRecordChanges prints what a plan changes with no step of its own.
func (a *app) showRecordChanges(plan *slipwayv1.Plan) {
	if fields := plan.GetRecordChanges(); len(fields) > 0 {
		a.talk.Line("  In Slipway's record:")
		a.showFields(fields)
	}
	for _, step := range plan.GetRepairs() {
		a.talk.Line("  Then, to repair drift: %s  [%s]%s", step.GetDescription(), impactText(step.GetImpact()), evictionMark(step))
		a.showFields(step.GetFields())
	}
}

// longValue is the length from which a list of words gets a line for each.
const longValue = 100

func (a *app) showFields(fields []*slipwayv1.FieldChange) {
	for _, f := range fields {
		switch before, after := f.GetOldValue(), f.GetNewValue(); {
		case before == "" && len(after) > longValue && strings.HasPrefix(after, "[") && !strings.Contains(after, "{"):
			a.talk.Line("%s %s:", a.sign(screen.Green, "+"), f.GetField())
			for item := range strings.SplitSeq(strings.Trim(after, "[]"), ", ") {
				a.talk.Line("           %s", screen.Green(item))
			}
		case before == "":
			a.talk.Line("%s %s: %s", a.sign(screen.Green, "+"), f.GetField(), screen.Green(cmp.Or(after, `""`)))
		case after == "":
			a.talk.Line("%s %s: %s", a.sign(screen.Red, "-"), f.GetField(), screen.Red(before))
		default:
			a.talk.Line("%s %s: %s -> %s", a.sign(screen.Yellow, "~"), f.GetField(), screen.Red(before), screen.Green(after))
		}
	}
}

// sign returns the margin of a changed field. A diff marks a changed line with "!".
func (a *app) sign(style func(string) screen.Text, sign string) screen.Text {
	const indent = "       "
	if a.diff {
		return style(strings.Replace(sign, "~", "!", 1) + indent)
	}
	return style(indent + sign)
}

func (a *app) showWarnings(warnings []*slipwayv1.Warning) {
	for _, w := range warnings {
		a.talk.Line("  %s %s", screen.Yellow("Warning:"), warningText(w))
	}
}

func warningText(w *slipwayv1.Warning) string {
	return strings.TrimPrefix(w.GetField()+": "+w.GetMessage(), ": ")
}

func impactText(impact slipwayv1.Plan_Impact) screen.Text {
	switch impact {
	case slipwayv1.Plan_IN_PLACE:
		return screen.Faint(impact.String())
	case slipwayv1.Plan_RECREATE_NODES:
		return screen.Yellow(impact.String())
	default:
		return screen.Red(impact.String())
	}
}

// worse returns the exit code for both: a refusal only if nothing else went wrong.
func worse(a, b exitCode) exitCode {
	if a == 0 || a == b {
		return b
	}
	return exitFailed
}

// counter counts labels, and prints them in the order first seen: "2 to create, 1 unchanged".
type counter struct {
	labels []string
	counts map[string]int
}

func (c *counter) add(label string) { c.addMany(label, 1) }

func (c *counter) addMany(label string, n int) {
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	if n > 0 && c.counts[label] == 0 {
		c.labels = append(c.labels, label)
	}
	c.counts[label] += n
}

func (c counter) String() string {
	parts := make([]string, len(c.labels))
	for i, label := range c.labels {
		parts[i] = fmt.Sprintf("%d %s", c.counts[label], label)
	}
	return strings.Join(parts, ", ")
}
