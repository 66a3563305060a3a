package cli

import (
	"context"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/spf13/cobra"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

func (a *app) rollbackCommand() *cobra.Command {
	var (
		to int32
		c  consent
	)
	cmd := a.onCluster(&cobra.Command{
		Use:   "rollback CLUSTER",
		Short: "Apply an earlier revision again",
		Long: `Apply an earlier revision's spec, class, annotations and drift policy, as a new
revision. The class comes back as the cluster had it then. A change that failed is
not tried again. The plan warns of that, and of what cannot be undone.
'slipway history' lists the revisions.`,
		Example: "  slipway rollback payments --to 3",
	}, func(ctx context.Context, name string) error {
		current, err := a.api.Clusters.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: name})
		if err != nil {
			return err
		}
		earlier, err := a.revisionOf(ctx, current, to)
		if err != nil {
			return err
		}
		a.talk.Line("Going back from revision %d to revision %d, made by %s.\n", current.GetRevision(), earlier.GetRevision(), earlier.GetActor())
		return a.carryOut(ctx, []*change{a.planRollback(ctx, current, earlier.GetRevision(), c)}, c)
	})
	cmd.Flags().Int32Var(&to, "to", 0, "the `revision` to go back to (default: the one before the current)")
	c.addImpactFlags(cmd)
	return cmd
}

func (a *app) planRollback(ctx context.Context, current *slipwayv1.Cluster, revision int32, c consent) *change {
	request := &slipwayv1.RollbackClusterRequest{
		Name: current.GetName(), Etag: current.GetEtag(), Revision: revision, ValidateOnly: true,
		MaxImpact: c.dryRunImpact(), AllowPreview: c.allowPreview, AllowPolicyGap: c.allowPolicyGap, IgnoreFreeze: c.ignoreFreeze, AcceptFindings: c.acceptFindings,
		NotBefore: c.notBefore.at, InWindow: c.inWindow,
	}
	preview, err := a.api.Clusters.RollbackCluster(ctx, request)
	plan := client.MetadataOf(preview).GetPlan()
	if err == nil && client.IsEmptyPlan(plan) {
		return a.noChange(ctx, current, plan)
	}
	request.ValidateOnly = false
	request.MaxImpact, request.PlanDigest = plan.GetImpact(), plan.GetDigest()
	return &change{
		name: current.GetName(), verb: "update", plan: plan, err: err,
		send: func(ctx context.Context) (*longrunningpb.Operation, error) {
			return a.api.Clusters.RollbackCluster(ctx, request)
		},
	}
}

// revisionOf returns the numbered revision, or for 0 the one before the current.
func (a *app) revisionOf(ctx context.Context, cluster *slipwayv1.Cluster, number int32) (*slipwayv1.ClusterRevision, error) {
	if number == 0 {
		if number = cluster.GetRevision() - 1; number < 1 {
			return nil, refusef("%s has only one revision", shortName(cluster.GetName()))
		}
	}
	revisions, err := a.listRevisions(ctx, cluster.GetName(), max(1, int(cluster.GetRevision()-number)+1))
	if err != nil {
		return nil, err
	}
	for _, revision := range revisions {
		if revision.GetRevision() == number {
			return revision, nil
		}
	}
	return nil, refusef("%s has no revision %d; 'slipway history' lists them", shortName(cluster.GetName()), number)
}
