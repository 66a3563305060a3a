package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
)

func (a *app) fleetCommand() *cobra.Command {
	var request slipwayv1.SummarizeFleetRequest
	cmd := &cobra.Command{
		Use:   "fleet",
		Short: "Count clusters by state, version, dataplane and trouble",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			summary, err := a.api.Clusters.SummarizeFleet(cmd.Context(), &request)
			if err != nil {
				return err
			}
			return a.print(summary, func() { a.showSummary(summary) })
		},
	}
	cmd.Flags().StringVar(&request.Filter, "filter", "", filterUsage)
	return cmd
}

// showSummary gives each count beside the filter that lists those clusters.
func (a *app) showSummary(summary *slipwayv1.FleetSummary) {
	a.talk.Line("%s", screen.Bold(fmt.Sprint("Clusters: ", summary.GetTotalSize())))
	for _, part := range []struct {
		title, filter string
		counts        map[string]int32
		style         func(string) screen.Text
	}{
		{"STATE", "state = %s", summary.GetStates(), screen.Plain},
		{"VERSION", "version = %q", summary.GetVersions(), screen.Plain},
		{"DATAPLANE", "dataplane = %s", summary.GetDataplanes(), screen.Plain},
		{"NOT TRUE", "conditions.%s != TRUE", summary.GetConditions(), screen.Yellow},
		{"VIOLATED POLICY", "violates = %q", summary.GetViolations(), screen.Yellow},
	} {
		var rows [][]screen.Text
		for _, key := range slices.Sorted(maps.Keys(part.counts)) {
			rows = append(rows, []screen.Text{part.style(key), screen.Plain(strconv.Itoa(int(part.counts[key]))), screen.Faint(fmt.Sprintf(part.filter, key))})
		}
		a.showSection([]string{part.title, "CLUSTERS", "FILTER"}, rows)
	}
}
