package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
	"github.com/slipway/slipway/internal/field"
)

func (a *app) historyCommand() *cobra.Command {
	var (
		events bool
		limit  uint
	)
	cmd := a.onCluster(&cobra.Command{
		Use:   "history CLUSTER",
		Short: "Show who changed what: a cluster's revisions, or its events",
	}, func(ctx context.Context, name string) error {
		if events {
			return a.showEvents(ctx, name, int(limit))
		}
		return a.showRevisions(ctx, name, int(limit))
	})
	cmd.Flags().BoolVar(&events, "events", false, "show events, changes from outside among them")
	cmd.Flags().UintVar(&limit, "limit", 20, "the most to show, newest first; 0 for all")
	return cmd
}

func (a *app) listRevisions(ctx context.Context, name string, limit int) ([]*slipwayv1.ClusterRevision, error) {
	return collect(a.api.ListClusterRevisions(ctx, &slipwayv1.ListClusterRevisionsRequest{Parent: name, PageSize: pageSize(limit)}), limit)
}

func (a *app) showRevisions(ctx context.Context, name string, limit int) error {
	fetch := limit
	if limit > 0 {
		fetch++ // the oldest that is shown is compared with the one before it
	}
	revisions, err := a.listRevisions(ctx, name, fetch)
	if err != nil {
		return err
	}
	shown := revisions
	if limit > 0 {
		shown = revisions[:min(limit, len(revisions))]
	}
	return a.print(&slipwayv1.ListClusterRevisionsResponse{Revisions: shown}, func() {
		for i, r := range shown {
			a.talk.Line("%s  %s  by %s  %s", screen.Bold(fmt.Sprint("Revision ", r.GetRevision())), timeText(r.GetCreateTime()), r.GetActor(), screen.Faint(r.GetOperation()))
			if i+1 < len(revisions) {
				a.showFields(changesBetween(revisions[i+1].GetCluster(), r.GetCluster()))
			}
		}
	})
}

func changesBetween(older, newer *slipwayv1.Cluster) []*slipwayv1.FieldChange {
	besideSpec := func(c *slipwayv1.Cluster) field.Values {
		c = writable(c)
		c.Spec = nil
		return field.Flatten(c)
	}
	return append(besideSpec(older).ChangesTo(besideSpec(newer)), field.SpecChanges(older, newer)...)
}

func (a *app) showEvents(ctx context.Context, name string, limit int) error {
	events, err := collect(a.api.ListClusterEvents(ctx, &slipwayv1.ListClusterEventsRequest{Parent: name, PageSize: pageSize(limit)}), limit)
	if err != nil {
		return err
	}
	return a.print(&slipwayv1.ListClusterEventsResponse{Events: events}, func() {
		rows := make([][]screen.Text, len(events))
		for i, e := range events {
			rows[i] = plain(timeText(e.GetCreateTime()), rolloutID(e.GetRollout()), e.GetType().String(), e.GetActor(), e.GetMessage())
		}
		a.talk.Table(withoutEmptyColumn("ROLLOUT", []string{"TIME", "ROLLOUT", "EVENT", "ACTOR", "MESSAGE"}, rows))
	})
}
