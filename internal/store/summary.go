package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/store/query"
)

// Summarize counts the clusters within reach that match a filter.
func (s *Store) Summarize(ctx context.Context, reach Reach, rules Rules, filter string) (*slipwayv1.FleetSummary, error) {
	var (
		state, dataplane string
		minor            []int32
		conditions       []string
		violations       map[string]string
	)
	by := []string{"c.state", "c.version_key[:2]", "c.dataplane", "c.conditions", "CASE WHEN " + judged + " THEN c.violations END"}
	columns := []any{&state, &minor, &dataplane, &conditions, &violations}
	isTrue := map[string]*bool{}
	for _, kind := range slices.Sorted(maps.Keys(derivedConditions)) {
		isTrue[kind] = new(bool)
		by, columns = append(by, derivedConditions[kind].isTrue()), append(columns, isTrue[kind])
	}
	sum := &slipwayv1.FleetSummary{
		States: map[string]int32{}, Versions: map[string]int32{}, Dataplanes: map[string]int32{}, Conditions: map[string]int32{}, Violations: map[string]int32{},
	}
	err := s.count(ctx, clusterTable(rules), query.Request{Filter: filter, Limits: reach.limits("c.team", "c.project")}, by, columns, func(n int32) {
		sum.TotalSize += n
		sum.States[state] += n
		if len(minor) == 2 {
			sum.Versions[fmt.Sprintf("%d.%d", minor[0], minor[1])] += n
		}
		if slipwayv1.Networking_Dataplane_value[dataplane] != 0 {
			sum.Dataplanes[dataplane] += n
		}
		for _, condition := range conditions {
			kind, _, _ := strings.Cut(condition, "=")
			sum.Conditions[kind] += n
		}
		for kind, holds := range isTrue {
			if !*holds {
				sum.Conditions[kind] += n
			}
		}
		for policy := range violations {
			sum.Violations[policy] += n
		}
		violations = nil // or the next row's would be decoded into it
	})
	return sum, err
}
