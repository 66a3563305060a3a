package e2e

import (
	"testing"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

func TestCancelledOperationsCanBeToldFromOtherFailures(t *testing.T) {
	w := newWorld(t)
	w.create("shop", twoPools)
	withdrawn := w.accepted(w.update("shop", `spec: {labels: {env: test}}`, notBefore(time.Now().Add(time.Hour))))
	w.must(w.cancel(withdrawn))
	w.addFault(gkesim.Fault{Method: "SetLabels", Effect: gkesim.EffectIgnore})
	failed := w.wait(w.accepted(w.update("shop", `spec: {labels: {env: prod}}`)))
	for filter, want := range map[string]*operation{"cancelled": withdrawn, "failed AND NOT cancelled": failed} {
		found := w.operations(filter)
		equal(w, filter, len(found) == 1 && found[0].GetName() == want.GetName(), true)
	}
}

func TestTheNewestEventsComeWithTheCursorOfThePresent(t *testing.T) {
	w := newWorld(t)
	w.create("first", "")
	w.create("second", "")
	newest, err := w.api.ListEvents(w.Context(), &slipwayv1.ListEventsRequest{NewestFirst: true, PageSize: 1})
	w.must(err)
	equal(w, "the newest", newest.GetEvents()[0].GetCluster()+" "+newest.GetEvents()[0].GetType().String(), named("second")+" OPERATION_SUCCEEDED")
	since, err := w.api.ListEvents(w.Context(), &slipwayv1.ListEventsRequest{After: newest.GetCursor()})
	w.must(err)
	equal(w, "events since", len(since.GetEvents()), 0)
}

func TestAnApproverWithNoRoleLearnsWhoTheyAre(t *testing.T) {
	w := newWorld(t, configured(productionRule))
	for token, want := range map[string]bool{"lead-secret": false, "admin-secret": true} {
		access, err := w.api.ListTeams(w.as(token).Context(), &slipwayv1.ListTeamsRequest{})
		w.must(err)
		equal(w, access.GetCaller()+" is an admin", access.GetAdmin(), want)
		equal(w, access.GetCaller()+" has teams", len(access.GetTeams()) > 0, want)
	}
}
