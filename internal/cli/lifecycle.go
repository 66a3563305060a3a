package cli

import (
	"cmp"
	"context"
	"path"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/google/uuid"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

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
		if _, err := a.clusters.RefreshCluster(ctx, &slipwayv1.RefreshClusterRequest{Name: name}); err != nil {
			return err
		}
		request := &slipwayv1.ReconcileClusterRequest{
			Name: name, ValidateOnly: true, MaxImpact: c.dryRunImpact(),
			AllowPreview: c.allowPreview, AllowPolicyGap: c.allowPolicyGap, IgnoreFreeze: c.ignoreFreeze, AcceptFindings: c.acceptFindings,
			NotBefore: c.notBefore.at, InWindow: c.inWindow,
		}
		preview, err := a.clusters.ReconcileCluster(ctx, request)
		plan := metadataOf(preview).GetPlan()
		request.ValidateOnly, request.RequestId = false, uuid.NewString()
		request.MaxImpact, request.PlanDigest = plan.GetImpact(), plan.GetDigest()
		return a.carryOut(ctx, []*change{{
			name: name, verb: "reconcile", plan: plan, err: err,
			send: func(ctx context.Context) (*longrunningpb.Operation, error) {
				return a.clusters.ReconcileCluster(ctx, request)
			},
		}}, c)
	})
	c.addImpactFlags(cmd)
	return cmd
}

func (a *app) adoptCommand() *cobra.Command {
	var (
		c       consent
		file    string
		request slipwayv1.AdoptClusterRequest
	)
	cmd := &cobra.Command{
		Use:   "adopt PROJECT/LOCATION/NAME",
		Short: "Take over an existing GKE cluster, changing nothing but a label",
		Long: `Take over an existing GKE cluster, changing nothing but a label.

Without --file, the spec is derived from the cluster; 'slipway export' then prints it.
'slipway list --unmanaged PROJECT' shows what there is to adopt.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			ch := &change{name: longName(args[0]), verb: "adopt"}
			final := &slipwayv1.AdoptClusterRequest{Name: ch.name, ValidateOnly: true}
			if file != "" {
				manifests, err := a.readManifests([]string{file})
				if err != nil {
					return err
				}
				declared := manifests[0].Message
				if len(manifests) > 1 || declared.GetName() != ch.name {
					return refusef("%s must declare %s and no other cluster", file, ch.name)
				}
				final.Spec, final.Team, final.DriftPolicy = declared.GetSpec(), declared.GetTeam(), declared.GetDriftPolicy()
				ch.source = manifests[0].Source
			}
			proto.Merge(final, &request)

			preview, err := a.clusters.AdoptCluster(ctx, final)
			ch.plan, ch.err = metadataOf(preview).GetPlan(), err
			final.ValidateOnly, final.RequestId = false, uuid.NewString()
			ch.send = func(ctx context.Context) (*longrunningpb.Operation, error) {
				return a.clusters.AdoptCluster(ctx, final)
			}
			return a.carryOut(ctx, []*change{ch}, c)
		},
	}
	cmd.Flags().StringVarP(&file, "file", "f", "", "a file with the spec, team and drift policy to manage it by")
	cmd.Flags().StringVar(&request.Team, "team", "", "the team that will own it")
	cmd.Flags().Var(flagFor(&request, "drift_policy"), "drift-policy", "REPORT (the default), CORRECT or ENFORCE")
	c.addFlags(cmd)
	return cmd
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
		cluster, err := a.clusters.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: name})
		if err != nil {
			return err
		}
		// The etag keeps the answer from applying to a cluster that has since taken this name.
		request := &slipwayv1.DeleteClusterRequest{
			Name: name, Etag: cluster.GetEtag(), Abandon: abandon, ValidateOnly: true, NotBefore: c.notBefore.at, InWindow: c.inWindow,
		}
		preview, err := a.clusters.DeleteCluster(ctx, request)
		if err != nil {
			return err
		}
		verb, question := "delete", "Everything in it will be lost."
		if abandon {
			verb, question = "abandon", "It will keep running, and Slipway will forget it."
		}
		a.talk.Line("%s %s %s", screen.Red("-"), verb, screen.Bold(shortName(name)))
		plan := metadataOf(preview).GetPlan()
		a.showWarnings(plan.GetWarnings())
		a.showFindings(plan)
		if err := a.ask(ctx, c, question, path.Base(name)); err != nil {
			return err
		}
		request.ValidateOnly, request.RequestId = false, uuid.NewString()
		return a.sendAll(ctx, []*change{{
			name: name, verb: verb, plan: plan,
			send: func(ctx context.Context) (*longrunningpb.Operation, error) {
				return a.clusters.DeleteCluster(ctx, request)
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
		operation, err := a.clusters.UpdateCluster(ctx, &slipwayv1.UpdateClusterRequest{
			Cluster: &slipwayv1.Cluster{Name: name, DeletionProtection: &on}, RequestId: uuid.NewString(),
		})
		if err != nil {
			return err
		}
		if isHeld(operation) {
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
		request.Name, request.RequestId = name, uuid.NewString()
		cluster, err := a.clusters.PauseCluster(ctx, &request)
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
		cluster, err := a.clusters.ResumeCluster(ctx, &slipwayv1.ResumeClusterRequest{Name: name, RequestId: uuid.NewString()})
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
