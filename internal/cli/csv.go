package cli

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// clusterRecords returns a header and a record for each cluster. The columns are
// named as in a filter. Scripts count them, so a new one goes at the end.
func clusterRecords(clusters []*slipwayv1.Cluster) [][]string {
	records := [][]string{{
		"name", "project", "location", "team", "class", "state", "paused", "mode", "releaseChannel", "version", "nodeVersion", "dataplane",
		"conditions.Ready", "conditions.NetworkPolicyEnforced", "conditions.Compliant", "drifted", "createTime", "expireTime", "labels", "description",
	}}
	for _, c := range clusters {
		status, observed, labels := c.GetStatus(), c.GetStatus().GetObserved(), c.GetEffectiveSpec().GetLabels()
		project, rest, _ := strings.Cut(shortName(c.GetName()), "/")
		location, _, _ := strings.Cut(rest, "/")
		condition := func(kind string) string { return enumText(conditionOf(c, kind).GetStatus()) }
		var pairs []string
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			pairs = append(pairs, key+"="+labels[key])
		}
		records = append(records, []string{
			c.GetName(), project, location, c.GetTeam(), c.GetClass(), c.GetState().String(), strconv.FormatBool(c.GetPause() != nil),
			enumText(observed.GetMode()), enumText(observed.GetReleaseChannel()), status.GetControlPlaneVersion(), status.GetNodeVersion(),
			enumText(observed.GetNetworking().GetDataplane()), condition("Ready"), condition("NetworkPolicyEnforced"), condition("Compliant"),
			strconv.FormatBool(len(status.GetDrift()) > 0), utcText(c.GetCreateTime()), utcText(c.GetExpireTime()),
			strings.Join(pairs, " "), c.GetEffectiveSpec().GetDescription(),
		})
	}
	return records
}

func unmanagedRecords(found *slipwayv1.ListUnmanagedClustersResponse) [][]string {
	records := [][]string{{"name", "state", "version", "claimed"}}
	for _, c := range found.GetClusters() {
		records = append(records, []string{c.GetName(), c.GetState(), c.GetControlPlaneVersion(), strconv.FormatBool(c.GetClaimed())})
	}
	return records
}

func utcText(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Format(time.RFC3339)
}
