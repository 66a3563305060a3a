//go:build browser

package console_test

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/tools/devtest"
)

// BenchmarkPages times each page from an empty tab until it shows its content, with 10,000
// clusters and a rollout of 2,000 that waits at a gate. Making those takes some minutes.
func BenchmarkPages(b *testing.B) {
	dev := devtest.Start(b, programs.Bin(b), "--op-time", "0s")
	operation := fillFleet(b, dev)
	tab := newBrowser(b)
	for _, page := range []struct{ name, path, ready string }{
		{"fleet", "/clusters", "tbody tr"},
		{"filtered", "/clusters?q=c-1&order=version", "tbody tr"},
		{"cluster", "/clusters/p-0/europe-west1/c-0", ".facts"},
		{"editor", "/clusters/p-0/europe-west1/c-0/edit", "form .field"},
		{"new rollout", "/new-rollout", "form .field"},
		{"rollouts", "/rollouts", "tbody tr"},
		{"rollout", "/rollouts/large", ".cells .cell:nth-child(1900)"},
		{"preview", "/rollouts/large?tab=preview", ".group"},
		{"approvals", "/approvals", ".empty"},
		{"operations", "/operations", "tbody tr"},
		{"failed operations", "/operations?show=failed&q=c-1", ".empty"},
		{"operation", "/" + operation, ".steps"},
		{"events", "/events", "tbody tr"},
		{"reference", "/api", "tbody tr"},
	} {
		b.Run(page.name, func(b *testing.B) {
			var slowest time.Duration
			for b.Loop() {
				start := time.Now()
				tab.open(dev.URL + "/#" + page.path)
				tab.until(fmt.Sprintf(`document.querySelector(%q)?.getBoundingClientRect()`, page.ready))
				slowest = max(slowest, time.Since(start))
			}
			b.ReportMetric(slowest.Seconds(), "slowest-s")
		})
	}
}

// fillFleet returns the name of one of the operations.
func fillFleet(b *testing.B, dev *devtest.Dev) (operation string) {
	c, err := client.New(dev.GRPC, client.Options{})
	if err != nil {
		b.Fatal(err)
	}
	defer c.Close()
	group, ctx := errgroup.WithContext(b.Context())
	group.SetLimit(500)
	for i := range 10_000 {
		group.Go(func() error {
			created, err := c.Clusters.CreateCluster(ctx, &slipwayv1.CreateClusterRequest{
				Parent: fmt.Sprintf("projects/p-%d/locations/europe-west1", i%100), ClusterId: fmt.Sprint("c-", i),
				Cluster: &slipwayv1.Cluster{Team: fmt.Sprint("team-", i%5)},
			})
			if err != nil {
				return err
			}
			if i == 0 {
				operation = created.GetName()
			}
			_, err = c.Wait(ctx, created, nil)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
	if _, err := c.Rollouts.CreateRollout(b.Context(), &slipwayv1.CreateRolloutRequest{RolloutId: "large", Rollout: &slipwayv1.Rollout{
		Filter: `team = "team-0"`, Change: &slipwayv1.RolloutChange{Spec: &slipwayv1.ClusterSpec{Labels: map[string]string{"tier": "gold"}}},
		Waves: []*slipwayv1.Wave{{Count: new(int32(50))}, {Gate: true}},
	}}); err != nil {
		b.Fatal(err)
	}
	return operation
}
