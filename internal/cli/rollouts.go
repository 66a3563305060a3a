package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

const rolloutExitCodes = `Exit codes of start, revert and watch: 0 succeeded, 1 the server could not be reached,
3 refused with nothing changed, 4 held at a gate or for approval, 5 halted, 6 paused,
7 cancelled, 130 interrupted.`

func (a *app) rolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rollout",
		Aliases: []string{"rollouts"},
		Short:   "Make one change to many clusters, in waves that stop at trouble",
		Long: `Make one change to many clusters, in waves that stop at trouble.

A ROLLOUT is rollouts/ID, or just ID.

` + rolloutExitCodes,
		Example: "  slipway rollout plan -f upgrade.yaml\n  slipway rollout start -f upgrade.yaml",
		// Without these, Cobra answers a misspelt command with the help and exit code 0.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		a.planRolloutCommand(), a.startRolloutCommand(), a.listRolloutsCommand(), a.getRolloutCommand(), a.watchRolloutCommand(),
		a.pauseRolloutCommand(), a.resumeRolloutCommand(), a.advanceRolloutCommand(), a.approveRolloutCommand(),
		a.cancelRolloutCommand(), a.revertRolloutCommand(),
	)
	return cmd
}

func rolloutID(name string) string  { return strings.TrimPrefix(name, "rollouts/") }
func rolloutName(arg string) string { return "rollouts/" + rolloutID(arg) }

// onRollout makes cmd a command whose one argument is a rollout.
func (a *app) onRollout(cmd *cobra.Command, run func(ctx context.Context, name string) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), a.completeRollout
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), rolloutName(args[0])) }
	return cmd
}

func (a *app) completeRollout(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if a.connectToComplete(cmd) != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	rollouts, _, err := a.listRollouts(cmd.Context(), fmt.Sprintf("name = %q", rolloutName(prefix)+"*"), 0)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	var names []cobra.Completion
	for _, r := range rollouts {
		name := r.GetName()
		if !strings.Contains(prefix, "/") {
			name = rolloutID(name)
		}
		names = append(names, cobra.CompletionWithDesc(name, r.GetState().String()))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) getRollout(ctx context.Context, name string, view slipwayv1.GetRolloutRequest_View) (*slipwayv1.Rollout, error) {
	return a.api.Rollouts.GetRollout(ctx, &slipwayv1.GetRolloutRequest{Name: name, View: view})
}

// listRollouts returns up to limit rollouts, and how many match in all.
func (a *app) listRollouts(ctx context.Context, filter string, limit int) (rollouts []*slipwayv1.Rollout, total int32, _ error) {
	for page, err := range client.Pages(ctx, a.api.Rollouts.ListRollouts, &slipwayv1.ListRolloutsRequest{Filter: filter, PageSize: pageSize(limit)}) {
		if err != nil {
			return nil, 0, err
		}
		if rollouts, total = append(rollouts, page.GetRollouts()...), page.GetTotalSize(); limit > 0 && len(rollouts) >= limit {
			return rollouts[:limit], total, nil
		}
	}
	return rollouts, total, nil
}

func (a *app) listTargets(ctx context.Context, name, filter string, limit int) ([]*slipwayv1.RolloutTarget, error) {
	return collect(a.api.ListRolloutTargets(ctx, &slipwayv1.ListRolloutTargetsRequest{Parent: name, Filter: filter, PageSize: pageSize(limit)}), limit)
}
