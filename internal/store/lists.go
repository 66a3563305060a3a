package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/db"
	"github.com/slipway/slipway/internal/store/query"
)

// sqlc cannot express a caller's filter and order, so lists are built here.

// A Reach is the clusters that someone may see. The zero value is none.
type Reach struct {
	Everything bool
	// Projects lists, by team, the projects in which that team's clusters are.
	Projects map[string][]string
}

// limits takes the SQL for a row's team and project.
func (r Reach) limits(team, project string) []query.Limit {
	if r.Everything {
		return nil
	}
	teams, pairs := slices.Sorted(maps.Keys(r.Projects)), []string{}
	for _, name := range teams {
		for _, id := range r.Projects[name] {
			pairs = append(pairs, id+"/"+name) // a project's id has no slash
		}
	}
	// The first is implied by the second, but can use an index.
	return []query.Limit{{Column: team, Values: teams}, {Column: project + " || '/' || " + team, Values: pairs}}
}

var clusterTable = query.Table{
	Select: `c.resource, c.state, c.status, c.location, c.wake = c.observed_wake AND c.memory -> 'readError' IS NULL,
		p.sweep_time, p.sweep_error, p.partial_sweep_time, p.unlisted_zones`,
	Bytes: "octet_length(c.resource) + octet_length(c.status)",
	From:  "clusters c JOIN projects p ON p.id = c.project",
	Key:   query.Text("c.name"),
	Columns: map[string]query.Column{
		"name":               query.Text("c.name").Sortable(),
		"project":            query.Text("c.project").Sortable(),
		"location":           query.Text("c.location").Sortable(),
		"team":               query.Text("c.team").Sortable(),
		"class":              query.Text("c.class").Sortable(),
		"state":              query.Enum("c.state", slipwayv1.Cluster_State_value).Sortable(),
		"createTime":         query.Time("c.create_time").Sortable(),
		"updateTime":         query.Time("c.update_time").Sortable(),
		"expireTime":         query.Time("c.expire_time"),
		"driftPolicy":        query.Enum("c.drift_policy", slipwayv1.Cluster_DriftPolicy_value),
		"deletionProtection": query.Bool("c.deletion_protection"),
		"drifted":            query.Bool("c.drifted"),
		"mode":               query.Enum("c.mode", slipwayv1.ClusterSpec_Mode_value),
		"dataplane":          query.Enum("c.dataplane", slipwayv1.Networking_Dataplane_value),
		"releaseChannel":     query.Enum("c.release_channel", slipwayv1.ClusterSpec_ReleaseChannel_value),
		"version":            query.Text("c.version"),
		"labels":             query.Map("c.labels"),
		"annotations":        query.Map("c.annotations"),
	},
	Aliases: map[string]string{
		"spec.labels": "labels", "spec.mode": "mode", "spec.releaseChannel": "releaseChannel", "spec.networking.dataplane": "dataplane",
	},
}

// A ClusterList says which clusters to list, and how much of each.
type ClusterList struct {
	query.Request
	Reach Reach
	// Project and Location narrow the list, unless they are empty.
	Project, Location string
	// Full includes all of what was observed, not just its outline.
	Full bool
}

// ListClusters returns a page of clusters, and the token of the next.
func (s *Store) ListClusters(ctx context.Context, l ClusterList) ([]*slipwayv1.Cluster, string, error) {
	l.Limits = l.Reach.limits("c.team", "c.project")
	if l.Project != "" {
		l.Limits = append(l.Limits, query.Limit{Column: "c.project", Values: []string{l.Project}})
	}
	if l.Location != "" {
		l.Limits = append(l.Limits, query.Limit{Column: "c.location", Values: []string{l.Location}})
	}
	var row db.ViewClusterRow
	table, columns := clusterTable, []any{
		&row.Resource, &row.State, &row.Status, &row.Location, &row.Current, &row.SweepTime, &row.SweepError, &row.PartialSweepTime, &row.UnlistedZones,
	}
	if l.Full {
		table.Select, columns = table.Select+", c.observed", append(columns, &row.Observed)
		table.Bytes += " + coalesce(octet_length(c.observed), 0)"
	}
	return list(ctx, s, table, l.Request, columns, func(x *codec) *slipwayv1.Cluster { return x.view(row) })
}

// View returns a cluster as the API shows it.
func (s *Store) View(ctx context.Context, name spec.Name) (*slipwayv1.Cluster, error) {
	row, err := s.q.ViewCluster(ctx, name.String())
	if err != nil {
		return nil, notFound(err)
	}
	var x codec
	shown := x.view(row)
	return shown, x.err
}

