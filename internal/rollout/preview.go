package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
)

// These keep a preview, with the names of all its clusters, below the 4 MiB that a gRPC client takes by default.
const (
	maxShownPlanBytes = 1 << 20
	maxNotes          = 100
	maxNoteBytes      = 2000
)

func preview(candidates []*Candidate) *slipwayv1.RolloutPreview {
	var (
		groups             []*slipwayv1.RolloutPreview_Group
		byPlan             = map[string]*slipwayv1.RolloutPreview_Group{}
		groupOf            = map[*Candidate]*slipwayv1.RolloutPreview_Group{}
		refusals, warnings notes
	)
	for _, c := range candidates {
		if c.proposal.Outcome == Failed {
			refusals.add(c.Cluster, c.proposal.Err.Error(), fault.ReasonOf(c.proposal.Err))
			continue
		}
		if c.proposal.Outcome == Skipped {
			continue
		}
		key := planKey(c.Plan)
		if byPlan[key] == nil {
			plan := cmp.Or(proto.CloneOf(c.Plan), &slipwayv1.Plan{})
			plan.RecordChanges = withoutPoolNames(plan.GetRecordChanges())
			byPlan[key] = &slipwayv1.RolloutPreview_Group{Plan: plan}
			groups = append(groups, byPlan[key])
		}
		groupOf[c] = byPlan[key]
		join(byPlan[key], c)
	}
	for _, c := range candidates {
		remarks := []string{c.proposal.Remark, c.caveat}
		for _, w := range c.Plan.GetWarnings() {
			if !hasWarning(groupOf[c].GetPlan(), w) {
				remarks = append(remarks, fault.Violation{Field: field.Path(w.GetField()), Message: w.GetMessage()}.String())
			}
		}
		if warning := joinRemarks(remarks...); warning != "" && c.proposal.Outcome != Failed {
			warnings.add(c.Cluster, warning, "")
		}
	}
	slices.SortStableFunc(groups, func(a, b *slipwayv1.RolloutPreview_Group) int { return len(b.GetClusters()) - len(a.GetClusters()) })
	return &slipwayv1.RolloutPreview{Groups: withinBytes(groups), Refusals: refusals, Warnings: warnings}
}

// planKey is the same for plans that differ only in old values, in warnings, or in how their steps are worded.
func planKey(plan *slipwayv1.Plan) string {
	var key strings.Builder
	for _, step := range stepsOf(plan) {
		fmt.Fprintln(&key, step.GetImpact(), step.GetEvictsPods())
		if len(step.GetFields()) == 0 {
			fmt.Fprintf(&key, "%q", step.GetDescription())
		}
		for _, change := range step.GetFields() {
			fmt.Fprintf(&key, "%q %q", change.GetField(), change.GetNewValue())
		}
	}
	for _, approval := range plan.GetApprovals() {
		fmt.Fprintf(&key, "%q", approval.GetRule())
	}
	return key.String()
}

// stepsOf returns a plan's steps, and its changes to the record as one more.
func stepsOf(plan *slipwayv1.Plan) []*slipwayv1.Step {
	return append(slices.Clip(plan.GetSteps()), &slipwayv1.Step{Fields: withoutPoolNames(plan.GetRecordChanges())})
}

// withoutPoolNames leaves out that a spec begins or ceases to name a class's pool, which the fields that it sets there tell.
func withoutPoolNames(changes []*slipwayv1.FieldChange) []*slipwayv1.FieldChange {
	return slices.DeleteFunc(slices.Clone(changes), func(c *slipwayv1.FieldChange) bool {
		pool, inPool := field.Path(c.GetField()).PoolName()
		return inPool && field.Path(c.GetField()) == field.Pool(pool).Child("name")
	})
}

// join adds a candidate to the group that has its plan's key, and keeps of the group's plan what holds for all.
func join(group *slipwayv1.RolloutPreview_Group, c *Candidate) {
	shown, own := group.GetPlan(), stepsOf(c.Plan)
	group.Clusters, shown.Digest = append(group.Clusters, c.Cluster), ""
	for i, step := range stepsOf(shown) {
		for j, change := range step.GetFields() {
			if change.GetOldValue() != own[i].GetFields()[j].GetOldValue() {
				change.OldValue = "(varies)"
			}
		}
	}
	shown.Warnings = slices.DeleteFunc(shown.Warnings, func(w *slipwayv1.Warning) bool { return !hasWarning(c.Plan, w) })
}

