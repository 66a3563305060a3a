package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
)

// A control sends one request about the named rollout.
type control func(ctx context.Context, name string) (*slipwayv1.Rollout, error)

// controlCommand makes cmd a command that sends a control, says that it is done, and where the rollout stands.
func (a *app) controlCommand(cmd *cobra.Command, done string, send control) *cobra.Command {
	return a.onRollout(cmd, func(ctx context.Context, name string) error {
		r, err := send(ctx, name)
		if err != nil {
			return err
		}
		return a.print(r, func() {
			if r.GetState() != slipwayv1.Rollout_HALTED { // a pause leaves it so
				a.talk.Line("%s %s: %s.", done, screen.Bold(r.GetName()), progressText(r.GetCounts()))
			}
			if isActive(r) {
				a.sayHowToWatch(r)
			} else {
				a.explainRollout(ctx, r)
			}
		})
	})
}

func (a *app) pauseRolloutCommand() *cobra.Command {
	var reason string
	cmd := a.controlCommand(&cobra.Command{
		Use:     "pause ROLLOUT",
		Short:   "Start no more clusters until the rollout is resumed",
		Example: `  slipway rollout pause upgrade --reason "incident 4711"`,
	}, "Paused", func(ctx context.Context, name string) (*slipwayv1.Rollout, error) {
		return a.api.Rollouts.PauseRollout(ctx, &slipwayv1.PauseRolloutRequest{Name: name, Reason: strings.ToValidUTF8(reason, "\uFFFD")})
	})
	cmd.Flags().StringVar(&reason, "reason", "", "why, for whoever meets the pause")
	return cmd
}

func (a *app) resumeRolloutCommand() *cobra.Command {
	var (
		skipFailed bool
		skip       []string
	)
	cmd := a.controlCommand(&cobra.Command{
		Use:     "resume ROLLOUT",
		Short:   "Go on after a pause or a halt, and try the failed clusters again",
		Example: "  slipway rollout resume upgrade\n  slipway rollout resume upgrade --skip checkout-dev",
	}, "Resumed", func(ctx context.Context, name string) (*slipwayv1.Rollout, error) {
		request := &slipwayv1.ResumeRolloutRequest{Name: name, SkipFailed: skipFailed}
		for _, cluster := range skip {
			request.Skip = append(request.Skip, longName(cluster))
		}
		return a.api.Rollouts.ResumeRollout(ctx, request)
	})
	cmd.Flags().BoolVar(&skipFailed, "skip-failed", false, "leave out the clusters that have failed")
	cmd.Flags().StringSliceVar(&skip, "skip", nil, "leave out a `cluster` that has failed or is pending (repeatable)")
	_ = cmd.RegisterFlagCompletionFunc("skip", a.completeCluster) // the flag exists
	return cmd
}

func (a *app) advanceRolloutCommand() *cobra.Command {
	var wave string
	cmd := a.controlCommand(&cobra.Command{
		Use:     "advance ROLLOUT",
		Short:   "Open the gate at which a rollout waits",
		Example: "  slipway rollout advance upgrade --wave prod",
	}, "Advanced", func(ctx context.Context, name string) (*slipwayv1.Rollout, error) {
		return a.api.Rollouts.AdvanceRollout(ctx, &slipwayv1.AdvanceRolloutRequest{Name: name, Wave: wave})
	})
	cmd.Flags().StringVar(&wave, "wave", "", "open only this wave's gate, so that a job that runs twice does not open the next")
	return cmd
}

func (a *app) cancelRolloutCommand() *cobra.Command {
	return a.controlCommand(&cobra.Command{
		Use:   "cancel ROLLOUT",
		Short: "Stop a rollout for good, undoing nothing",
	}, "Cancelled", func(ctx context.Context, name string) (*slipwayv1.Rollout, error) {
		return a.api.Rollouts.CancelRollout(ctx, &slipwayv1.CancelRolloutRequest{Name: name})
	})
}

func (a *app) approveRolloutCommand() *cobra.Command {
	var (
		c       consent
		comment string
	)
	cmd := a.controlCommand(&cobra.Command{
		Use:     "approve ROLLOUT",
		Short:   "Show a rollout's plans, and approve those that you may",
		Example: `  slipway rollout approve upgrade --comment "ticket 4711"`,
	}, "Approved", func(ctx context.Context, name string) (*slipwayv1.Rollout, error) {
		request := &slipwayv1.ApproveRolloutRequest{Name: name, Comment: strings.ToValidUTF8(comment, "\uFFFD"), ValidateOnly: true}
		if _, err := a.api.Rollouts.ApproveRollout(ctx, request); err != nil {
			return nil, err
		}
		r, err := a.getRollout(ctx, name, slipwayv1.GetRolloutRequest_FULL)
		if err != nil {
			return nil, err
		}
		a.talk.Line("%s", screen.Bold(r.GetName()))
		a.showRolloutRequest(r)
		a.showApproved(r.GetApprovals())
		a.talk.Line("")
		a.showPreview(r)
		a.showTotals(r)
		if err := a.ask(ctx, c, "Do you approve it?", "yes"); err != nil {
			return nil, err
		}
		request.ValidateOnly = false
		return a.api.Rollouts.ApproveRollout(ctx, request)
	})
	cmd.Flags().StringVarP(&comment, "comment", "m", "", "why, for the creator and the history")
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	return cmd
}
