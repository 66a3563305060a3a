package cli

import (
	"context"
	"strings"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/spf13/cobra"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
)

func isHeld(operation *longrunningpb.Operation) bool {
	return !operation.GetDone() && metadataOf(operation).GetHold().GetWaitingFor() != slipwayv1.Hold_WAIT_UNSPECIFIED
}

// explainHold says what a held operation waits for, and what each person can do about it.
func (a *app) explainHold(operation *longrunningpb.Operation) {
	meta, name := metadataOf(operation), operation.GetName()
	a.talk.Line("\n%s %s has not been changed. The request waits for %s.", screen.Yellow("Held:"), screen.Bold(shortName(meta.GetTarget())), meta.GetWaitingFor())
	if hold := meta.GetHold(); hold.GetWaitingFor() == slipwayv1.Hold_APPROVAL {
		a.talk.Line("  To approve it, before %s, someone other than %s runs:\n    slipway operations approve %s", timeText(hold.GetExpireTime()), meta.GetActor(), name)
	}
	a.talk.Line("  To follow it:\n    slipway operations wait %s\n  To withdraw it:\n    slipway operations cancel %[1]s", name)
}

// showHold prints when an operation was asked to run, and who has approved it.
func (a *app) showHold(hold *slipwayv1.Hold) {
	a.showFact("Not before", screen.Plain(timeText(hold.GetNotBefore())))
	if hold.GetInWindow() {
		a.showFact("Only in", screen.Plain("the maintenance window"))
	}
	for _, approval := range hold.GetApprovals() {
		if by := approval.GetApprovedBy(); by != "" {
			a.showFact("Approved", screen.Plain(strings.TrimSuffix("by "+by+" (rule "+approval.GetRule()+"): "+approval.GetComment(), ": ")))
		}
	}
	a.showFact("Expires", screen.Plain(timeText(hold.GetExpireTime())))
	a.showFact("Released", screen.Plain(timeText(hold.GetReleaseTime())))
}

// A verdict approves or rejects the named operation, or with validateOnly returns it if the caller may.
type verdict func(ctx context.Context, name, comment string, validateOnly bool) (*longrunningpb.Operation, error)

func (a *app) approveCommand() *cobra.Command {
	return a.verdictCommand("approve", "Show a held change's plan, and approve it",
		func(ctx context.Context, name, comment string, validateOnly bool) (*longrunningpb.Operation, error) {
			return a.clusters.ApproveOperation(ctx, &slipwayv1.ApproveOperationRequest{Name: name, Comment: comment, ValidateOnly: validateOnly})
		})
}

func (a *app) rejectCommand() *cobra.Command {
	return a.verdictCommand("reject", "Show a held change's plan, and end it",
		func(ctx context.Context, name, comment string, validateOnly bool) (*longrunningpb.Operation, error) {
			return a.clusters.RejectOperation(ctx, &slipwayv1.RejectOperationRequest{Name: name, Comment: comment, ValidateOnly: validateOnly})
		})
}

func (a *app) verdictCommand(verb, short string, give verdict) *cobra.Command {
	var (
		c       consent
		comment string
	)
	cmd := &cobra.Command{
		Use:     verb + " OPERATION",
		Short:   short,
		Example: "  slipway operations --filter 'approvable = true'\n  slipway operations " + verb + ` ID --comment "ticket 4711"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, name := cmd.Context(), operationName(args[0])
			operation, err := give(ctx, name, comment, true)
			if err != nil {
				return err
			}
			a.showRequest(metadataOf(operation))
			if err := a.ask(ctx, c, "Do you "+verb+" it?", "yes"); err != nil {
				return err
			}
			if operation, err = give(ctx, name, comment, false); err != nil {
				return err
			}
			return a.print(operation, func() { a.showVerdict(operation) })
		},
	}
	cmd.Flags().StringVarP(&comment, "comment", "m", "", "why, for the requester and the history")
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	return cmd
}

// showRequest prints what an approver is asked about.
func (a *app) showRequest(meta *slipwayv1.OperationMetadata) {
	plan := meta.GetPlan()
	a.talk.Line("%s asks to %s %s", meta.GetActor(), strings.ToLower(meta.GetVerb().String()), screen.Bold(shortName(meta.GetTarget())))
	a.showFact("Asked", screen.Plain(timeText(meta.GetCreateTime())))
	a.showHold(meta.GetHold())
	a.showSteps(plan)
	a.talk.Line("%s %s, which %s.", screen.Bold("Impact:"), impactText(plan.GetImpact()), disruption(plan.GetImpact(), plan.GetEvictsPods()))
}

func (a *app) showVerdict(operation *longrunningpb.Operation) {
	switch meta := metadataOf(operation); {
	case meta.GetHold().GetRejectedBy() != "":
		a.talk.Line("%s Nothing was changed.", screen.Red("Rejected."))
	case isHeld(operation) && meta.GetHold().GetWaitingFor() != slipwayv1.Hold_RELEASE:
		a.talk.Line("%s It still waits for %s.", screen.Green("Approved."), meta.GetWaitingFor())
	default:
		a.talk.Line("%s To follow it:\n  slipway operations wait %s", screen.Green("Approved."), operation.GetName())
	}
}
