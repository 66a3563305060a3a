//go:build chaos

package chaos

import (
	"context"
	"maps"
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// readFeed returns every event, oldest first.
func (w *world) readFeed(ctx context.Context) (feed []*slipwayv1.ClusterEvent) {
	for cursor := ""; ; {
		page, err := w.api.clusters().ListEvents(ctx, &slipwayv1.ListEventsRequest{After: cursor, PageSize: 1000})
		if err != nil {
			w.report.violate("the feed cannot be read: %v", err)
		}
		if len(page.GetEvents()) == 0 {
			return feed
		}
		feed, cursor = append(feed, page.GetEvents()...), page.GetCursor()
	}
}

// checkHistory compares the feed with the callers' accounts. It is read after the run, when
// many of the clusters are gone, and it has the requests that the last release took too.
func (w *world) checkHistory(feed []*slipwayv1.ClusterEvent, drivers []*driver) {
	byOperation := map[string][]*slipwayv1.ClusterEvent{}
	for _, event := range feed {
		byOperation[event.GetOperation()] = append(byOperation[event.GetOperation()], event)
	}
	for _, d := range drivers {
		for i, r := range d.ended {
			if i >= d.forgotten {
				d.checkEvents(r, byOperation[r.op.GetName()])
			}
			delete(byOperation, r.op.GetName())
		}
	}
	// What is left is Slipway's own work, and the tries of rollouts that were not a target's last.
	for _, event := range slices.Concat(slices.Collect(maps.Values(byOperation))...) {
		if event.GetActor() != "slipway" && event.GetRollout() == "" {
			w.report.violate("%s: the history has a request that no caller was told of: %v", event.GetCluster(), event)
		}
	}
}

func (d *driver) checkEvents(r *request, events []*slipwayv1.ClusterEvent) {
	expect := func(kind slipwayv1.ClusterEvent_Type, want ...actor) {
		var got []actor
		for _, event := range events {
			if event.GetType() == kind && event.GetCluster() == d.name {
				got = append(got, actor(event.GetActor()))
			}
		}
		if !slices.Equal(got, want) {
			d.violate("%s: the history has %s by %v, and should by %v", r, kind, got, want)
		}
	}
	if r.hold.dropped() {
		expect(slipwayv1.ClusterEvent_OPERATION_ACCEPTED)
	} else {
		expect(slipwayv1.ClusterEvent_OPERATION_ACCEPTED, r.by) // so a held one was released once
	}
	if r.op.GetError() != nil {
		expect(slipwayv1.ClusterEvent_OPERATION_FAILED, r.by)
	} else if r.op.GetDone() {
		expect(slipwayv1.ClusterEvent_OPERATION_SUCCEEDED, r.by)
	}
	if r.hold == nil {
		return
	}
	switch r.hold.verdict {
	case approve:
		expect(slipwayv1.ClusterEvent_OPERATION_APPROVED, lead)
	case reject:
		expect(slipwayv1.ClusterEvent_OPERATION_REJECTED, lead)
	case withdraw:
		expect(slipwayv1.ClusterEvent_CANCEL_REQUESTED, r.by)
	}
}
