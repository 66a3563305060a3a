package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
	"github.com/slipway/slipway/internal/document"
)

func (a *app) eventsCommand() *cobra.Command {
	var (
		request = &slipwayv1.ListEventsRequest{PageSize: maxPage}
		since   string
		follow  bool
	)
	cmd := &cobra.Command{
		Use:   "events [CLUSTER]",
		Short: "Show what has happened to clusters, deleted ones too, and to rollouts, oldest first",
		Example: `  slipway events checkout --since 7d
  slipway events --follow --since 0s --filter 'type = OPERATION_FAILED'`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if request.Filter, err = eventFilter(request.GetFilter(), args, since); err != nil {
				return err
			}
			if follow {
				return a.followEvents(cmd.Context(), request)
			}
			return a.listEvents(cmd.Context(), request)
		},
	}
	cmd.Flags().StringVar(&request.Filter, "filter", "", `a filter, such as 'actor = "user:*" AND fields:"nodePools"'`)
	cmd.Flags().StringVar(&since, "since", "", "only those of the last `duration`, such as 7d, or since a time such as 2027-01-02T15:04:05Z")
	cmd.Flags().StringVar(&request.After, "after", "", "only those after this `cursor`, which -o json prints")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on, and show each as it comes; with -o json, one to a line")
	return cmd
}

// eventFilter narrows a filter to a cluster, if there is one, and to the time since.
func eventFilter(filter string, cluster []string, since string) (string, error) {
	var terms []string
	if strings.TrimSpace(filter) != "" {
		terms = append(terms, "("+filter+")")
	}
	for _, name := range cluster { // not resolved, as it may be gone
		switch name = longName(name); strings.Count(name, "/") {
		case 0:
			name = "*/clusters/" + name
		case 5:
		default:
			return "", refusef("%q is no cluster's name; write NAME, or PROJECT/LOCATION/NAME", name)
		}
		terms = append(terms, fmt.Sprintf("cluster = %q", name))
	}
	if since != "" {
		start, err := time.Parse(time.RFC3339, since)
		if ago, ok := document.ParseDuration(since); ok && ago >= 0 {
			start = time.Now().Add(-ago)
		} else if err != nil {
			return "", refusef("--since is %q; give a duration such as 7d or 90m, or a time with its zone such as 2027-01-02T15:04:05Z", since)
		}
		terms = append(terms, fmt.Sprintf("createTime >= %q", start.UTC().Format(time.RFC3339Nano)))
	}
	if len(terms) == 1 && filter != "" {
		return filter, nil // so that an error quotes it as it was typed
	}
	return strings.Join(terms, " AND "), nil
}

func (a *app) listEvents(ctx context.Context, request *slipwayv1.ListEventsRequest) error {
	all := &slipwayv1.ListEventsResponse{}
	for page, err := range a.api.Events(ctx, request) {
		if err != nil {
			return err
		}
		all.Events, all.Cursor = append(all.Events, page.GetEvents()...), page.GetCursor()
	}
	return a.print(all, func() {
		if len(all.GetEvents()) == 0 {
			a.errs.Line("No events found.")
			return
		}
		rows := make([][]screen.Text, len(all.GetEvents()))
		for i, e := range all.GetEvents() {
			rows[i] = plain(timeText(e.GetCreateTime()), shortName(e.GetCluster()), rolloutID(e.GetRollout()), e.GetType().String(), e.GetActor(), e.GetMessage())
		}
		a.talk.Table(withoutEmptyColumn("ROLLOUT", []string{"TIME", "CLUSTER", "ROLLOUT", "EVENT", "ACTOR", "MESSAGE"}, rows))
	})
}

// followEvents goes on until it is interrupted. Once it has begun, it outlasts a server that is away.
func (a *app) followEvents(ctx context.Context, request *slipwayv1.ListEventsRequest) error {
	for page, err := range a.api.FollowEvents(ctx, request) {
		if err != nil {
			return err
		}
		for _, e := range page.GetEvents() {
			if err := a.printEvent(e); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *app) printEvent(e *slipwayv1.ClusterEvent) error {
	if a.output == formatTable {
		about := strings.TrimSpace(shortName(e.GetCluster()) + " " + e.GetRollout())
		a.talk.Line("%s  %s  %s  %s  %s", timeText(e.GetCreateTime()), about, e.GetType(), e.GetActor(), e.GetMessage())
		return nil
	}
	value, err := protojson.Marshal(e)
	if err != nil {
		return err
	}
	if a.output == formatJSON {
		return a.data.JSONLine(value)
	}
	a.data.Line("---")
	return a.data.YAML(value)
}
