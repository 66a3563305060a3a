package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
)

func (a *app) adoptCommand() *cobra.Command {
	var (
		c     consent
		file  string
		all   bool
		flags slipwayv1.AdoptClusterRequest
	)
	cmd := &cobra.Command{
		Use:   "adopt PROJECT/LOCATION/NAME | --all PROJECT",
		Short: "Take over existing GKE clusters, changing nothing but a label",
		Long: `Take over existing GKE clusters, changing nothing but a label.

Without --file, the spec is derived from the cluster; 'slipway export' then prints it.
'slipway list --unmanaged PROJECT' shows what there is to adopt.

With --all, a cluster that cannot be adopted does not stop the others. Run it
again to take up what is left.`,
		Example: "  slipway adopt acme-prod/europe-west1/shop\n  slipway adopt --all acme-prod --team payments --yes",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if all {
				return a.adoptAll(cmd.Context(), strings.TrimPrefix(args[0], "projects/"), &flags, c)
			}
			return a.adoptOne(cmd.Context(), longName(args[0]), file, &flags, c)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "take a project, and adopt every cluster in it that Slipway does not manage")
	cmd.Flags().StringVarP(&file, "file", "f", "", "a file with the spec, team and drift policy to manage it by")
	cmd.Flags().StringVar(&flags.Team, "team", "", "the team that will own it")
	cmd.Flags().Var(flagFor(&flags, "drift_policy"), "drift-policy", "REPORT (the default), CORRECT or ENFORCE")
	cmd.MarkFlagsMutuallyExclusive("all", "file")
	c.addFlags(cmd)
	return cmd
}

func (a *app) adoptOne(ctx context.Context, name, file string, flags *slipwayv1.AdoptClusterRequest, c consent) error {
	declared := manifest{Message: &slipwayv1.Cluster{Name: name}}
	if file != "" {
		manifests, err := a.readManifests([]string{file})
		if err != nil {
			return err
		}
		if declared = manifests[0]; len(manifests) > 1 || declared.Message.GetName() != name {
			return refusef("%s must declare %s and no other cluster", file, name)
		}
	}
	ch := a.planAdoption(ctx, declared.Message, flags)
	ch.source = declared.Source
	return a.carryOut(ctx, []*change{ch}, c)
}

// planAdoption plans to adopt a cluster as it is declared, but for what the flags say.
func (a *app) planAdoption(ctx context.Context, declared *slipwayv1.Cluster, flags *slipwayv1.AdoptClusterRequest) *change {
	request := &slipwayv1.AdoptClusterRequest{
		Name: declared.GetName(), Spec: declared.GetSpec(), Team: declared.GetTeam(), DriftPolicy: declared.GetDriftPolicy(), ValidateOnly: true,
	}
	proto.Merge(request, flags)
	preview, err := a.api.Clusters.AdoptCluster(ctx, request)
	request.ValidateOnly = false
	return &change{
		name: request.GetName(), verb: "adopt", plan: client.MetadataOf(preview).GetPlan(), err: err,
		send: func(ctx context.Context) (*longrunningpb.Operation, error) {
			return a.api.Clusters.AdoptCluster(ctx, request)
		},
	}
}

// adoptAll differs from other commands on many clusters in that a refusal stops only its own cluster.
func (a *app) adoptAll(ctx context.Context, project string, flags *slipwayv1.AdoptClusterRequest, c consent) error {
	found, err := a.findUnmanaged(ctx, project)
	if err != nil {
		return err
	}
	begun, err := a.unfinishedAdoptions(ctx, project)
	if err != nil {
		return err
	}
	unmanaged := slices.DeleteFunc(found.GetClusters(), func(u *slipwayv1.ListUnmanagedClustersResponse_UnmanagedCluster) bool {
		return slices.ContainsFunc(begun, func(ch *change) bool { return ch.name == u.GetName() }) // one that is held has no record yet
	})
	changes := make([]*change, len(unmanaged))
	done := a.showCount("Checked", len(changes))
	inParallel(unmanaged, func(i int, u *slipwayv1.ListUnmanagedClustersResponse_UnmanagedCluster) {
		changes[i] = a.planAdoption(ctx, &slipwayv1.Cluster{Name: u.GetName()}, flags)
		done()
	})
	if ctx.Err() != nil {
		return exitInterrupted
	}
	changes = slices.Concat(changes, begun)

	if a.showAdoptions(project, changes) {
		if err := a.ask(ctx, c, "Go ahead?", "yes"); err != nil {
			return errors.Join(err, a.printChanges(changes))
		}
	}
	err = a.sendAll(ctx, changes, c)
	a.showNotAdopted(changes)
	if err != nil || len(found.GetUnreachable()) == 0 {
		return err
	}
	return fmt.Errorf("clusters in %s may be left; run this again once GKE can be read there", strings.Join(found.GetUnreachable(), ", "))
}

