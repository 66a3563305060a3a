package cli

import (
	"context"
	"errors"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/slipway/slipway/client"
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
}

func (a *app) planCommand() *cobra.Command {
	var (
		files fileFlags
		out   string
		c     consent
	)
	cmd := &cobra.Command{
		Use:         "plan -f FILE",
		Short:       "Show what applying files would do; exit code 2 if anything",
		Example:     "  slipway plan -f clusters/\n  slipway plan -f clusters/ --out reviewed.json -o markdown",
		Args:        cobra.NoArgs,
		Annotations: map[string]string{string(formatMarkdown): "yes"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			if out == "-" || out == "" && cmd.Flags().Changed("out") {
				return refusef("--out takes the name of a file, not %q", out)
			}
			changes, err := a.planAndSave(ctx, files, out, c)
			if a.output == formatMarkdown && ctx.Err() == nil {
				a.printMarkdown(changes, err, c)
			}
			if err != nil {
				return err
			}
			if err := errors.Join(a.showPlans(ctx, changes, c), a.printChanges(changes)); err != nil {
				return err
			}
			if out != "" {
				a.talk.Line("Saved in %s, for 'slipway apply --plan'.", out)
			}
			if summarize(changes).impact != 0 {
				return exitChanges
			}
			return nil
		},
	}
	files.addFlags(cmd)
	_ = cmd.MarkFlagRequired("file") // the flag exists
	cmd.Flags().StringVar(&out, "out", "", "save the plan in this `file`, for apply --plan")
	c.addPreviewFlag(cmd.Flags())
	cmd.Flags().Var(&c.maxImpact, "max-impact", "as for apply; with --allow-preview, only REPLACE_CLUSTER plans to replace a cluster that cannot migrate")
	return cmd
}

// planAndSave plans files, and saves the plans at out if that is given and all are possible.
func (a *app) planAndSave(ctx context.Context, files fileFlags, out string, c consent) ([]*change, error) {
	if err := clearPlanPath(out); err != nil {
		return nil, err
	}
	changes, err := a.planFiles(ctx, files, c)
	if err != nil || out == "" || summarize(changes).failure != 0 {
		return changes, err
	}
	return changes, writePlanFile(out, changes, files.merge, c)
}

func (a *app) applyCommand() *cobra.Command {
	var (
		files fileFlags
		saved string
		c     consent
	)
	cmd := &cobra.Command{
		Use:   "apply -f FILE | --plan FILE",
		Short: "Create or change clusters to match files",
		Long: `Create or change clusters to match files.

It shows the plans, asks, and follows the work to its end. The server refuses a
request whose plan is no longer the one shown. Removing a file deletes nothing.

With --plan, it applies what 'slipway plan --out' saved. If any cluster's plan is
no longer that, it ends with PLAN_CHANGED and changes nothing.`,
		Example: "  slipway apply -f payments.yaml\n  slipway apply -f clusters/ --yes --max-impact RECREATE_NODES\n  slipway apply --plan reviewed.json --yes",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("plan") {
				return a.applyPlanFile(cmd.Context(), saved, c)
			}
			changes, err := a.planFiles(cmd.Context(), files, c)
			if err != nil {
				return err
			}
			return a.carryOut(cmd.Context(), changes, c)
		},
	}
	files.addFlags(cmd)
	c.addImpactFlags(cmd)
	cmd.Flags().StringVar(&saved, "plan", "", "a `file` from plan --out, to apply in place of --file")
	cmd.MarkFlagsOneRequired("file", "plan")
	for _, inThePlan := range []string{"file", "merge"} {
		cmd.MarkFlagsMutuallyExclusive("plan", inThePlan)
	}
	return cmd
}

func (a *app) takeClassCommand() *cobra.Command {
	var c consent
	cmd := a.onCluster(&cobra.Command{
		Use:   "take-class CLUSTER",
		Short: "Bring a cluster to its class as that is now, even if it is pinned",
	}, func(ctx context.Context, name string) error {
		current, err := a.api.Clusters.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: name})
		if err != nil {
			return err
		}
		if current.GetClass() == "" {
			return refusef("%s has no class; name one in its file, and apply that", shortName(name))
		}
		patch := &slipwayv1.Cluster{Name: name, Class: current.GetClass(), Etag: current.GetEtag()}
		return a.carryOut(ctx, []*change{a.planUpdate(ctx, patch, &fieldmaskpb.FieldMask{Paths: []string{"class"}}, c)}, c)
	})
	c.addImpactFlags(cmd)
	return cmd
}

func (a *app) planFiles(ctx context.Context, files fileFlags, c consent) ([]*change, error) {
	manifests, err := a.readManifests(files.paths)
	if err != nil {
		return nil, err
	}
	changes := make([]*change, len(manifests))
	inParallel(manifests, func(i int, m manifest) {
		changes[i] = a.planUpdate(ctx, m.Message, fileMask(files.merge), c)
		changes[i].source = m.Source
	})
	return changes, nil
}

func fileMask(merge bool) *fieldmaskpb.FieldMask {
	if merge {
		return &fieldmaskpb.FieldMask{}
	}
	return client.WholeSpec()
}

// planUpdate plans to make a cluster as given, creating it if need be.
func (a *app) planUpdate(ctx context.Context, cluster *slipwayv1.Cluster, mask *fieldmaskpb.FieldMask, c consent) *change {
	planned, err := a.api.Plan(ctx, &slipwayv1.UpdateClusterRequest{
		Cluster: cluster, UpdateMask: mask, MaxImpact: c.maxImpact.Plan_Impact, AllowPreview: c.allowPreview, AllowPolicyGap: c.allowPolicyGap,
		IgnoreFreeze: c.ignoreFreeze, AcceptFindings: c.acceptFindings, NotBefore: c.notBefore.at, InWindow: c.inWindow,
	})
	if err != nil {
		return &change{name: cluster.GetName(), verb: a.refusedVerb(ctx, cluster.GetName(), err), err: err}
	}
	if client.IsEmptyPlan(planned.Plan) {
		ch := a.noChange(ctx, planned.Current, planned.Plan)
		ch.update = planned
		return ch
	}
	ch := &change{name: cluster.GetName(), verb: "update", update: planned, plan: planned.Plan}
	if planned.Current == nil {
		ch.verb = "create"
	}
	planned.Request.MaxImpact = planned.Plan.GetImpact() // nothing is sent until that has been agreed to
	ch.send = func(ctx context.Context) (*longrunningpb.Operation, error) { return a.api.Apply(ctx, planned) }
	return ch
}

// refusedVerb returns what a change that could not be planned would have been; "" if the cluster cannot be read.
func (a *app) refusedVerb(ctx context.Context, name string, refusal error) string {
	if exitCodeOf(refusal) != exitRefused {
		return ""
	}
	switch _, err := a.api.Clusters.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: name}); {
	case err == nil:
		return "update"
	case client.ReasonOf(err) == client.NotFound:
		return "create"
	default:
		return ""
	}
}