func (c *codec) view(row db.ViewClusterRow) *slipwayv1.Cluster {
	shown := decode[slipwayv1.Cluster](c, row.Resource)
	shown.State = slipwayv1.Cluster_State(slipwayv1.Cluster_State_value[row.State])
	shown.Status, shown.Pause = c.decodeStatus(row.Status, row.Observed), cluster.PauseOf(shown, time.Now())
	sweeps := cluster.Sweeps{Complete: orZero(row.SweepTime), Partial: orZero(row.PartialSweepTime), Unlisted: row.UnlistedZones, Error: row.SweepError}
	sweeps.Show(shown.GetStatus(), row.Location, row.Current)
	return shown
}

var operationTable = query.Table{
	Select: "id, cluster_uid, team, cancel_requested, metadata, error, response",
	Bytes:  "octet_length(metadata) + coalesce(octet_length(error), 0) + coalesce(octet_length(response), 0)",
	From:   "operations", Key: query.Number("position"), NewestFirst: true,
	Columns: map[string]query.Column{
		"target":     query.Text("cluster_name"),
		"team":       query.Text("team"),
		"actor":      query.Text("actor"),
		"verb":       query.Enum("verb", slipwayv1.OperationMetadata_Verb_value),
		"done":       query.Bool("(end_time IS NOT NULL)"),
		"failed":     query.Bool("(error IS NOT NULL)"),
		"createTime": query.Time("create_time"),
		"endTime":    query.Time("end_time"),
	},
	Aliases: map[string]string{"metadata.target": "target", "metadata.verb": "verb", "metadata.actor": "actor"},
}

// ListOperations returns a page of operations, newest first, without their work.
func (s *Store) ListOperations(ctx context.Context, reach Reach, r query.Request) ([]*cluster.Operation, string, error) {
	r.Limits = reach.limits("team", "split_part(cluster_name, '/', 2)")
	var row db.Operation
	return list(ctx, s, operationTable, r,
		[]any{&row.ID, &row.ClusterUID, &row.Team, &row.CancelRequested, &row.Metadata, &row.Error, &row.Response},
		func(x *codec) *cluster.Operation { return x.operation(row) })
}

// ListRevisions returns a page of a cluster's revisions, newest first.
func (s *Store) ListRevisions(ctx context.Context, uid string, r query.Request) ([]*slipwayv1.ClusterRevision, string, error) {
	table := query.Table{
		Select: "resource, actor, operation_id, create_time", Bytes: "octet_length(resource)",
		From: "revisions", Key: query.Number("revision"), NewestFirst: true,
	}
	r.Limits = []query.Limit{{Column: "cluster_uid", Values: []string{uid}}}
	var (
		resource           []byte
		actor, operationID string
		at                 time.Time
	)
	return list(ctx, s, table, r, []any{&resource, &actor, &operationID, &at}, func(x *codec) *slipwayv1.ClusterRevision {
		revision := decode[slipwayv1.Cluster](x, resource)
		return &slipwayv1.ClusterRevision{
			Revision: revision.GetRevision(), Cluster: revision, Actor: actor,
			Operation: cluster.OperationName(operationID), CreateTime: timestamppb.New(at),
		}
	})
}

// ListEvents returns a page of a cluster's events, newest first.
func (s *Store) ListEvents(ctx context.Context, uid string, r query.Request) ([]*slipwayv1.ClusterEvent, string, error) {
	table := query.Table{
		Select: "type, message, actor, operation_id, create_time", Bytes: "octet_length(message)",
		From: "events", Key: query.Number("position"), NewestFirst: true,
	}
	r.Limits = []query.Limit{{Column: "cluster_uid", Values: []string{uid}}}
	var (
		kind, message, actor string
		operationID          *string
		at                   time.Time
	)
	return list(ctx, s, table, r, []any{&kind, &message, &actor, &operationID, &at}, func(*codec) *slipwayv1.ClusterEvent {
		event := &slipwayv1.ClusterEvent{
			Type:    slipwayv1.ClusterEvent_Type(slipwayv1.ClusterEvent_Type_value[kind]),
			Message: message, Actor: actor, CreateTime: timestamppb.New(at),
		}
		if operationID != nil {
			event.Operation = cluster.OperationName(*operationID)
		}
		return event
	})
}

// list scans each row of one page into columns, and then calls convert.
func list[T any](ctx context.Context, s *Store, table query.Table, r query.Request, columns []any, convert func(*codec) T) (items []T, next string, err error) {
	page, err := table.Compile(r)
	if err != nil {
		return nil, "", err
	}
	// The best plan depends on the values, so the statement is not kept prepared.
	rows, err := storableText{s.pool}.Query(ctx, page.SQL, append([]any{pgx.QueryExecModeCacheDescribe}, page.Args...)...)
	if err != nil {
		return nil, "", err
	}
	var (
		x              codec
		position, last []string
		fits           bool
	)
	_, err = pgx.ForEachRow(rows, append(columns, &position, nil, nil, nil, &fits), func() error {
		if !fits {
			next = page.TokenAfter(last)
		} else {
			items, last = append(items, convert(&x)), position
		}
		return x.err
	})
	if err != nil {
		return nil, "", fmt.Errorf("list %s: %w", table.From, err)
	}
	return items, next, nil
}
