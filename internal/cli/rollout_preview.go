package cli

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
)

// namesShown is how many of a group's clusters are named. The preview in JSON has them all.
const namesShown = 4

// showProposal prints what a rollout would do, and fails if it would be refused.
func (a *app) showProposal(p proposal) error {
	r, preview := p.rollout, p.rollout.GetPreview()
	if r.GetReverts() != "" {
		a.talk.Line("This cancels %s, unless it is over, and puts back what it changed.\n", screen.Bold(r.GetReverts()))
	}
	a.showPreview(r)
	if len(preview.GetRefusals()) > 0 {
		a.showRefusals(p)
		return exitRefused
	}
	if !changesAnything(r) {
		a.talk.Line("%s", screen.Green("No changes."))
		return nil
	}
	a.showTotals(r)
	return nil
}

// showPreview prints the plans, the waves, the warnings and the approvals that are still needed.
func (a *app) showPreview(r *slipwayv1.Rollout) {
	a.showGroups(r.GetPreview())
	var rows [][]screen.Text
	for _, wave := range r.GetWaves() {
		rows = append(rows, plain(wave.GetName(), strconv.Itoa(int(wave.GetCounts().GetTotal())), paceText(wave), startText(wave)))
	}
	if len(rows) > 0 {
		a.talk.Table(withoutEmptyColumn("WAITS FOR", []string{"WAVE", "CLUSTERS", "PACE", "WAITS FOR"}, rows))
		a.talk.Line("")
	}
	a.showNotes(r.GetPreview().GetWarnings())
	needed := neededApprovals(r)
	for _, approval := range needed {
		a.talk.Line("%s by %s (rule %s)", screen.Yellow("Needs approval"), strings.Join(approval.GetApprovers(), " or "), approval.GetRule())
		showIndented(a.talk, approval.GetReason())
	}
	if len(needed) > 0 {
		a.talk.Line("")
	}
}

func (a *app) showGroups(preview *slipwayv1.RolloutPreview) {
	for _, group := range preview.GetGroups() {
		count, names := screen.Bold(clustersText(len(group.GetClusters()))), namesText(group.GetClusters())
		switch plan := group.GetPlan(); {
		case plan == nil:
			a.talk.Line("%s %s with too many different plans to show: %s", screen.Yellow("~"), count, names)
		case client.IsEmptyPlan(plan):
			a.talk.Line("%s %s with nothing to change: %s", screen.Faint("="), count, names)
		case onlyInRecord(plan):
			a.talk.Line("%s %s with nothing to change in GKE: %s", screen.Faint("~"), count, names)
		case plan.GetImpact() == slipwayv1.Plan_REPLACE_CLUSTER:
			a.talk.Line("%s replace %s: %s", screen.Red("!"), count, names)
		default:
			a.talk.Line("%s update %s: %s", screen.Yellow("~"), count, names)
		}
		a.showChanges(group.GetPlan())
		for _, w := range group.GetPlan().GetWarnings() {
			a.talk.Line("  %s %s", screen.Yellow("Warning:"), warningText(w))
		}
		a.talk.Line("")
	}
}

func (a *app) showNotes(warnings []*slipwayv1.RolloutPreview_Note) {
	for _, note := range warnings {
		a.talk.Line("%s %s", screen.Yellow("Warning:"), aboutText(note.GetClusters()))
		showIndented(a.talk, note.GetMessage())
		a.talk.Line("")
	}
}

func (a *app) showRefusals(p proposal) {
	refused := map[string]bool{}
	var messages []string
	for _, note := range p.rollout.GetPreview().GetRefusals() {
		a.errs.Line("%s %s: %s", screen.Red("Refused:"), note.GetReason(), aboutText(note.GetClusters()))
		showIndented(a.errs, note.GetMessage())
		a.errs.Line("")
		messages = append(messages, note.GetMessage())
		for _, cluster := range note.GetClusters() {
			refused[cluster] = true
		}
	}
	a.errs.Line("%s %s would be refused, and so is the rollout. Nothing was changed.", screen.Bold("Plan:"), clustersText(len(refused)))
	inFile, flags := missingConsents(p.rollout, strings.Join(messages, "\n"))
	switch {
	case len(inFile) > 0 && p.source != nil:
		a.errs.Line("Consent is missing. To give it, put this in %s:", p.source.File)
		showIndented(a.errs, strings.Join(inFile, "\n"))
	case len(flags) > 0:
		a.errs.Line("Consent is missing. To give it, pass %s", strings.Join(flags, " "))
	case p.source != nil:
		a.errs.Line("Mend the change or those clusters, or leave them out with the rollout's filter.")
	}
}

var impactAskedFor = regexp.MustCompile(`maxImpact=([A-Z_]+)`)

