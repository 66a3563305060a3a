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
	// The first is implied by the second, but can use an index.
	return []query.Limit{{Column: team, Values: slices.Sorted(maps.Keys(r.Projects))}, {Column: project + " || '/' || " + team, Values: r.scopes()}}
}

// scopes returns each of the reach's pairs of a project and a team.
func (r Reach) scopes() []string {
	scopes := []string{}
	for _, team := range slices.Sorted(maps.Keys(r.Projects)) {
		for _, project := range r.Projects[team] {
			scopes = append(scopes, scopeOf(project, team))
		}
	}
	return scopes
}

// scopeOf is unambiguous, as a project's id has no slash.
func scopeOf(project, team string) string { return project + "/" + team }

var operationTable = query.Table{
	Select: "id, cluster_uid, team, cancel_requested, metadata, error, response",
	Bytes:  "octet_length(metadata) + coalesce(octet_length(error), 0) + coalesce(octet_length(response), 0)",
	// The operations that the caller is asked to approve, or was; see Approver.
	With: `WITH asked AS (
		SELECT operation_id, coalesce(NOT a.given AND h.actor <> $1, false) AS waits
		FROM approvals a LEFT JOIN holds h USING (operation_id)
		WHERE a.rule = ANY($2) OR a.rule <> ALL($3) AND a.approvers && $4
	) `,
	From: "operations", Key: query.Number("position"), NewestFirst: true,
	Columns: map[string]query.Column{
		"target":  query.Text("cluster_name"),
		"team":    query.Text("team"),
		"actor":   query.Text("actor"),
		"rollout": query.Text("rollout"),
		"verb":    query.Enum("verb", slipwayv1.OperationMetadata_Verb_value),
		"done":    query.Bool("(end_time IS NOT NULL)"),
		"failed":  query.Bool("(error IS NOT NULL)"),
		// An encoded google.rpc.Status begins with its code, here 1.
		"cancelled":  query.Bool(`coalesce(substring(error FOR 2) = '\x0801', false)`),
		"held":       query.Bool("(id IN (SELECT operation_id FROM holds))"),
		"approvable": query.Bool("(id IN (SELECT operation_id FROM asked WHERE waits))"),
		"createTime": query.Time("create_time"),
		"endTime":    query.Time("end_time"),
	},
	Aliases: map[string]string{"metadata.target": "target", "metadata.verb": "verb", "metadata.actor": "actor"},
}

// An Approver is a caller as approvals know them. They are asked by the configured rules
// that name them, and by those that named them and are no longer configured.
type Approver struct {
	cluster.Actor
	OwnRules, AllRules []string
}

// ListOperations returns a page of the operations that are in reach or that the caller
// is asked to approve, newest first, without their work.
func (s *Store) ListOperations(ctx context.Context, reach Reach, caller Approver, r query.Request) ([]*cluster.Operation, string, error) {
	table := operationTable
	table.WithArgs = []any{caller.Name, caller.OwnRules, caller.AllRules, append([]string{caller.Name}, caller.Groups...)}
	r.Limits, r.BeyondLimits = reach.limits("team", "split_part(cluster_name, '/', 2)"), "id IN (SELECT operation_id FROM asked)"
	var row db.Operation
	return list(ctx, s, table, r,
		[]any{&row.ID, &row.ClusterUID, &row.Team, &row.CancelRequested, &row.Metadata, &row.Error, &row.Response},
		func(x *codec) *cluster.Operation { return x.operation(row) })
}

// ListRevisions returns a page of a cluster's revisions, newest first.
func (s *Store) ListRevisions(ctx context.Context, uid string, r query.Request) (Page[*slipwayv1.ClusterRevision], error) {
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
	return countedList(ctx, s, table, r, []any{&resource, &actor, &operationID, &at}, func(x *codec) *slipwayv1.ClusterRevision {
		revision := decode[slipwayv1.Cluster](x, resource)
		return &slipwayv1.ClusterRevision{
			Revision: revision.GetRevision(), Cluster: revision, Actor: actor,
			Operation: cluster.OperationName(operationID), CreateTime: timestamppb.New(at),
		}
	})
}

// A Page is one page of a list.
type Page[T any] struct {
	Items     []T
	NextToken string
	// Total is how many items there are on all pages.
	Total int32
}

// countedList is list with the total.
func countedList[T any](ctx context.Context, s *Store, table query.Table, r query.Request, columns []any, convert func(*codec) T) (page Page[T], err error) {
	page.Items, page.NextToken, err = list(ctx, s, table, r, columns, convert)
	if page.Total = int32(len(page.Items)); err != nil || page.NextToken == "" && r.PageToken == "" {
		return page, err
	}
	return page, s.count(ctx, table, r, nil, nil, func(n int32) { page.Total = n })
}

// count scans each combination of the expressions' values into columns, and calls add with its number of rows.
func (s *Store) count(ctx context.Context, table query.Table, r query.Request, by []string, columns []any, add func(int32)) error {
	statement, err := table.Count(r, by...)
	if err != nil {
		return err
	}
	rows, err := s.run(ctx, statement)
	if err != nil {
		return err
	}
	var n int32
	_, err = pgx.ForEachRow(rows, append(columns, &n), func() error { add(n); return nil })
	return err
}

// run does not keep the statement prepared, as the best plan depends on the values.
func (s *Store) run(ctx context.Context, statement query.Statement) (pgx.Rows, error) {
	return storableText{s.pool}.Query(ctx, statement.SQL, append([]any{pgx.QueryExecModeCacheDescribe}, statement.Args...)...)
}

// list scans each row of one page into columns, and then calls convert.
func list[T any](ctx context.Context, s *Store, table query.Table, r query.Request, columns []any, convert func(*codec) T) (items []T, next string, err error) {
	page, err := table.Compile(r)
	if err != nil {
		return nil, "", err
	}
	rows, err := s.run(ctx, page.Statement)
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
