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
// It then opens the gate, and checks that the updates move nothing under the pointer.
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

	checkLiveUpdates(tab, dev)
}

// checkLiveUpdates lets the rollout run, and holds the mouse over each page that it keeps changing.
func checkLiveUpdates(tab *browser, dev *devtest.Dev) {
	const (
		firstRow = `document.querySelector("tbody a")`
		heldBack = `document.querySelector(".toast")`
		shown    = `main.innerText !== before`
	)
	tab.open(dev.URL + "/#/rollouts/large")
	tab.press("Open the gate")
	tab.miss("waits at its gate")
	for _, page := range []struct{ path, control, update string }{
		{"/rollouts/large", `document.querySelector(".cell:nth-child(1000)")`, shown},
		{"/rollouts/large", firstRow, heldBack},
		{"/clusters?order=updateTime+desc", firstRow, heldBack},
		{"/operations", firstRow, heldBack},
		{"/events", firstRow, heldBack},
	} {
		tab.open(dev.URL + "/#" + page.path)
		tab.until(page.control)
		tab.hover(page.control)
		tab.run(`window.main = document.querySelector("main"); window.before = main.innerText`)
		tab.until(page.update)
		tab.leave()
		tab.until(shown)
		tab.t.Logf("%s: watched for %d frames", page.path, evaluate[int](tab, "hover.frames"))
	}
	tab.open(dev.URL + "/#/rollouts")
	tab.see("Running")
	tab.t.Log(evaluate[string](tab, `document.querySelector("tbody tr").cells[2].innerText`))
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
		Waves: []*slipwayv1.Wave{{Count: new(int32(50))}, {Gate: true, MaxParallel: 1}},
	}}); err != nil {
		b.Fatal(err)
	}
	for {
		r, err := c.Rollouts.GetRollout(b.Context(), &slipwayv1.GetRolloutRequest{Name: "rollouts/large", View: slipwayv1.GetRolloutRequest_BASIC})
		if err != nil {
			b.Fatal(err)
		}
		if r.GetWaves()[1].GetGateState() == slipwayv1.Wave_REACHED {
			return operation
		}
		time.Sleep(100 * time.Millisecond)
	}
}
