// Package smoke takes small clusters through the changes that other tools are
// known to get wrong, and asks GKE what its documentation leaves open. `make smoke-gke`
// runs it in a real project; as an ordinary test it runs against the simulator.
package smoke

import (
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
)

const smallPool = `nodePools: [{name: small, machineType: e2-medium, diskSizeGb: 30, nodeCount: 2}]`

func TestSmoke(t *testing.T) {
	s := begin(t)
	// Cleanups run even after Ctrl-C, and only once these have ended.
	t.Run("Dataplane V2", func(t *testing.T) { t.Parallel(); dataplaneV2(s.subject(t, "v2")) })
	t.Run("Calico", func(t *testing.T) { t.Parallel(); calico(s.subject(t, "calico")) })
	t.Run("a public cluster", func(t *testing.T) { t.Parallel(); askOfPublicCluster(s.subject(t, "public")) })
	t.Run("a private cluster", func(t *testing.T) { t.Parallel(); askOfPrivateCluster(s.subject(t, "private")) })
	t.Run("Autopilot", func(t *testing.T) { t.Parallel(); askOfAutopilot(s.subject(t, "auto")) })
	t.Run("the database", func(t *testing.T) { askOfDatabase(s.subject(t, "")) })
}

func dataplaneV2(c subject) {
	// As a form sends it: the private settings are there, but off or empty.
	const spec = `networking: {dataplane: V2, networkPolicy: true, privateNodes: false, podCidr: "", serviceCidr: ""},
		controlPlane: {privateEndpointOnly: false, cidr: ""}, ` + smallPool
	c.apply(spec, exitDone)
	live := c.inGKE()
	c.check("it has Dataplane V2", live.GetNetworkConfig().GetDatapathProvider() == containerpb.DatapathProvider_ADVANCED_DATAPATH)
	c.check("it has no Calico", !live.GetNetworkPolicy().GetEnabled())
	c.check("its nodes are public", !live.GetNetworkConfig().GetDefaultEnablePrivateNodes())
	c.check("GKE chose its addresses", live.GetIpAllocationPolicy().GetClusterIpv4CidrBlock() != "")

	c.Log("What GKE filled in is no change.")
	c.slipway(c.file(spec), exitDone, "plan", "--file", "-")
	c.delete()
}

func calico(c subject) {
	c.apply(`networking: {dataplane: LEGACY}, `+smallPool, exitDone)
	first := c.inGKE().GetId()

	const enforced = `networking: {dataplane: LEGACY, networkPolicy: true}, ` + smallPool
	c.apply(enforced, exitRefused)
	c.apply(enforced, exitDone, "--max-impact", "RECREATE_NODES")
	live := c.inGKE()
	c.check("one field turned on Calico and its add-on",
		live.GetNetworkPolicy().GetEnabled() && !live.GetAddonsConfig().GetNetworkPolicyConfig().GetDisabled())

	const moved = `networking: {dataplane: V2, networkPolicy: true}, ` + smallPool
	c.apply(moved, exitRefused)
	c.check("without consent it is the same cluster", c.inGKE().GetId() == first)
	c.apply(moved, exitDone, "--max-impact", "REPLACE_CLUSTER")
	live = c.inGKE()
	c.check("it was replaced", live.GetId() != first)
	c.check("it has Dataplane V2", live.GetNetworkConfig().GetDatapathProvider() == containerpb.DatapathProvider_ADVANCED_DATAPATH)
	c.delete()
}
