package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/document"
)

func TestReferenceSpecsBecomeActiveAndStaySo(t *testing.T) {
	t.Parallel()
	for file, holds := range map[string]func(*world, *containerpb.Cluster){
		"minimal.yaml": func(w *world, c *containerpb.Cluster) {
			equal(w, "channel", c.GetReleaseChannel().GetChannel(), containerpb.ReleaseChannel_REGULAR)
			equal(w, "workload pool", c.GetWorkloadIdentityConfig().GetWorkloadPool(), "acme-dev.svc.id.goog")
		},
		"autopilot.yaml": func(w *world, c *containerpb.Cluster) {
			equal(w, "Autopilot", c.GetAutopilot().GetEnabled(), true)
			equal(w, "IP endpoints", c.GetControlPlaneEndpointsConfig().GetIpEndpointsConfig().GetEnabled(), false)
			equal(w, "window", c.GetMaintenancePolicy().GetWindow().GetDailyMaintenanceWindow().GetStartTime(), "03:00")
		},
		"full.yaml": func(w *world, c *containerpb.Cluster) {
			equal(w, "disk driver, which GKE ignores at creation", c.GetAddonsConfig().GetGcePersistentDiskCsiDriverConfig().GetEnabled(), false)
			equal(w, "topics", fmt.Sprint(w.sim.Topics()), "[projects/acme-prod/topics/gke-pubsub-notifications]")
			equal(w, "spot", pool(c, "batch").GetConfig().GetSpot(), true)
		},
	} {
		t.Run(file, func(t *testing.T) {
			text, w := readShared(t, "specs/"+file), newWorld(t)
			cluster := &slipwayv1.Cluster{}
			_, err := document.Read(file, strings.NewReader(text), cluster)
			w.must(err)
			apply := &slipwayv1.UpdateClusterRequest{Cluster: cluster, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"*"}}, AllowMissing: true}
			equal(w, "state", w.response(w.succeeds(w.api.UpdateCluster(w.Context(), apply))).GetState(), slipwayv1.Cluster_ACTIVE)
			holds(w, w.sim.Cluster(cluster.GetName()))
			w.sim.ClearCalls()
			again := w.response(w.succeeds(w.api.UpdateCluster(w.Context(), apply)))
			equal(w, "revision", again.GetRevision(), 1)
			equal(w, "drift", drift(again), "")
			w.wantWrites()
		})
	}
}

func TestCalicoWaitsForTheMaintenanceWindow(t *testing.T) {
	w := newWorld(t, sweeping)
	window := time.Now().UTC().Add(12 * time.Hour).Format("15:04")
	w.create("shop", `spec: {networking: {dataplane: LEGACY}, maintenance: {dailyStartTime: "`+window+`"}}`)
	consent := upTo(slipwayv1.Plan_RECREATE_NODES)
	addOn := func() bool { return !w.inGKE("shop").GetAddonsConfig().GetNetworkPolicyConfig().GetDisabled() }

	op := w.succeeds(w.update("shop", `spec: {networking: {networkPolicy: true}}`, consent))
	equal(w, "pending effects", len(w.metadata(op).GetPendingEffects()), 1)
	w.contains("condition", condition(w.refresh("shop"), "NetworkPolicyEnforced"), "FALSE")
	w.sim.Advance(24 * time.Hour)
	w.until("policies are enforced", func() bool { return strings.HasPrefix(condition(w.get("shop"), "NetworkPolicyEnforced"), "TRUE") })
	w.wantWrites("UpdateCluster", "SetNetworkPolicy")

	op = w.succeeds(w.update("shop", `spec: {networking: {networkPolicy: false}}`, consent))
	w.contains("pending effects", fmt.Sprint(w.metadata(op).GetPendingEffects()), "in the background")
	equal(w, "drift while it waits", drift(w.settle("shop")), "")
	equal(w, "add-on before the window", addOn(), true)
	w.sim.Advance(24 * time.Hour)
	w.until("the add-on is off", func() bool { return !addOn() })
	w.wantWrites("SetNetworkPolicy", "UpdateCluster")
}

func TestAVersionThatTheChannelLacksIsRefusedAtOnce(t *testing.T) {
	onBothTransports(t, func(w *world) {
		channels, err := w.api.ListChannels(w.Context(), &slipwayv1.ListChannelsRequest{Parent: parent})
		w.must(err)
		stable := channels.GetChannels()[slices.IndexFunc(channels.GetChannels(), func(c *slipwayv1.Channel) bool {
			return c.GetChannel() == slipwayv1.ClusterSpec_STABLE
		})]
		w.refused(w.tryCreate("shop", `spec: {releaseChannel: STABLE, minVersion: "1.99"}`)).
			with(codes.InvalidArgument, "INVALID_SPEC", "spec.minVersion", stable.GetVersions()[0])
		equal(w, "record", w.exists("shop"), false)
	})
}

func TestAFreezeHoldsBackDisruption(t *testing.T) {
	w := newWorld(t)
	now := time.Now().UTC()
	w.create("shop", twoPools+fmt.Sprintf("  maintenance: {exclusions: [{name: sales, startTime: %q, endTime: %q}]}",
		now.Add(-time.Hour).Format(time.RFC3339), now.Add(48*time.Hour).Format(time.RFC3339)))
	const bigger = `spec: {nodePools: [{name: web, machineType: n2-standard-8}]}`
	consent := upTo(slipwayv1.Plan_RECREATE_NODES)
	w.refused(w.update("shop", bigger, consent)).with(codes.FailedPrecondition, "FROZEN", "sales", "ignoreFreeze")
	w.succeeds(w.update("shop", `spec: {labels: {a: b}}`))
	w.succeeds(w.update("shop", bigger, consent, func(r *slipwayv1.UpdateClusterRequest) { r.IgnoreFreeze = true }))
	w.wantWrites("SetLabels", "UpdateNodePool")
}

