package cli

import (
	"context"
	"errors"
	"slices"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/google/uuid"
	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// fileFlags say which files a command reads, and what they mean.
type fileFlags struct {
	paths []string
	merge bool
}

func (f *fileFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.paths, "file", "f", nil, "a YAML or JSON file, a folder of them, or - for standard input (repeatable)")
	cmd.Flags().BoolVar(&f.merge, "merge", false, "only add and change; without it, a file is the cluster's whole spec")
	_ = cmd.MarkFlagRequired("file") // the flag exists
}

func (a *app) planCommand() *cobra.Command {
	var (
		files fileFlags
		c     consent
	)
	cmd := &cobra.Command{
		Use:     "plan -f FILE",
		Short:   "Show what applying files would do; exit code 2 if anything",
		Example: "  slipway plan -f clusters/",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			changes, err := a.planFiles(cmd.Context(), files, c)
			if err != nil {
				return err
			}
			if err := errors.Join(a.showPlans(cmd.Context(), changes, c), a.printChanges(changes)); err != nil {
				return err
			}
			if slices.ContainsFunc(changes, func(ch *change) bool { return ch.send != nil }) {
				return exitChanges
			}
			return nil
		},
	}
	files.addFlags(cmd)
	c.addPreviewFlag(cmd.Flags())
	cmd.Flags().Var(&c.maxImpact, "max-impact", "as for apply; with --allow-preview, only REPLACE_CLUSTER plans to replace a cluster that cannot migrate")
	return cmd
}

func (a *app) applyCommand() *cobra.Command {
	var (
		files fileFlags
		c     consent
	)
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Create or change clusters to match files",
		Long: `Create or change clusters to match files.

It shows the plans, asks, and follows the work to its end. The server refuses a
request whose plan is no longer the one shown. Removing a file deletes nothing.`,
		Example: "  slipway apply -f payments.yaml\n  slipway apply -f clusters/ --yes --max-impact RECREATE_NODES",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			changes, err := a.planFiles(cmd.Context(), files, c)
			if err != nil {
				return err
			}
			return a.carryOut(cmd.Context(), changes, c)
		},
	}
	files.addFlags(cmd)
	c.addImpactFlags(cmd)
	return cmd
}

func (a *app) takeClassCommand() *cobra.Command {
	var c consent
	cmd := a.onCluster(&cobra.Command{
		Use:   "take-class CLUSTER",
		Short: "Bring a cluster to its class as that is now, even if it is pinned",
	}, func(ctx context.Context, name string) error {
		current, err := a.clusters.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: name})
		if err != nil {
			return err
		}
		if current.GetClass() == "" {
			return refusef("%s has no class; name one in its file, and apply that", shortName(name))
		}
		patch := &slipwayv1.Cluster{Name: name, Class: current.GetClass(), Etag: current.GetEtag()}
		return a.carryOut(ctx, []*change{a.planUpdate(ctx, patch, []string{"class"}, c)}, c)
	})
	c.addImpactFlags(cmd)
	return cmd
}

func (a *app) planFiles(ctx context.Context, files fileFlags, c consent) ([]*change, error) {
	manifests, err := a.readManifests(files.paths)
	if err != nil {
		return nil, err
	}
	mask := []string{"*"}
	if files.merge {
		mask = nil
	}
	changes := make([]*change, len(manifests))
	inParallel(manifests, func(i int, m manifest) {
		changes[i] = a.planUpdate(ctx, m.Message, mask, c)
		changes[i].source = m.Source
	})
	return changes, nil
}

// planUpdate plans to make a cluster as given, creating it if need be.
func (a *app) planUpdate(ctx context.Context, cluster *slipwayv1.Cluster, paths []string, c consent) *change {
	ch := &change{name: cluster.GetName(), verb: "update"}
	current, err := a.clusters.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: ch.name})
	if status.Code(err) == codes.NotFound {
		ch.verb = "create"
	} else if err != nil {
		return &change{name: ch.name, err: err}
	}

	mask := &fieldmaskpb.FieldMask{Paths: paths}
	ch.plan, ch.err = a.clusters.PlanCluster(ctx, &slipwayv1.PlanClusterRequest{
		Cluster: cluster, UpdateMask: mask, AllowPreview: c.allowPreview, AllowPolicyGap: c.allowPolicyGap, MaxImpact: c.maxImpact.Plan_Impact,
	})
	if ch.err != nil {
		return ch
	}
	if isEmpty(ch.plan) {
		return a.noChange(ctx, current, ch.plan)
	}
	request := &slipwayv1.UpdateClusterRequest{
		Cluster: cluster, UpdateMask: mask, AllowMissing: ch.verb == "create", RequestId: uuid.NewString(),
		PlanDigest: ch.plan.GetDigest(), MaxImpact: ch.plan.GetImpact(), AllowPreview: c.allowPreview, AllowPolicyGap: c.allowPolicyGap,
		IgnoreFreeze: c.ignoreFreeze, AcceptFindings: c.acceptFindings, NotBefore: c.notBefore.at, InWindow: c.inWindow,
	}
	ch.send = func(ctx context.Context) (*longrunningpb.Operation, error) {
		return a.clusters.UpdateCluster(ctx, request)
	}
	return ch
}