func hasWarning(plan *slipwayv1.Plan, warning *slipwayv1.Warning) bool {
	return slices.ContainsFunc(plan.GetWarnings(), func(w *slipwayv1.Warning) bool {
		return w.GetField() == warning.GetField() && w.GetMessage() == warning.GetMessage()
	})
}

// withinBytes puts the groups whose plans there is no room for into one, without a plan.
func withinBytes(groups []*slipwayv1.RolloutPreview_Group) []*slipwayv1.RolloutPreview_Group {
	size := 0
	first := slices.IndexFunc(groups, func(group *slipwayv1.RolloutPreview_Group) bool {
		size += proto.Size(group.GetPlan())
		return size > maxShownPlanBytes
	})
	if first < 0 {
		return groups
	}
	rest := &slipwayv1.RolloutPreview_Group{}
	for _, group := range groups[first:] {
		rest.Clusters = append(rest.Clusters, group.GetClusters()...)
	}
	return append(groups[:first], rest)
}

// notes gathers clusters by what is the matter with them.
type notes []*slipwayv1.RolloutPreview_Note

func (n *notes) add(cluster, message string, reason fault.Reason) {
	message = fmt.Sprintf("%.*s", maxNoteBytes, message)
	i := slices.IndexFunc(*n, func(note *slipwayv1.RolloutPreview_Note) bool { return note.GetMessage() == message })
	if i < 0 && len(*n) >= maxNotes {
		i, message = maxNotes, "there are too many different messages to show; preview fewer clusters to see these"
	} else if i < 0 {
		i = len(*n)
	}
	if i == len(*n) {
		*n = append(*n, &slipwayv1.RolloutPreview_Note{Message: message, Reason: string(reason)})
	}
	(*n)[i].Clusters = append((*n)[i].Clusters, cluster)
}

// invalidChange returns what is wrong with the change itself: the invalid values that every cluster refuses it for.
func (d *Draft) invalidChange() (problems fault.List) {
	sent := field.Leaves(d.asked().GetChange().GetSpec())
	for i, c := range d.Candidates {
		refusal, refused := errors.AsType[*fault.Error](c.proposal.Err)
		if !refused {
			return nil
		}
		if i == 0 {
			problems = slices.Clone(refusal.Violations)
		}
		problems = slices.DeleteFunc(problems, func(v fault.Violation) bool {
			return v.Reason != fault.InvalidSpec || !sent.Overlaps(v.Field) || !slices.Contains(refusal.Violations, v)
		})
	}
	for i := range problems {
		problems[i].Field = "change." + problems[i].Field
	}
	return problems
}

// Refusal returns why a finished draft may not be stored, with each violation once and the clusters that have it; or nil.
func (d *Draft) Refusal() error {
	var problems fault.List
	holders := map[fault.Violation][]string{}
	for _, c := range d.Candidates {
		if refusal, refused := errors.AsType[*fault.Error](c.proposal.Err); refused {
			for _, v := range refusal.Violations {
				if holders[v] = append(holders[v], c.Cluster); len(holders[v]) == 1 {
					problems = append(problems, v)
				}
			}
		}
	}
	for i, v := range problems {
		problems[i].Message += " (" + list(holders[v]) + ")"
		if field.Spec.Covers(v.Field) && d.asked().GetChange().GetSpec() != nil {
			problems[i].Field = "change." + v.Field
		}
	}
	return problems.Err()
}

// list names the first few of some clusters.
func list(names []string) string {
	const most = 5
	if more := len(names) - most; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), more)
	}
	return strings.Join(names, ", ")
}

// Within returns the part of a preview that is about the named clusters.
func Within(preview *slipwayv1.RolloutPreview, clusters []string) *slipwayv1.RolloutPreview {
	preview, visible := proto.CloneOf(preview), map[string]bool{}
	for _, name := range clusters {
		visible[name] = true
	}
	keep := func(names *[]string) (none bool) {
		*names = slices.DeleteFunc(*names, func(name string) bool { return !visible[name] })
		return len(*names) == 0
	}
	preview.Groups = slices.DeleteFunc(preview.Groups, func(group *slipwayv1.RolloutPreview_Group) bool { return keep(&group.Clusters) })
	preview.Warnings = slices.DeleteFunc(preview.Warnings, func(note *slipwayv1.RolloutPreview_Note) bool { return keep(&note.Clusters) })
	return preview
}
