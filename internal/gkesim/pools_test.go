package gkesim_test

import (
	"testing"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	"github.com/slipway/slipway/internal/gkesim"
)

// besideLinux returns the pool "main", with these fields, after an ordinary one.
func besideLinux(fields string) string {
	return `"nodePools": [{"name": "linux"}, {"name": "main", ` + fields + `}]`
}

func TestUpdateCannotRepeatManagedKeys(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(besideLinux(`"config": {` + gvisor + `}`))
	const words = ` with key "sandbox.gke.io/runtime" are managed by GKE and must not be manually specified`
	_, err := w.updatePool(`"labels": {` + sandboxLabel + `}`)
	refused(t, err, codes.InvalidArgument, "Node labels"+words)
	_, err = w.updatePool(`"taints": {` + sandboxTaint + `}`)
	refused(t, err, codes.InvalidArgument, "Node taints"+words)

	w.succeeds(w.updatePool(`"labels": {"labels": {"tier": "web"}}`))
	equal(t, "labels", w.Cluster(web).NodePools[1].Config.Labels, map[string]string{"tier": "web", "sandbox.gke.io/runtime": "gvisor"})
}

func TestOnlyGKEsOwnTaintsSurviveAnUpdate(t *testing.T) {
	for fields, kept := range map[string]string{
		`"config": {` + gvisor + `}`:                  "sandbox.gke.io/runtime",
		`"config": {` + windows + `}`:                 "node.kubernetes.io/os",
		`"config": {"machineType": "t2a-standard-2"}`: "kubernetes.io/arch",
		queued: "cloud.google.com/gke-queued",
		`"config": {"taints": [{"key": "cloud.google.com/compute-class", "effect": "NO_SCHEDULE"}]}`: "",
	} {
		t.Run(kept, func(t *testing.T) {
			w := start(t, gkesim.Options{})
			w.create(besideLinux(fields))
			w.succeeds(w.updatePool(`"taints": {"taints": [{"key": "tier", "effect": "NO_SCHEDULE"}]}`))
			w.reads("nodePools[1].config.taints[0].key=tier", "nodePools[1].config.taints[1].key="+kept)
		})
	}
}

func TestWindowsNeedsLinux(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(besideLinux(`"config": {` + windows + `}`))
	remove := func(pool string) (*pb.Operation, error) {
		return w.gke.DeleteNodePool(w.ctx, &pb.DeleteNodePoolRequest{Name: web + "/nodePools/" + pool})
	}
	_, err := remove("linux")
	refused(t, err, codes.InvalidArgument, "require at least one other Linux node pool")

	w.succeeds(remove("main"))
	w.succeeds(remove("linux"))
	_, err = w.addPool(`"name": "main", "config": {` + windows + `}`)
	w.refusedBy("windows-needs-linux", err)
}

func TestPoolsMayLagTwoMinors(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(oldest)
	w.succeeds(w.update(`"desiredMasterVersion": "1.34"`))
	w.succeeds(w.update(`"desiredMasterVersion": "1.35"`))
	w.succeeds(w.addPool(`"name": "extra", "version": "1.33"`))
	w.reads("currentMasterVersion=1.35.6-gke.1250000", "nodePools[0].version=1.33.5-gke.2019000")
}

func TestShortLivedUpgrades(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(besideLinux(queued + `, "autoscaling": {"enabled": true, "maxNodeCount": 3}`))
	const strategy = "nodePools[1].upgradeSettings.strategy="
	w.reads(strategy+"SHORT_LIVED", "nodePools[1].upgradeSettings.maxSurge=", "nodePools[1].autoscaling.locationPolicy=ANY")
	w.succeeds(w.updatePool(`"upgradeSettings": {"strategy": "SURGE", "maxSurge": 1}`))
	w.reads(strategy + "SURGE")
	w.succeeds(w.updatePool(`"upgradeSettings": {"strategy": "SHORT_LIVED"}`))
	w.reads(strategy + "SHORT_LIVED")
}

func TestAIZones(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(besideLinux(`"locations": ["europe-west1-ai1a"]`))
	_, err := w.updatePool(`"locations": ["us-central1-ai1a"]`)
	w.refusedBy("zones-in-region", err)

	const zone = "projects/acme/locations/us-central1-ai1a"
	_, err = w.gke.CreateCluster(w.ctx, &pb.CreateClusterRequest{Parent: zone, Cluster: w.cluster(``)})
	must(t, err)
	equal(t, "subnet", w.Cluster(zone+"/clusters/web").NetworkConfig.Subnetwork, "projects/acme/regions/us-central1/subnetworks/default")
}
