package e2e

import (
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
)

func TestAnExportCanTakeOverGKEsOwnFields(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", `spec: {nodePools: [{name: web, gke: {config: {linuxNodeConfig: {sysctls: {net.core.somaxconn: 4096}}}}}]}`)
	w.readopt("shop")
	file := w.slipway(0, "", "export", "--with-gke")
	w.contains("the file", file, "net.core.somaxconn", "autoscalingProfile")
	w.slipway(0, file, "apply", "-f", "-", "--yes")
	w.wantWrites()

	w.changeOutside("shop", func(c *containerpb.Cluster) { pool(c, "web").Config.LinuxNodeConfig = nil })
	w.contains("the drift", w.slipway(2, "", "drift", "shop"), "spec.nodePools[web].gke.config.linuxNodeConfig.sysctls[net.core.somaxconn]")

	w.sim.RemoveCluster(named("shop"))
	w.refresh("shop")
	w.succeeds(w.reconcile("shop", 0))
}
