// Package demo makes the fleet of `server dev --demo`, through the public API and the simulator's controls.
package demo

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

// Create makes the fleet on the server at a gRPC address, which started with the file from
// NewConfigFile. It returns once the server shows the drift and the violations.
func Create(ctx context.Context, address string, sim *gkesim.Sim, configFile string) error {
	api, err := client.New(address, client.Options{})
	if err != nil {
		return err
	}
	defer api.Close()
	m := maker{api, sim}

	group, groupCtx := errgroup.WithContext(ctx)
	for _, member := range fleet() {
		group.Go(func() error {
			if err := m.create(groupCtx, member); err != nil {
				return fmt.Errorf("%s: %w", member.id, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := os.WriteFile(configFile, currentConfig, 0o600); err != nil {
		return err
	}
	return m.awaitPolicies(ctx)
}

type maker struct {
	api *client.Client
	sim *gkesim.Sim
}

func (m maker) create(ctx context.Context, member member) error {
	operation, err := m.api.Clusters.CreateCluster(ctx, &slipwayv1.CreateClusterRequest{Parent: member.parent, ClusterId: member.id, Cluster: member.cluster})
	if err != nil {
		return err
	}
	if _, err := m.api.Wait(ctx, operation, nil); err != nil {
		return err
	}
	if err := m.putWorkloads(member); err != nil || !member.traits.has(drifted) {
		return err
	}
	return m.drift(ctx, member)
}

// drift changes a cluster behind Slipway's back, and has Slipway notice.
func (m maker) drift(ctx context.Context, member member) error {
	cluster := m.sim.Cluster(member.name())
	if member.traits.has(resized) {
		cluster.NodePools[0].Autoscaling.MaxNodeCount = 12
	}
	if member.traits.has(relabelled) {
		cluster.ResourceLabels["service"] = "shared"
	}
	if err := m.sim.PutCluster(member.name(), cluster); err != nil {
		return err
	}
	_, err := m.api.Clusters.RefreshCluster(ctx, &slipwayv1.RefreshClusterRequest{Name: member.name()})
	return err
}

// awaitPolicies returns once the server has read the current configuration, and judged every cluster by it.
func (m maker) awaitPolicies(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		// Until there are policies, every cluster counts as compliant.
		judged, err := m.api.Clusters.SummarizeFleet(ctx, &slipwayv1.SummarizeFleetRequest{Filter: "conditions.Compliant != UNKNOWN"})
		if err != nil {
			return fmt.Errorf("wait for the policies: %w", err)
		}
		if len(judged.GetViolations()) > 0 && int(judged.GetTotalSize()) == len(fleet()) {
			return nil
		}
		time.Sleep(100 * time.Millisecond)
	}
}
