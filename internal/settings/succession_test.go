package settings_test

import (
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
)

func TestASuccessorTakesOverAtSize(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, "nodePools: [{name: old, nodeCount: 4}]")
		w.tamper(func(c *containerpb.Cluster) { c.NodePools[0].NodeDrainConfig = nil })
		succeeded := parse(t, "nodePools: [{name: new, replaces: old, autoscaling: {maxNodes: 9}}]")
		// Not even the old pool's drain setting changes before its successor runs.
		same(t, w.plan(succeeded).Steps[1].After, "spec.nodePools[new]:create")
		w.request(succeeded)
		if err := w.finish(); err != nil {
			t.Fatal(err)
		}
		same(t, w.taken, "spec.nodePools[new]:create spec.nodePools[old]:drain spec.nodePools[old]:delete")
		w.shows("initialNodeCount:4")
	})
}
