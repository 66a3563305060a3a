package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/cli/screen"
)

func (a *app) operationsCommand() *cobra.Command {
	cmd := a.listOperationsCommand("operations [CLUSTER]")
	cmd.Aliases, cmd.Short = []string{"ops"}, "List, show, follow, approve, reject and cancel operations"
	cmd.AddCommand(a.listOperationsCommand("list [CLUSTER]"), a.approveCommand(), a.rejectCommand(), &cobra.Command{
		Use:   "get OPERATION",
		Short: "Show an operation and its steps",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			operation, err := a.getOperation(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.print(operation, func() { a.showOperation(operation) })
		},
	}, &cobra.Command{
		Use:   "wait OPERATION...",
		Short: "Follow operations to their end, held ones too; exit code 1 if any fails",
		Args:  cobra.MinimumNArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return a.waitFor(cmd.Context(), args) },
	}, &cobra.Command{
		Use:   "cancel OPERATION",
		Short: "Stop an operation after its current call to GKE, undoing nothing; or withdraw a held one",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := a.api.Operations.CancelOperation(cmd.Context(), &longrunningpb.CancelOperationRequest{Name: operationName(args[0])}); err != nil {
				return err
			}
			operation, err := a.getOperation(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.print(operation, func() { a.showOperation(operation) })
		},
	})
	return cmd
}

func (a *app) listOperationsCommand(use string) *cobra.Command {
	var (
		filter string
		limit  uint
	)
	cmd := &cobra.Command{
		Use:               use,
		Short:             "List operations, newest first",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			var terms []string
			if filter != "" {
				terms = append(terms, "("+filter+")")
			}
			for _, arg := range args {
				name, err := a.resolve(cmd.Context(), arg)
				if err != nil {
					return err
				}
				terms = append(terms, fmt.Sprintf("target = %q", name))
			}
			return a.listOperations(cmd.Context(), strings.Join(terms, " AND "), int(limit))
		},
	}
	cmd.Flags().StringVar(&filter, "filter", "", `a filter, such as 'done = false', 'held = true', 'approvable = true' or 'failed = true AND team = "payments"'`)
	cmd.Flags().UintVar(&limit, "limit", 20, "the most to show; 0 for all")
	return cmd
}

func (a *app) findOperations(ctx context.Context, filter string, limit int) ([]*longrunningpb.Operation, error) {
	return collect(a.api.ListOperations(ctx, &longrunningpb.ListOperationsRequest{Filter: filter, PageSize: pageSize(limit)}), limit)
}

func (a *app) listOperations(ctx context.Context, filter string, limit int) error {
	operations, err := a.findOperations(ctx, filter, limit)
	if err != nil {
		return err
	}
	return a.print(&longrunningpb.ListOperationsResponse{Operations: operations}, func() {
		if len(operations) == 0 {
			a.errs.Line("No operations found.")
			return
		}
		rows := make([][]screen.Text, len(operations))
		for i, operation := range operations {
			meta := client.MetadataOf(operation)
			rows[i] = append(plain(strings.TrimPrefix(operation.GetName(), "operations/"), meta.GetVerb().String(), shortName(meta.GetTarget()),
				rolloutID(meta.GetRollout()), meta.GetActor(), timeText(meta.GetCreateTime())), outcomeText(operation))
		}
		a.talk.Table(withoutEmptyColumn("ROLLOUT", []string{"OPERATION", "VERB", "CLUSTER", "ROLLOUT", "ACTOR", "STARTED", "STATE"}, rows))
	})
}

func operationName(arg string) string { return "operations/" + strings.TrimPrefix(arg, "operations/") }

func (a *app) getOperation(ctx context.Context, arg string) (*longrunningpb.Operation, error) {
	return a.api.Operations.GetOperation(ctx, &longrunningpb.GetOperationRequest{Name: operationName(arg)})
}

func (a *app) waitFor(ctx context.Context, args []string) error {
	changes := make([]*change, len(args))
	for i, arg := range args {
		operation, err := a.getOperation(ctx, arg)
		if err != nil {
			return err
		}
		meta := client.MetadataOf(operation)
		changes[i] = &change{name: meta.GetTarget(), verb: strings.ToLower(meta.GetVerb().String()), operation: operation}
	}
	a.follow(ctx, changes)
	return errors.Join(a.conclude(ctx, changes), a.printChanges(changes))
}

func (a *app) showOperation(operation *longrunningpb.Operation) {
	meta := client.MetadataOf(operation)
	a.talk.Line("%s", screen.Bold(operation.GetName()))
	a.showFact("State", outcomeText(operation))
	for _, fact := range [][2]string{
		{"Verb", meta.GetVerb().String()},
		{"Cluster", shortName(meta.GetTarget())},
		{"Rollout", rolloutID(meta.GetRollout())},
		{"Actor", meta.GetActor()},
		{"Started", timeText(meta.GetCreateTime())},
		{"Elapsed", elapsed(meta).String()},
		{"Waiting for", meta.GetWaitingFor()},
		{"Console", meta.GetConsoleUrl()},
	} {
		a.showFact(fact[0], screen.Plain(fact[1]))
	}
	a.showHold(meta.GetHold())
	for line := range strings.Lines(operation.GetError().GetMessage()) {
		a.showFact("Error", screen.Red(strings.TrimSuffix(line, "\n")))
	}
	for i, step := range meta.GetSteps() {
		a.talk.Line("  %d. %s  [%s]%s", i+1, step.GetDescription(), stepText(step.GetState()), evictionMark(step))
		a.showFields(step.GetFields())
	}
	a.showRecordChanges(meta.GetPlan())
	a.showWarnings(meta.GetWarnings())
	a.showFindings(meta)
	for _, effect := range meta.GetPendingEffects() {
		a.talk.Line("  %s %s", screen.Yellow("To come:"), effect)
	}
}

func outcomeText(operation *longrunningpb.Operation) screen.Text {
	switch meta := client.MetadataOf(operation); {
	case operation.GetError().GetCode() == int32(codes.Canceled):
		return screen.Yellow("cancelled")
	case meta.GetHold().GetRejectedBy() != "":
		return screen.Red("rejected")
	case operation.GetError() != nil:
		return screen.Red("failed")
	case operation.GetDone():
		return screen.Green("succeeded")
	case client.IsHeld(operation):
		return screen.Yellow("held: " + strings.ToLower(meta.GetHold().GetWaitingFor().String()))
	case meta.GetCancelRequested():
		return screen.Yellow("cancelling")
	default:
		return screen.Yellow(fmt.Sprintf("running, %d%%", meta.GetProgressPercent()))
	}
}
