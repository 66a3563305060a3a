package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/envflag"
)

// shortName turns projects/P/locations/L/clusters/NAME into P/L/NAME.
func shortName(name string) string {
	if parts := strings.Split(name, "/"); len(parts) == 6 {
		return parts[1] + "/" + parts[3] + "/" + parts[5]
	}
	return name
}

// longName undoes shortName.
func longName(name string) string {
	if parts := strings.Split(name, "/"); len(parts) == 3 {
		return fmt.Sprintf("projects/%s/locations/%s/clusters/%s", parts[0], parts[1], parts[2])
	}
	return name
}

// resolve returns the full name of the cluster that an argument means.
func (a *app) resolve(ctx context.Context, arg string) (string, error) {
	if strings.Contains(arg, "/") {
		return longName(arg), nil
	}
	candidates, err := a.listClusters(ctx, &slipwayv1.ListClustersRequest{Filter: fmt.Sprintf("name = %q", "*/clusters/"+arg)})
	if err != nil {
		return "", err
	}
	var matches []string
	for _, cluster := range candidates {
		// To the filter, a * in arg was a wildcard.
		if strings.HasSuffix(cluster.GetName(), "/clusters/"+arg) {
			matches = append(matches, shortName(cluster.GetName()))
		}
	}
	switch len(matches) {
	case 0:
		return "", refusef("no cluster is named %q; 'slipway list' shows them all", arg)
	case 1:
		return longName(matches[0]), nil
	default:
		return "", refusef("%d clusters are named %q; name one of them:\n%s", len(matches), arg, strings.Join(matches, "\n"))
	}
}

// onCluster makes cmd a command whose one argument is a cluster.
func (a *app) onCluster(cmd *cobra.Command, run func(ctx context.Context, name string) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), a.completeCluster
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, err := a.resolve(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return run(cmd.Context(), name)
	}
	return cmd
}

// connectToComplete connects anew, as Cobra parses the flags of the command that is
// being completed only after the usual connection was made.
func (a *app) connectToComplete(cmd *cobra.Command) error {
	a.disconnect()
	if err := envflag.Apply(cmd.Flags()); err != nil {
		return err
	}
	return a.connect()
}

func (a *app) completeCluster(cmd *cobra.Command, _ []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if a.connectToComplete(cmd) != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	last := prefix[strings.LastIndex(prefix, "/")+1:]
	clusters, err := a.listClusters(cmd.Context(), &slipwayv1.ListClustersRequest{Filter: fmt.Sprintf("name = %q", "*"+last+"*")})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	var names []cobra.Completion
	for _, cluster := range clusters {
		short := shortName(cluster.GetName())
		if id := short[strings.LastIndex(short, "/")+1:]; strings.HasPrefix(short, prefix) {
			names = append(names, short)
		} else if strings.HasPrefix(id, prefix) {
			names = append(names, id)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) listClusters(ctx context.Context, request *slipwayv1.ListClustersRequest) ([]*slipwayv1.Cluster, error) {
	request.PageSize = maxPage
	return collect(a.api.ListClusters(ctx, request), 0)
}

// selectClusters returns the clusters that args name, or else those that match filter.
func (a *app) selectClusters(ctx context.Context, args []string, filter string) ([]*slipwayv1.Cluster, error) {
	if len(args) == 0 {
		return a.listClusters(ctx, &slipwayv1.ListClustersRequest{Filter: filter})
	}
	if filter != "" {
		return nil, refusef("give clusters or --filter, not both")
	}
	clusters := make([]*slipwayv1.Cluster, len(args))
	for i, arg := range args {
		name, err := a.resolve(ctx, arg)
		if err != nil {
			return nil, err
		}
		if clusters[i], err = a.api.Clusters.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: name}); err != nil {
			return nil, err
		}
	}
	return clusters, nil
}
