package main

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cli/screen"
	"github.com/slipway/slipway/internal/server/config"
	"github.com/slipway/slipway/internal/store"
	"github.com/slipway/slipway/migrations"
)

func checkConfigCommand() *cobra.Command {
	var url string
	cmd := &cobra.Command{
		Use:   "check-config FILE",
		Short: "Check a configuration, and say which clusters would violate its policies",
		Long: "Check a configuration as a server would. With --database-url, also judge every cluster by its policies,\n" +
			"as GKE had it when last read. It changes nothing and does not call GKE. Violations do not make it fail.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			content, err := os.ReadFile(args[0])
			if err != nil {
				return err
			}
			checked, err := config.Parse(args[0], content)
			if err != nil {
				return err
			}
			out := screen.New(cmd.OutOrStdout())
			for _, warning := range checked.Warnings {
				out.Line("%s %s", screen.Yellow("Warning:"), warning)
			}
			out.Line("%s is valid.", args[0])
			if url == "" {
				return nil
			}
			return forecastCompliance(cmd.Context(), url, checked.Rules, out)
		},
	}
	cmd.Flags().StringVar(&url, "database-url", "", databaseUsage)
	return cmd
}

// forecastCompliance lists every violation of the rules, and marks those that the servers do not report already.
func forecastCompliance(ctx context.Context, url string, rules *admission.Config, out *screen.Screen) error {
	if err := migrations.Check(ctx, url); err != nil {
		return err
	}
	db, err := store.Open(ctx, url, store.Options{Pooled: true}) // works with a pooler or without
	if err != nil {
		return err
	}
	defer db.Close()

	var (
		rows              [][]screen.Text
		judged, violating int
		bySpecAlone       = map[string]int{}
	)
	for batch, err := range db.Judgements(ctx, nil) {
		if err != nil {
			return err
		}
		for _, j := range batch {
			if j.Status.GetObserved() == nil {
				continue
			}
			violations := rules.Judge(j.Resource, j.Status.GetObserved()).Violations
			judged, violating = judged+1, violating+min(len(violations), 1)
			for _, policy := range slices.Sorted(maps.Keys(violations)) {
				rows = append(rows, violationRow(j, policy, violations[policy]))
			}
			for _, policy := range rules.ViolatedBySpec(j.Resource, j.Status.GetObserved()) {
				if _, inGKE := violations[policy]; !inGKE {
					bySpecAlone[policy]++
				}
			}
		}
	}
	if slices.SortStableFunc(rows, func(a, b []screen.Text) int { return strings.Compare(a[0].String(), b[0].String()) }); len(rows) > 0 {
		out.Line("")
		out.Table([]string{"CLUSTER", "TEAM", "VIOLATES", "SINCE", "NOTE"}, rows)
		out.Line("")
	}
	for _, policy := range slices.Sorted(maps.Keys(bySpecAlone)) {
		out.Line("%s %d clusters meet %s as GKE has them, though their specs do not. Does its rule allow for what GKE fills in?",
			screen.Yellow("Warning:"), bySpecAlone[policy], policy)
	}
	out.Line("Clusters that would not comply: %d of %d.", violating, judged)
	return nil
}

func violationRow(j store.Judgement, policy, failure string) []screen.Text {
	since := screen.Yellow("this file")
	if _, already := j.Verdict.Violations[policy]; already {
		since = screen.Plain("before")
	}
	if failure != "" {
		failure = "the rule cannot be evaluated: " + failure
	}
	return []screen.Text{screen.Plain(j.Resource.GetName()), screen.Plain(j.Resource.GetTeam()), screen.Plain(policy), since, screen.Plain(failure)}
}
