package cli

import (
	"cmp"
	"context"
	"path"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
	"github.com/slipway/slipway/internal/document"
)

func (a *app) reconcileCommand() *cobra.Command {
	var c consent
	cmd := a.onCluster(&cobra.Command{
		Use:   "reconcile CLUSTER",
		Short: "Retry what failed, repair drift, or create a missing cluster again",
	}, func(ctx context.Context, name string) error {
		return a.carryOut(ctx, []*change{a.planReconcile(ctx, name, c)}, c)
	})
	c.addImpactFlags(cmd)
	return cmd
}

func (a *app) planReconcile(ctx context.Context, name string, c consent) *change {
	ch := &change{name: name, verb: "reconcile"}
	if _, ch.err = a.api.Clusters.RefreshCluster(ctx, &slipwayv1.RefreshClusterRequest{Name: name}); ch.err != nil {
		return ch
	}
	request := &slipwayv1.ReconcileClusterRequest{
		Name: name, ValidateOnly: true, MaxImpact: c.dryRunImpact(),
		AllowPreview: c.allowPreview, AllowPolicyGap: c.allowPolicyGap, IgnoreFreeze: c.ignoreFreeze, AcceptFindings: c.acceptFindings,
		NotBefore: c.notBefore.at, InWindow: c.inWindow,
	}
	preview, err := a.api.Clusters.ReconcileCluster(ctx, request)
	ch.plan, ch.err = client.MetadataOf(preview).GetPlan(), err
	request.ValidateOnly, request.MaxImpact, request.PlanDigest = false, ch.plan.GetImpact(), ch.plan.GetDigest()
	ch.send = func(ctx context.Context) (*longrunningpb.Operation, error) {
		return a.api.Clusters.ReconcileCluster(ctx, request)
	}
	return ch
}

func (a *app) deleteCommand() *cobra.Command {
	var (
		c       consent
		abandon bool
	)
	cmd := a.onCluster(&cobra.Command{
		Use:   "delete CLUSTER",
		Short: "Delete a cluster and everything in it",
	}, func(ctx context.Context, name string) error {
		cluster, err := a.api.Clusters.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: name})
		if err != nil {
			return err
		}
		// The etag keeps the answer from applying to a cluster that has since taken this name.
		request := &slipwayv1.DeleteClusterRequest{
			Name: name, Etag: cluster.GetEtag(), Abandon: abandon, ValidateOnly: true, NotBefore: c.notBefore.at, InWindow: c.inWindow,
		}
		preview, err := a.api.Clusters.DeleteCluster(ctx, request)
		if err != nil {
			return err
		}
		verb, question := "delete", "Everything in it will be lost."
		if abandon {
			verb, question = "abandon", "It will keep running, and Slipway will forget it."
		}
		a.talk.Line("%s %s %s", screen.Red("-"), verb, screen.Bold(shortName(name)))
		plan := client.MetadataOf(preview).GetPlan()
		a.showWarnings(plan.GetWarnings())
		a.showFindings(plan)
		if err := a.ask(ctx, c, question, path.Base(name)); err != nil {
			return err
		}
		request.ValidateOnly = false
		return a.sendAll(ctx, []*change{{
			name: name, verb: verb, plan: plan,
			send: func(ctx context.Context) (*longrunningpb.Operation, error) {
				return a.api.Clusters.DeleteCluster(ctx, request)
			},
		}}, c)
	})
	cmd.Flags().BoolVar(&abandon, "abandon", false, "drop Slipway's record, and leave the cluster running")
	c.addFlags(cmd)
	c.addTimeFlags(cmd.Flags())
	return cmd
}

func (a *app) protectCommand(on bool) *cobra.Command {
	use, state := "protect", "on"
	if !on {
		use, state = "unprotect", "off"
	}
	return a.onCluster(&cobra.Command{Use: use + " CLUSTER", Short: "Turn deletion protection " + state}, func(ctx context.Context, name string) error {
		operation, err := a.api.Clusters.UpdateCluster(ctx, &slipwayv1.UpdateClusterRequest{
			Cluster: &slipwayv1.Cluster{Name: name, DeletionProtection: &on},
		})
		if err != nil {
			return err
		}
		if client.IsHeld(operation) {
			a.explainHold(operation)
			return cmp.Or[error](a.print(operation, func() {}), exitHeld)
		}
		return a.print(operation, func() { a.talk.Line("Deletion protection is %s for %s.", state, shortName(name)) })
	})
}

func (a *app) pauseCommand() *cobra.Command {
	var request slipwayv1.PauseClusterRequest
	cmd := a.onCluster(&cobra.Command{
		Use:     "pause CLUSTER",
		Short:   "Stop Slipway's writes to a cluster for a while",
		Example: `  slipway pause payments --for 2h --reason "incident 4711"`,
	}, func(ctx context.Context, name string) error {
		request.Name = name
		cluster, err := a.api.Clusters.PauseCluster(ctx, &request)
		if err != nil {
			return err
		}
		return a.print(cluster, func() {
			a.talk.Line("%s is paused until %s. 'slipway resume' ends that sooner.", shortName(name), timeText(cluster.GetPause().GetEndTime()))
		})
	})
	cmd.Flags().Var(flagFor(&request, "duration"), "for", "how long, such as 30m or 2d (default 1h)")
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for whoever meets the pause")
	return cmd
}

func (a *app) resumeCommand() *cobra.Command {
	return a.onCluster(&cobra.Command{Use: "resume CLUSTER", Short: "End a pause"}, func(ctx context.Context, name string) error {
		cluster, err := a.api.Clusters.ResumeCluster(ctx, &slipwayv1.ResumeClusterRequest{Name: name})
		if err != nil {
			return err
		}
		return a.print(cluster, func() { a.talk.Line("%s is not paused.", shortName(name)) })
	})
}

// fieldFlag is a flag that sets a field of a request, spelt as it may be in a file.
type fieldFlag struct {
	message protoreflect.Message
	field   protoreflect.FieldDescriptor
}

func flagFor(request proto.Message, name protoreflect.Name) fieldFlag {
	return fieldFlag{request.ProtoReflect(), request.ProtoReflect().Descriptor().Fields().ByName(name)}
}

func (f fieldFlag) Set(text string) error { return document.SetText(f.message, f.field, text) }
func (f fieldFlag) Type() string          { return f.field.JSONName() }
func (fieldFlag) String() string          { return "" }
