package cli

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
)

const filterUsage = `a filter, such as 'team = "payments" AND labels.env = "prod"'`

func (a *app) listCommand() *cobra.Command {
	var (
		request   slipwayv1.ListClustersRequest
		unmanaged string
	)
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List clusters",
		Example: `  slipway list --filter 'conditions.NetworkPolicyEnforced != TRUE'
  slipway list --filter 'version < "1.34"' --order-by version -o csv`,
		Args:        cobra.NoArgs,
		Annotations: map[string]string{string(formatCSV): "yes"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if unmanaged != "" {
				return a.listUnmanaged(cmd.Context(), unmanaged)
			}
			clusters, err := a.listClusters(cmd.Context(), &request)
			if err != nil {
				return err
			}
			if a.output == formatCSV {
				return a.data.CSV(clusterRecords(clusters))
			}
			return a.print(&slipwayv1.ListClustersResponse{Clusters: clusters, TotalSize: int32(len(clusters))}, func() {
				if len(clusters) == 0 {
					a.errs.Line("No clusters found.")
					return
				}
				a.showClusters(clusters)
			})
		},
	}
	cmd.Flags().StringVar(&request.Filter, "filter", "", filterUsage)
	cmd.Flags().StringVar(&request.OrderBy, "order-by", "", `fields to sort by, such as "team, createTime desc"`)
	cmd.Flags().StringVar(&unmanaged, "unmanaged", "", "list instead the GKE clusters in this `project` that Slipway does not manage")
	cmd.MarkFlagsMutuallyExclusive("unmanaged", "filter")
	cmd.MarkFlagsMutuallyExclusive("unmanaged", "order-by")
	return cmd
}

func (a *app) showClusters(clusters []*slipwayv1.Cluster) {
	rows := make([][]screen.Text, len(clusters))
	for i, c := range clusters {
		var drift screen.Text
		if n := len(c.GetStatus().GetDrift()); n > 0 {
			drift = screen.Yellow(strconv.Itoa(n))
		}
		rows[i] = []screen.Text{
			screen.Plain(shortName(c.GetName())), screen.Plain(c.GetTeam()), stateText(c), screen.Plain(c.GetStatus().GetControlPlaneVersion()),
			dataplaneText(c), policyText(c), drift, screen.Red(troubleOf(c)),
		}
	}
	a.talk.Table(withoutEmptyColumn("TROUBLE", []string{"CLUSTER", "TEAM", "STATE", "VERSION", "DATAPLANE", "POLICY", "DRIFT", "TROUBLE"}, rows))
}

func (a *app) findUnmanaged(ctx context.Context, project string) (*slipwayv1.ListUnmanagedClustersResponse, error) {
	found, err := a.api.Clusters.ListUnmanagedClusters(ctx, &slipwayv1.ListUnmanagedClustersRequest{Parent: "projects/" + project})
	for _, zone := range found.GetUnreachable() {
		a.errs.Line("%s GKE could not read %s, so its clusters may be left out.", screen.Yellow("Warning:"), zone)
	}
	return found, err
}

func (a *app) listUnmanaged(ctx context.Context, project string) error {
	found, err := a.findUnmanaged(ctx, project)
	if err != nil {
		return err
	}
	if a.output == formatCSV {
		return a.data.CSV(unmanagedRecords(found))
	}
	return a.print(found, func() {
		var rows [][]screen.Text
		for _, c := range found.GetClusters() {
			var note screen.Text
			if c.GetClaimed() {
				note = screen.Yellow("labelled by another Slipway")
			}
			rows = append(rows, []screen.Text{screen.Plain(shortName(c.GetName())), screen.Plain(c.GetState()), screen.Plain(c.GetControlPlaneVersion()), note})
		}
		if len(rows) == 0 {
			a.errs.Line("No unmanaged clusters found.")
			return
		}
		a.talk.Table([]string{"CLUSTER", "STATE", "VERSION", "NOTE"}, rows)
	})
}

func (a *app) driftCommand() *cobra.Command {
	var filter string
	cmd := &cobra.Command{
		Use:   "drift [CLUSTER...]",
		Short: "Show what was changed from outside; exit code 2 if anything",
		Long: `Show what was changed from outside; exit code 2 if anything.

Named clusters are read from GKE now. Without names, it reports the last sweep of the fleet.`,
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			clusters, err := a.selectClusters(cmd.Context(), args, filter)
			if err == nil && len(args) > 0 {
				err = a.refreshAll(cmd.Context(), clusters)
			}
			if err != nil {
				return err
			}
			return a.reportDrift(clusters)
		},
	}
	cmd.Flags().StringVar(&filter, "filter", "", filterUsage)
	return cmd
}

func (a *app) refreshAll(ctx context.Context, clusters []*slipwayv1.Cluster) error {
	errs := make([]error, len(clusters))
	inParallel(clusters, func(i int, c *slipwayv1.Cluster) {
		clusters[i], errs[i] = a.api.Clusters.RefreshCluster(ctx, &slipwayv1.RefreshClusterRequest{Name: c.GetName()})
	})
	return cmp.Or(errs...)
}

// reportDrift says "No drift" only if every cluster could be checked.
func (a *app) reportDrift(clusters []*slipwayv1.Cluster) error {
	var (
		drifted []*slipwayv1.Cluster
		outcome error
	)
	for _, c := range clusters {
		if len(c.GetStatus().GetDrift()) > 0 || c.GetState() == slipwayv1.Cluster_MISSING {
			drifted = append(drifted, c)
		} else if swept := conditionOf(c, "Swept"); swept.GetStatus() == slipwayv1.Condition_FALSE {
			a.errs.Line("%s %s: %s", screen.Red("Error:"), shortName(c.GetName()), swept.GetMessage())
			outcome = exitFailed
		}
	}
	if len(drifted) > 0 && outcome == nil {
		outcome = exitChanges
	}
	return errors.Join(a.print(&slipwayv1.ListClustersResponse{Clusters: drifted}, func() {
		if len(drifted) > 0 {
			a.showDrift(drifted)
		} else if outcome == nil {
			a.talk.Line("%s", screen.Green("No drift."))
		}
	}), outcome)
}

func (a *app) showDrift(clusters []*slipwayv1.Cluster) {
	var rows [][]screen.Text
	for _, c := range clusters {
		name := screen.Plain(shortName(c.GetName()))
		if c.GetState() == slipwayv1.Cluster_MISSING {
			rows = append(rows, []screen.Text{name, screen.Plain("(the cluster)"), screen.Plain("exists"), screen.Red("deleted")})
		}
		for _, d := range c.GetStatus().GetDrift() {
			rows = append(rows, []screen.Text{name, screen.Plain(d.GetField()), screen.Plain(d.GetDesired()), screen.Yellow(d.GetActual())})
		}
	}
	a.talk.Table([]string{"CLUSTER", "FIELD", "DESIRED", "ACTUAL"}, rows)
	a.talk.Line("\n'slipway reconcile CLUSTER' repairs it.")
}