// missingConsents returns the consents that refusals ask for and a rollout lacks, as lines of a file and as flags.
func missingConsents(r *slipwayv1.Rollout, refusals string) (inFile, flags []string) {
	// A refusal may offer several ways out. The least disruptive is the one to suggest.
	var impact slipwayv1.Plan_Impact
	for line := range strings.Lines(refusals) {
		var offered []slipwayv1.Plan_Impact
		for _, match := range impactAskedFor.FindAllStringSubmatch(line, -1) {
			offered = append(offered, slipwayv1.Plan_Impact(slipwayv1.Plan_Impact_value[match[1]]))
		}
		if len(offered) > 0 {
			impact = max(impact, slices.Min(offered))
		}
	}
	if impact > r.GetMaxImpact() {
		inFile, flags = append(inFile, "maxImpact: "+impact.String()), append(flags, "--max-impact "+impact.String())
	}
	for _, consent := range []struct {
		given       bool
		field, flag string
	}{
		{r.GetAllowPreview(), "allowPreview", "--allow-preview"},
		{r.GetAllowPolicyGap(), "allowPolicyGap", "--allow-policy-gap"},
	} {
		if !consent.given && strings.Contains(refusals, consent.field) {
			inFile, flags = append(inFile, consent.field+": true"), append(flags, consent.flag)
		}
	}
	return inFile, flags
}

func (a *app) showTotals(r *slipwayv1.Rollout) {
	var tally counter
	for _, group := range r.GetPreview().GetGroups() {
		label := "to update"
		if !changes(group) {
			label = "unchanged"
		} else if onlyInRecord(group.GetPlan()) {
			label = "only in Slipway's record"
		}
		tally.addMany(label, len(group.GetClusters()))
	}
	tally.addMany("skipped", int(r.GetCounts().GetSkipped()))
	worst := worstPlan(r)
	a.talk.Line("%s %s. Impact: %s, which %s.", screen.Bold("Plan:"), tally, impactText(worst.GetImpact()), disruption(worst.GetImpact(), worst.GetEvictsPods()))
}

func showIndented(on *screen.Screen, text string) {
	for line := range strings.Lines(text) {
		on.Line("  %s", strings.TrimSuffix(line, "\n"))
	}
}

func changes(group *slipwayv1.RolloutPreview_Group) bool {
	return group.GetPlan() == nil || !client.IsEmptyPlan(group.GetPlan())
}

func onlyInRecord(plan *slipwayv1.Plan) bool {
	return len(plan.GetRecordChanges()) > 0 && len(plan.GetSteps()) == 0
}

func changesAnything(r *slipwayv1.Rollout) bool {
	return slices.ContainsFunc(r.GetPreview().GetGroups(), changes)
}

// worstPlan returns the most disruptive plan of a preview. One that is left out may be as bad as the rollout allows.
func worstPlan(r *slipwayv1.Rollout) *slipwayv1.Plan {
	worst := &slipwayv1.Plan{Impact: slipwayv1.Plan_IN_PLACE}
	for _, group := range r.GetPreview().GetGroups() {
		if plan := cmp.Or(group.GetPlan(), &slipwayv1.Plan{Impact: r.GetMaxImpact()}); disturbsMore(plan, worst) {
			worst = plan
		}
	}
	return worst
}

// effectOf says what a previewed rollout does to workloads, for the question before it starts.
func effectOf(r *slipwayv1.Rollout) string {
	worst, unenforced := worstPlan(r), 0
	for _, group := range r.GetPreview().GetGroups() {
		if opensPolicyGap(group.GetPlan()) {
			unenforced += len(group.GetClusters())
		}
	}
	effect := "rollout " + disruption(worst.GetImpact(), worst.GetEvictsPods())
	if unenforced > 0 {
		effect += ", and " + clustersText(unenforced) + " will enforce no NetworkPolicy while migrating"
	}
	return effect
}

func neededApprovals(r *slipwayv1.Rollout) []*slipwayv1.Approval {
	return slices.DeleteFunc(slices.Clone(r.GetApprovals()), func(approval *slipwayv1.Approval) bool { return approval.GetApprovedBy() != "" })
}

func clustersText(n int) string {
	if n == 1 {
		return "1 cluster"
	}
	return fmt.Sprint(n, " clusters")
}

// aboutText says which clusters a note is about.
func aboutText(clusters []string) string {
	switch len(clusters) {
	case 0:
		return "the rollout"
	case 1:
		return shortName(clusters[0])
	default:
		return clustersText(len(clusters)) + ": " + namesText(clusters)
	}
}

// namesText names the first few clusters, with their projects and locations if two would read alike without.
func namesText(clusters []string) string {
	var ids, long []string
	for _, cluster := range clusters[:min(len(clusters), namesShown)] {
		ids, long = append(ids, path.Base(cluster)), append(long, shortName(cluster))
	}
	text := strings.Join(ids, ", ")
	if len(slices.Compact(slices.Sorted(slices.Values(ids)))) < len(ids) {
		text = strings.Join(long, ", ")
	}
	if more := len(clusters) - len(ids); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

// paceText says how fast a wave goes: "3 at a time, soak 1h".
func paceText(wave *slipwayv1.Wave) string {
	var parts []string
	if n := min(wave.GetMaxParallel(), wave.GetCounts().GetTotal()); n > 0 {
		parts = append(parts, fmt.Sprint(n, " at a time"))
	}
	if soak := wave.GetSoak().AsDuration(); soak > 0 {
		parts = append(parts, "soak "+durationText(soak))
	}
	return strings.Join(parts, ", ")
}

// startText says what a wave waits for, besides the wave before it.
func startText(wave *slipwayv1.Wave) string {
	var parts []string
	if wave.GetGate() && wave.GetGateState() != slipwayv1.Wave_OPEN {
		parts = append(parts, "its gate")
	}
	if wave.GetInWindow() {
		parts = append(parts, "maintenance windows")
	}
	return strings.Join(parts, ", ")
}

// durationText writes 1h where Go writes 1h0m0s.
func durationText(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
