package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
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
revision. The plan warns of what cannot be undone. 'slipway history' lists the revisions.`,
		Example: "  slipway rollback payments --to 3",
	}, func(ctx context.Context, name string) error {
		current, err := a.clusters.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: name})
		if err != nil {
			return err
		}
		earlier, err := a.revisionOf(ctx, current, to)
		if err != nil {
			return err
		}
		a.talk.Line("Going back from revision %d to revision %d, made by %s.\n", current.GetRevision(), earlier.GetRevision(), earlier.GetActor())

		old := earlier.GetCluster()
		ch := a.planUpdate(ctx, &slipwayv1.Cluster{
			Name: name, Etag: current.GetEtag(),
			Spec: old.GetSpec(), Class: old.GetClass(), Annotations: old.GetAnnotations(), DriftPolicy: old.GetDriftPolicy(),
		}, []string{"spec", "class", "annotations", "driftPolicy"}, c)
		if ch.plan != nil {
			ch.plan.Warnings = append(ch.plan.Warnings, cannotUndo(current, old)...)
		}
		return a.carryOut(ctx, []*change{ch}, c)
	})
	cmd.Flags().Int32Var(&to, "to", 0, "the `revision` to go back to (default: the one before the current)")
	c.addImpactFlags(cmd.Flags())
	return cmd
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

// cannotUndo warns of what applying old again will not bring back. Settings that
// old left unset are not here, because the server warns of those in every plan.
func cannotUndo(current, old *slipwayv1.Cluster) (warnings []*slipwayv1.Warning) {
	warn := func(at field.Path, format string, args ...any) {
		warnings = append(warnings, &slipwayv1.Warning{Field: string(at), Message: fmt.Sprintf(format, args...)})
	}
	now, then := current.GetEffectiveSpec(), old.GetEffectiveSpec()
	if now.GetMinVersion() != then.GetMinVersion() {
		warn(field.Spec.Child("minVersion"), "an upgrade cannot be undone: the control plane will not go below %s", current.GetStatus().GetControlPlaneVersion())
	}
	for _, pool := range then.GetNodePools() {
		i := slices.IndexFunc(now.GetNodePools(), func(p *slipwayv1.NodePool) bool { return p.GetName() == pool.GetName() })
		if i < 0 {
			warn(field.Pool(pool.GetName()), "its removal cannot be undone: it comes back with new nodes and empty disks")
		} else if now.GetNodePools()[i].GetMinVersion() != pool.GetMinVersion() {
			warn(field.Pool(pool.GetName()).Child("minVersion"), "an upgrade cannot be undone: nodes are never downgraded")
		}
	}
	const kept = "is not rolled back; apply a file to change it"
	if current.GetTeam() != old.GetTeam() {
		warn("team", kept)
	}
	if current.GetDeletionProtection() != old.GetDeletionProtection() {
		warn("deletionProtection", kept)
	}
	if current.GetTtl().AsDuration() != old.GetTtl().AsDuration() {
		warn("ttl", kept)
	}
	return warnings
}