func TestAnImmutablePoolFieldNeedsANewPool(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `spec: {nodePools: [{name: web, nodeCount: 1}]}`)
	const account = "nodeCount: 1, serviceAccount: nodes@acme-dev.iam.gserviceaccount.com}]}"
	consent := upTo(slipwayv1.Plan_DELETE_NODE_POOL)
	w.refused(w.update("shop", "spec: {nodePools: [{name: web, "+account, consent)).
		with(codes.FailedPrecondition, "IMMUTABLE", "spec.nodePools[web].serviceAccount", "name")
	w.succeeds(w.update("shop", "spec: {nodePools: [{name: web2, "+account, consent, mask("*")))
	var order []string
	for _, op := range w.sim.Operations()[1:] {
		if op.Type == containerpb.Operation_CREATE_NODE_POOL || op.Type == containerpb.Operation_DELETE_NODE_POOL {
			order = append(order, op.Pool)
		}
	}
	equal(w, "new before old", strings.Join(order, " "), "web2 web")
}

func TestRemovingTheLastAuthorizedRangeKeepsTheDoorShut(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `spec: {controlPlane: {authorizedNetworks: {ranges: [{name: office, cidr: 203.0.113.0/24}]}}}`)
	door := func() string {
		config := w.inGKE("shop").GetControlPlaneEndpointsConfig().GetIpEndpointsConfig().GetAuthorizedNetworksConfig()
		return fmt.Sprint(config.GetEnabled(), len(config.GetCidrBlocks()))
	}
	w.succeeds(w.update("shop", `{}`, mask("*")))
	equal(w, "closed, and ranges", door(), "true 0")
	w.succeeds(w.update("shop", `spec: {controlPlane: {authorizedNetworks: {enabled: false}}}`))
	equal(w, "closed, and ranges", door(), "false 0")
}

func TestPeeringRoutesAreSetWhereThereIsAPeering(t *testing.T) {
	w := newWorld(t)
	const routes = `spec: {networking: {privateNodes: true}, controlPlane: {peeringRoutes: {exportRoutes: true}}}`
	op := w.succeeds(w.tryCreate("shop", routes))
	w.contains("warnings", fmt.Sprint(w.metadata(op).GetWarnings()), "spec.controlPlane.peeringRoutes")
	_, err := w.sim.MakePeered(named("shop"))
	w.must(err)
	w.succeeds(w.update("shop", routes))
	equal(w, "export", w.sim.Peerings("projects/acme-dev/global/networks/default")[0].ExportCustomRoutes, true)
}

func TestTheDataplaneMigratesInPlaceAsAPreview(t *testing.T) {
	w := newWorld(t)
	const toV2 = `spec: {networking: {dataplane: V2}}`
	before := w.create("shop", `spec: {networking: {dataplane: LEGACY}}`)
	preview := func(r *slipwayv1.UpdateClusterRequest) { r.AllowPreview = true }
	w.refused(w.update("shop", toV2, preview)).with(codes.FailedPrecondition, "IMPACT_EXCEEDED", "RECREATE_NODES")
	after := w.response(w.succeeds(w.update("shop", toV2, preview, upTo(slipwayv1.Plan_RECREATE_NODES))))
	w.wantWrites("UpdateCluster")
	equal(w, "datapath", w.inGKE("shop").GetNetworkConfig().GetDatapathProvider(), containerpb.DatapathProvider_ADVANCED_DATAPATH)
	equal(w, "incarnation", after.GetStatus().GetGkeId(), before.GetStatus().GetGkeId())
}

func TestUpgradesGoAMinorAtATime(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `spec: {minVersion: "1.33", nodePools: [{name: web, nodeCount: 1}]}`)
	const newest = `spec: {minVersion: "1.35", nodePools: [{name: web, minVersion: "1.35"}]}`
	w.refused(w.update("shop", newest)).with(codes.FailedPrecondition, "IMPACT_EXCEEDED", "spec.nodePools[web].minVersion")
	w.succeeds(w.update("shop", newest, upTo(slipwayv1.Plan_RECREATE_NODES)))
	var controlPlane []string
	for _, call := range w.writes() {
		if update, ok := call.Request.(*containerpb.UpdateClusterRequest); ok {
			controlPlane = append(controlPlane, update.GetUpdate().GetDesiredMasterVersion()[:4])
		}
	}
	equal(w, "the control plane's versions", strings.Join(controlPlane, " "), "1.34 1.35")
	equal(w, "the pool's version", pool(w.inGKE("shop"), "web").GetVersion()[:4], "1.35")
}

func TestExistingPoolsFollowTheCluster(t *testing.T) {
	w := newWorld(t)
	w.create("shop", twoPools+"  security: {workloadIdentity: false}")
	for _, on := range []bool{true, false} {
		change := fmt.Sprintf(`spec: {security: {workloadIdentity: %v}, networking: {privateNodes: %[1]v}}`, on)
		w.succeeds(w.update("shop", change, upTo(slipwayv1.Plan_RECREATE_NODES)))
		for _, p := range w.inGKE("shop").GetNodePools() {
			identity := p.GetConfig().GetWorkloadMetadataConfig().GetMode() == containerpb.WorkloadMetadataConfig_GKE_METADATA
			equal(w, "identity and privacy of "+p.GetName(), [2]bool{identity, p.GetNetworkConfig().GetEnablePrivateNodes()}, [2]bool{on, on})
		}
		equal(w, "drift", drift(w.settle("shop")), "")
	}
}
