package e2e

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

func TestTheExamplesRuleForPrivateNodesCoversPools(t *testing.T) {
	const (
		public     = `spec: {networking: {privateNodes: false}, nodePools: [{name: web, nodeCount: 1}]}`
		publicPool = `spec: {networking: {privateNodes: true}, nodePools: [{name: web, nodeCount: 1, privateNodes: false}]}`
	)
	w := newWorld(t, built, configured(""))
	w.create("shop", public)
	// Without the example's address pools, whose control plane blocks rule out public pools anyway.
	_, policies, _ := strings.Cut(readExample(t, "config.yaml"), "\npolicies:")
	policies, _, _ = strings.Cut(policies, "\nipPools:")
	w.rewriteConfig("policies:" + policies)
	w.restart()

	consent := upTo(slipwayv1.Plan_RECREATE_NODES)
	w.refused(w.tryCreate("open", publicPool)).with(codes.FailedPrecondition, "POLICY_VIOLATION", "private-nodes")
	w.refused(w.update("shop", publicPool, consent)).with(codes.FailedPrecondition, "POLICY_VIOLATION", "private-nodes")
	w.succeeds(w.update("shop", `spec: {networking: {privateNodes: true}}`, consent))
	equal(w, "the pool follows its cluster", pool(w.inGKE("shop"), "web").GetNetworkConfig().GetEnablePrivateNodes(), true)
}
