package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
)

// heldFor returns the operations that are held for a cluster. A server that knows no holds has none.
func (a *app) heldFor(ctx context.Context, name string) []*longrunningpb.Operation {
	page, _ := a.api.Operations.ListOperations(ctx, &longrunningpb.ListOperationsRequest{Filter: fmt.Sprintf("held AND target = %q", name)})
	return page.GetOperations()
}

func (a *app) showHeld(operations []*longrunningpb.Operation) {
	rows := make([][]screen.Text, len(operations))
	for i, operation := range operations {
		meta := client.MetadataOf(operation)
		rows[i] = plain(operation.GetName(), meta.GetVerb().String(), meta.GetActor(), meta.GetWaitingFor())
	}
	a.showSection([]string{"HELD", "VERB", "ACTOR", "WAITING FOR"}, rows)
}

// alreadyHeld returns the held operation that asks for the same as a change, or nil.
// A pipeline that applies its files again then does not ask the approvers again.
func (a *app) alreadyHeld(ctx context.Context, ch *change, c consent) *longrunningpb.Operation {
	if len(ch.plan.GetApprovals()) == 0 && !c.inWindow && c.notBefore.at == nil {
		return nil
	}
	for _, operation := range a.heldFor(ctx, ch.name) {
		meta := client.MetadataOf(operation)
		hold := meta.GetHold()
		if client.SamePlan(meta.GetPlan(), ch.plan) && strings.EqualFold(meta.GetVerb().String(), ch.verb) &&
			proto.Equal(hold.GetNotBefore(), c.notBefore.at) && hold.GetInWindow() == c.inWindow &&
			hold.GetIgnoreFreeze() == c.ignoreFreeze && hold.GetAcceptFindings() == c.acceptFindings {
			a.talk.Line("%s has asked for this already, in %s.", meta.GetActor(), operation.GetName())
			return operation
		}
	}
	return nil
}

// explainHold says what a held operation waits for, and what each person can do about it.
func (a *app) explainHold(operation *longrunningpb.Operation) {
	meta, name := client.MetadataOf(operation), operation.GetName()
	a.talk.Line("\n%s %s has not been changed. The request waits for %s.", screen.Yellow("Held:"), screen.Bold(shortName(meta.GetTarget())), meta.GetWaitingFor())
	hold := meta.GetHold()
	if hold.GetWaitingFor() < slipwayv1.Hold_TIME && hold.GetNotBefore().AsTime().After(time.Now()) {
		a.talk.Line("  It then waits until %s.", timeText(hold.GetNotBefore()))
	}
	if hold.GetWaitingFor() < slipwayv1.Hold_WINDOW && hold.GetInWindow() {
		a.talk.Line("  It then waits for the maintenance window.")
	}
	if hold.GetWaitingFor() == slipwayv1.Hold_APPROVAL {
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
	if hold.GetIgnoreFreeze() {
		a.showFact("Freezes", screen.Yellow("ignored: it disrupts even during a maintenance exclusion"))
	}
	if hold.GetAcceptFindings() {
		a.showFact("Findings", screen.Yellow("accepted: it goes ahead even if it breaks workloads"))
	}
	a.showApproved(hold.GetApprovals())
	a.showFact("Approve by", screen.Plain(timeText(hold.GetExpireTime())))
	a.showFact("Released", screen.Plain(timeText(hold.GetReleaseTime())))
}

func (a *app) showApproved(approvals []*slipwayv1.Approval) {
	for _, approval := range approvals {
		if by := approval.GetApprovedBy(); by != "" {
			a.showFact("Approved", screen.Plain(strings.TrimSuffix("by "+by+" (rule "+approval.GetRule()+"): "+approval.GetComment(), ": ")))
		}
	}
}

// A verdict approves or rejects the named operation. Without a plan that was reviewed, it only returns it if the caller may.
type verdict func(ctx context.Context, name, comment string, reviewed *slipwayv1.Plan) (*longrunningpb.Operation, error)

func (a *app) approveCommand() *cobra.Command {
	return a.verdictCommand("approve", "Show a held change's plan, and approve it",
		func(ctx context.Context, name, comment string, reviewed *slipwayv1.Plan) (*longrunningpb.Operation, error) {
			return a.api.Clusters.ApproveOperation(ctx, &slipwayv1.ApproveOperationRequest{Name: name, Comment: comment, ValidateOnly: reviewed == nil, PlanDigest: reviewed.GetDigest()})
		})
}

func (a *app) rejectCommand() *cobra.Command {
	return a.verdictCommand("reject", "Show a held change's plan, and end it",
		func(ctx context.Context, name, comment string, reviewed *slipwayv1.Plan) (*longrunningpb.Operation, error) {
			return a.api.Clusters.RejectOperation(ctx, &slipwayv1.RejectOperationRequest{Name: name, Comment: comment, ValidateOnly: reviewed == nil})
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
			ctx, name, comment := cmd.Context(), operationName(args[0]), strings.ToValidUTF8(comment, "\uFFFD")
			operation, err := give(ctx, name, comment, nil)
			if err != nil {
				return err
			}
			a.showRequest(client.MetadataOf(operation))
			if err := a.ask(ctx, c, "Do you "+verb+" it?", "yes"); err != nil {
				return err
			}
			if operation, err = give(ctx, name, comment, client.MetadataOf(operation).GetPlan()); err != nil {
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
	a.showFact("Rollout", screen.Plain(rolloutID(meta.GetRollout())))
	a.showFact("Asked", screen.Plain(timeText(meta.GetCreateTime())))
	a.showFact("Waiting for", screen.Plain(meta.GetWaitingFor()))
	a.showHold(meta.GetHold())
	a.showSteps(plan)
	a.talk.Line("%s %s. It %s.", screen.Bold("Impact:"), impactText(meta.GetHold().GetImpact()), harm(meta))
}

// harm completes "It" for a held operation, with what it lets Slipway do later.
func harm(meta *slipwayv1.OperationMetadata) string {
	switch hold := meta.GetHold(); {
	case meta.GetVerb() == slipwayv1.OperationMetadata_DELETE:
		return "deletes the cluster and everything in it"
	case meta.GetVerb() == slipwayv1.OperationMetadata_ABANDON:
		return "leaves the cluster running, outside Slipway and its rules"
	case hold.GetDestroys() && hold.GetImpact() != slipwayv1.Plan_REPLACE_CLUSTER:
		return "has the cluster deleted when its ttl runs out"
	default:
		return disruption(hold.GetImpact(), hold.GetEvictsPods())
	}
}

func (a *app) showVerdict(operation *longrunningpb.Operation) {
	switch meta := client.MetadataOf(operation); {
	case meta.GetHold().GetRejectedBy() != "":
		a.talk.Line("%s Nothing was changed.", screen.Red("Rejected."))
	case client.IsHeld(operation) && meta.GetHold().GetWaitingFor() != slipwayv1.Hold_RELEASE:
		a.talk.Line("%s It still waits for %s.", screen.Green("Approved."), meta.GetWaitingFor())
	default:
		a.talk.Line("%s To follow it:\n  slipway operations wait %s", screen.Green("Approved."), operation.GetName())
	}
}