// unfinishedAdoptions returns what earlier runs have left in a project: operations
// to follow, and clusters that got a record but not the label.
func (a *app) unfinishedAdoptions(ctx context.Context, project string) (changes []*change, _ error) {
	operations, err := a.findOperations(ctx, fmt.Sprintf("verb = ADOPT AND target = %q", "projects/"+project+"/*"), 0)
	seen := map[string]bool{}
	for _, operation := range operations { // newest first
		name := client.MetadataOf(operation).GetTarget()
		switch {
		case seen[name]:
		case !operation.GetDone():
			changes = append(changes, &change{name: name, verb: "adopt", operation: operation})
		case operation.GetError() != nil:
			if ch := a.planLabel(ctx, client.MetadataOf(operation)); ch != nil {
				changes = append(changes, ch)
			}
		}
		seen[name] = true
	}
	return changes, err
}

// planLabel plans to finish an adoption that failed, by a reconcile that only writes the label.
// It returns nil if the label has been written since, or the record is gone.
func (a *app) planLabel(ctx context.Context, failed *slipwayv1.OperationMetadata) *change {
	name := failed.GetTarget()
	succeeded, err := a.findOperations(ctx, fmt.Sprintf("target = %q AND createTime > %q AND done AND NOT failed AND (verb = CORRECT OR verb = RECONCILE)",
		name, failed.GetCreateTime().AsTime().Format(time.RFC3339Nano)), 1)
	if len(succeeded) > 0 {
		return nil
	} else if err != nil {
		return &change{name: name, err: err}
	}
	ch := a.planReconcile(ctx, name, consent{})
	switch steps := ch.plan.GetSteps(); {
	case client.ReasonOf(ch.err) == client.NotFound, ch.err == nil && len(steps) == 0:
		return nil
	case slices.ContainsFunc(steps, func(step *slipwayv1.Step) bool { return len(step.GetFields()) > 0 }): // the label is no field of the spec
		ch.err = refusef("its adoption failed, and it has changed since; 'slipway reconcile %s' shows how, and finishes it", shortName(name))
	}
	return ch
}

// showAdoptions prints a line for each cluster, as the plans are all alike, and reports whether any is to be adopted.
func (a *app) showAdoptions(project string, changes []*change) (toAdopt bool) {
	var tally counter
	reported := map[string]bool{} // a wrong flag is the same error for every cluster
	for _, ch := range changes {
		name := screen.Bold(shortName(ch.name))
		switch {
		case ch.err != nil:
			if !reported[ch.err.Error()] {
				a.report(shortName(ch.name), nil, ch.err)
			}
			reported[ch.err.Error()] = true
			tally.add("not possible")
		case ch.send == nil:
			a.talk.Line("%s %s has been asked for, in %s", screen.Faint("="), name, ch.operation.GetName())
			tally.add("begun earlier")
		case ch.verb == "reconcile":
			a.talk.Line("%s finish adopting %s, which keeps the team and the drift policy that it was first given", screen.Yellow("~"), name)
			tally.add("to finish")
			toAdopt = true
		default:
			a.talk.Line("%s adopt %s", screen.Green("+"), name)
			a.showWarnings(ch.plan.GetWarnings())
			tally.add("to adopt")
			toAdopt = true
		}
	}
	if len(changes) == 0 {
		a.talk.Line("%s", screen.Green("Nothing is left to adopt in "+project+"."))
	} else {
		a.talk.Line("\n%s %s. Adopting writes only Slipway's label.", screen.Bold("Plan:"), tally)
	}
	return toAdopt
}

// showNotAdopted names the clusters that are left, as their errors are far above by now.
func (a *app) showNotAdopted(changes []*change) {
	var rows [][]screen.Text
	for _, ch := range changes {
		if _, err := client.ResultOf(ch.operation); ch.err != nil || ch.operation.GetError() != nil {
			why, _, _ := strings.Cut(cmp.Or(ch.err, err).Error(), "\n")
			rows = append(rows, plain(shortName(ch.name), why))
		}
	}
	a.showSection([]string{"NOT ADOPTED", "WHY"}, rows)
}
