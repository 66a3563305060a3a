package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
	"github.com/slipway/slipway/internal/field"
)

func (a *app) listRolloutsCommand() *cobra.Command {
	var (
		filter string
		limit  uint
	)
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List rollouts, newest first",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			rollouts, total, err := a.listRollouts(cmd.Context(), filter, int(limit))
			if err != nil {
				return err
			}
			return a.print(&slipwayv1.ListRolloutsResponse{Rollouts: rollouts, TotalSize: total}, func() { a.showRollouts(rollouts, int(total)) })
		},
	}
	cmd.Flags().StringVar(&filter, "filter", "", `a filter, such as 'state = HALTED'`)
	cmd.Flags().UintVar(&limit, "limit", 20, "the most to show; 0 for all")
	return cmd
}

func (a *app) showRollouts(rollouts []*slipwayv1.Rollout, total int) {
	if len(rollouts) == 0 {
		a.errs.Line("No rollouts found.")
		return
	}
	rows := make([][]screen.Text, len(rollouts))
	for i, r := range rollouts {
		rows[i] = append([]screen.Text{screen.Plain(rolloutID(r.GetName())), rolloutStateText(r.GetState().String())},
			plain(r.GetCurrentWave(), progressText(r.GetCounts()), r.GetActor(), timeText(r.GetCreateTime()), r.GetWaitingFor())...)
	}
	a.talk.Table(withoutEmptyColumn("WAITING FOR", []string{"ROLLOUT", "STATE", "WAVE", "PROGRESS", "ACTOR", "STARTED", "WAITING FOR"}, rows))
	if total > len(rollouts) {
		a.errs.Line("These are the newest %d of %d; --limit 0 shows all.", len(rollouts), total)
	}
}

func (a *app) getRolloutCommand() *cobra.Command {
	var (
		targets, preview bool
		filter           string
	)
	cmd := a.onRollout(&cobra.Command{
		Use:     "get ROLLOUT",
		Short:   "Show a rollout: its change, its waves, and what it waits for",
		Example: "  slipway rollout get upgrade\n  slipway rollout get upgrade --targets --filter 'state = FAILED'",
	}, func(ctx context.Context, name string) error {
		if targets || filter != "" {
			return a.printTargets(ctx, name, filter)
		}
		view := slipwayv1.GetRolloutRequest_BASIC
		if preview {
			view = slipwayv1.GetRolloutRequest_FULL
		}
		r, err := a.getRollout(ctx, name, view)
		if err != nil {
			return err
		}
		return a.print(r, func() {
			a.showRollout(r)
			a.explainRollout(ctx, r)
			if preview {
				a.talk.Line("")
				a.showGroups(r.GetPreview())
				a.showNotes(r.GetPreview().GetWarnings())
			}
		})
	})
	cmd.Flags().BoolVar(&targets, "targets", false, "list its clusters instead, wave by wave")
	cmd.Flags().StringVar(&filter, "filter", "", `list only these of its clusters, such as 'state = FAILED' or 'wave = "prod"'`)
	cmd.Flags().BoolVar(&preview, "preview", false, "add the plans that it was started with")
	cmd.MarkFlagsMutuallyExclusive("preview", "targets")
	cmd.MarkFlagsMutuallyExclusive("preview", "filter")
	return cmd
}

func (a *app) printTargets(ctx context.Context, name, filter string) error {
	targets, err := a.listTargets(ctx, name, filter, 0)
	if err != nil {
		return err
	}
	return a.print(&slipwayv1.ListRolloutTargetsResponse{Targets: targets, TotalSize: int32(len(targets))}, func() {
		if len(targets) == 0 {
			a.errs.Line("No targets found.")
			return
		}
		rows := make([][]screen.Text, len(targets))
		for i, t := range targets {
			rows[i] = []screen.Text{
				screen.Plain(shortName(t.GetCluster())), screen.Plain(t.GetWave()), rolloutStateText(t.GetState().String()),
				screen.Plain(strings.TrimPrefix(t.GetOperation(), "operations/")), screen.Plain(t.GetMessage()),
			}
		}
		a.talk.Table([]string{"CLUSTER", "WAVE", "STATE", "OPERATION", "MESSAGE"}, rows)
	})
}

func (a *app) showRollout(r *slipwayv1.Rollout) {
	a.talk.Line("%s", screen.Bold(r.GetName()))
	a.showFact("State", rolloutStateText(r.GetState().String()))
	a.showFact("Waiting for", screen.Plain(r.GetWaitingFor()))
	a.showFact("Progress", screen.Plain(progressText(r.GetCounts())))
	a.showRolloutRequest(r)
	a.showFact("Ended", screen.Plain(timeText(r.GetEndTime())))
	a.showApproved(r.GetApprovals())
	rows := make([][]screen.Text, len(r.GetWaves()))
	for i, wave := range r.GetWaves() {
		rows[i] = plain(wave.GetName(), progressText(wave.GetCounts()), paceText(wave), startText(wave))
	}
	a.showSection(withoutEmptyColumn("WAITS FOR", []string{"WAVE", "PROGRESS", "PACE", "WAITS FOR"}, rows))
}

// showRolloutRequest prints who asked for what, and with which consents.
func (a *app) showRolloutRequest(r *slipwayv1.Rollout) {
	a.showFact("Reverts", screen.Plain(rolloutID(r.GetReverts())))
	a.showFact("Filter", screen.Plain(r.GetFilter()))
	change := r.GetChange()
	if change.GetTakeClass() {
		a.showFact("Change", screen.Plain("each cluster takes its class"))
	}
	for _, leaf := range field.Select(change.GetSpec(), field.Set{field.Spec}) {
		if !strings.HasSuffix(string(leaf.Path), "].name") { // a pool's name only says which is meant
			a.showFact("Change", screen.Plain(string(leaf.Path)+": "+leaf.Text))
		}
	}
	a.showFact("Replaces", screen.Plain(strings.Join(change.GetUpdateMask().GetPaths(), ", ")))
	a.showFact("Allows", screen.Plain(consentsText(r)))
	a.showFact("Actor", screen.Plain(r.GetActor()))
	a.showFact("Started", screen.Plain(timeText(r.GetCreateTime())))
}

func consentsText(r *slipwayv1.Rollout) string {
	allowed := []string{max(r.GetMaxImpact(), slipwayv1.Plan_IN_PLACE).String()}
	for _, consent := range []struct {
		given bool
		text  string
	}{
		{r.GetAllowPreview(), "GKE's Preview features"},
		{r.GetAllowPolicyGap(), "a gap in network policy"},
		{r.GetIgnoreFreeze(), "disruption during a freeze"},
		{r.GetAcceptFindings(), "breaking workloads"},
		{r.GetMaxFailures() > 0, fmt.Sprint(clustersText(int(r.GetMaxFailures())), " to fail")},
	} {
		if consent.given {
			allowed = append(allowed, consent.text)
		}
	}
	return strings.Join(allowed, ", ")
}

// rolloutStateText colours the state of a rollout or of a target.
func rolloutStateText(state string) screen.Text {
	switch state {
	case "SUCCEEDED":
		return screen.Green(state)
	case "HALTED", "FAILED":
		return screen.Red(state)
	case "PENDING", "UNCHANGED", "SKIPPED", "CANCELLED":
		return screen.Faint(state)
	default:
		return screen.Yellow(state)
	}
}
