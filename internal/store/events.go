package store

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/store/db"
	"github.com/slipway/slipway/internal/store/query"
)

// maxEventFields is how many fields an event keeps. history.proto promises it.
const maxEventFields = 100

// AddEvents adds to a cluster's history.
func (t *Tx) AddEvents(ctx context.Context, uid string, events []cluster.Event) error {
	if len(events) == 0 {
		return nil
	}
	var x codec
	p := db.InsertEventsParams{ClusterUID: uid}
	for _, e := range events {
		fields := append(field.Set{}, e.Fields.Union(nil)...)
		p.Types, p.Messages = append(p.Types, e.Type.String()), append(p.Messages, e.Message)
		p.Actors, p.OperationIds = append(p.Actors, e.Actor), append(p.OperationIds, e.OperationID)
		p.Rollouts = append(p.Rollouts, e.Rollout)
		p.Fields = append(p.Fields, encodeJSON(&x, fields[:min(len(fields), maxEventFields)]))
	}
	if x.err != nil {
		return x.err
	}
	return t.later.InsertEvents(ctx, p)
}

// eventTable lists events in the order of the feed.
var eventTable = query.Table{
	Select: "e.sequence, e.id, e.type, e.message, e.actor, e.operation_id, e.rollout, e.fields, e.create_time, o.cluster_name, o.team",
	Bytes:  "octet_length(e.message) + octet_length(e.fields::text)",
	From:   "events e JOIN event_owners o ON o.cluster_uid = e.cluster_uid", Key: query.Number("e.sequence"),
	Columns: map[string]query.Column{
		"id":         query.Text("e.id::text"),
		"type":       query.Enum("e.type", slipwayv1.ClusterEvent_Type_value),
		"cluster":    query.Text("o.cluster_name"),
		"team":       query.Text("o.team"),
		"actor":      query.Text("e.actor"),
		"operation":  query.Text("coalesce('operations/' || e.operation_id, '')"),
		"rollout":    query.Text("e.rollout"),
		"fields":     query.List("e.fields"),
		"message":    query.Text("e.message"),
		"createTime": query.Time("e.create_time"),
	},
}

// An eventRow is what eventTable selects.
type eventRow struct {
	sequence                                         *int64
	id, kind, message, actor, rollout, cluster, team string
	operationID                                      *string
	fields                                           []string
	at                                               time.Time
}

func (r *eventRow) columns() []any {
	return []any{&r.sequence, &r.id, &r.kind, &r.message, &r.actor, &r.operationID, &r.rollout, &r.fields, &r.at, &r.cluster, &r.team}
}

func (r *eventRow) event(*codec) *slipwayv1.ClusterEvent {
	event := &slipwayv1.ClusterEvent{
		Id: r.id, Type: slipwayv1.ClusterEvent_Type(slipwayv1.ClusterEvent_Type_value[r.kind]), Cluster: r.cluster, Team: r.team,
		Message: r.message, Actor: r.actor, Rollout: r.rollout, Fields: r.fields, CreateTime: timestamppb.New(r.at),
	}
	if r.operationID != nil {
		event.Operation = cluster.OperationName(*r.operationID)
	}
	return event
}

// ListClusterEvents returns a page of a cluster's events, newest first.
func (s *Store) ListClusterEvents(ctx context.Context, uid string, r query.Request) (Page[*slipwayv1.ClusterEvent], error) {
	table, row := eventTable, &eventRow{}
	table.Key, table.NewestFirst = query.Number("e.position"), true
	r.Limits = []query.Limit{{Column: "e.cluster_uid", Values: []string{uid}}}
	return countedList(ctx, s, table, r, row.columns(), row.event)
}

// CheckEventFilter returns what is wrong with a filter over events, or nil.
func CheckEventFilter(filter string) error {
	_, err := eventTable.Compile(query.Request{Filter: filter})
	return err
}
