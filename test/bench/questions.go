//go:build linux

package main

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// tenPolicies look at the cluster, its pools and GKE's own fields. A third of the fleet violates the last.
var tenPolicies = []string{
	"cluster.spec.networking.dataplane == Networking.Dataplane.V2",
	"cluster.spec.security.workload_identity && cluster.spec.security.shielded_nodes",
	"cluster.spec.release_channel != ClusterSpec.ReleaseChannel.RAPID",
	"cluster.team.startsWith('team-') && cluster.name.matches('^projects/bench-[0-9]+/')",
	"cluster.spec.node_pools.exists(p, !p.spot)",
	"cluster.spec.node_pools.all(p, p.disk_size_gb <= 500 && p.machine_type.split('-')[0] in ['e2', 'n2'])",
	"cluster.spec.node_pools.all(p, p.auto_repair && p.auto_upgrade && p.oauth_scopes.all(s, !s.endsWith('/compute')))",
	"!has(cluster.spec.gke.legacyAbac) || !cluster.spec.gke.legacyAbac.enabled",
	"cluster.spec.labels.all(key, key.size() < 40 && cluster.spec.labels[key] != '')",
	"cluster.spec.labels.env != 'prod'",
}

// questions measures how soon the fleet is judged by new policies, and then the questions that are asked of all of it.
func (r *rig) questions(ctx context.Context) error {
	if err := r.judge(ctx); err != nil {
		return err
	}
	page := func(filter, order string) func(context.Context) error {
		return func(ctx context.Context) error {
			return r.get(ctx, "/v1/"+everywhere+"/clusters?"+url.Values{"filter": {filter}, "orderBy": {order}}.Encode())
		}
	}
	const target = 100 * time.Millisecond
	return timeReads(ctx, []read{
		{"summary", targets().summary, r.getSummary},
		{"page by a condition", target, page("conditions.NetworkPolicyEnforced != TRUE", "")},
		{"page by version", target, page(`nodeVersion < "1.99"`, "version desc")},
		{"page by a policy", target, page(`conditions.Compliant = FALSE AND violates = "rule-9"`, "")},
		{"page of events", target, func(ctx context.Context) error {
			return r.get(ctx, "/v1/events?filter="+url.QueryEscape(`team = "team-3" AND type = OPERATION_SUCCEEDED`))
		}},
	}, 50*time.Millisecond)
}

func (r *rig) judge(ctx context.Context) error {
	folder, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	r.closers = append(r.closers, func() { _ = os.RemoveAll(folder) })
	file, config := filepath.Join(folder, "config.yaml"), []byte("policies:\n")
	if err := os.WriteFile(file, config, 0o600); err != nil {
		return err
	}
	if err := r.startServer(ctx, "--sweep-interval", "24h", unlimited, "--config", file); err != nil {
		return err
	}
	for i, rule := range tenPolicies {
		config = fmt.Appendf(config, "  - {name: rule-%d, message: No., rule: %q}\n", i, rule)
	}
	r.sim.ClearCalls()
	start := time.Now()
	if err := os.WriteFile(file, config, 0o600); err != nil {
		return err
	}
	err = await(ctx, func() (bool, error) {
		time.Sleep(200 * time.Millisecond) // asking takes from the same two cores
		summary, err := r.api.SummarizeFleet(ctx, &slipwayv1.SummarizeFleetRequest{Filter: "conditions.Compliant != UNKNOWN"})
		return int(summary.GetTotalSize()) == *fleetSize && len(summary.GetViolations()) > 0, err
	})
	took, calls := time.Since(start), len(r.sim.Calls())
	report(took <= targets().judging && calls == 0, fmt.Sprint("judging by ten new policies: at most ", targets().judging), "%v, in %d calls", took.Round(100*time.Millisecond), calls)
	return err
}
