//go:build chaos

package chaos

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/tools/devtest"
)

// lastRelease is the server that every replica starts as.
var lastRelease = &devtest.Programs{Commit: "3d65f22", Paths: []string{"cmd/server"}}

// authConfig is all of the configuration until the upgrade, as the last release would refuse the rest.
func authConfig() string {
	var tokens []string
	for _, a := range []actor{portal, trainee, lead} {
		tokens = append(tokens, fmt.Sprintf(`{name: %s, sha256: "%x"}`, a.tokenName(), sha256.Sum256([]byte(a.token()))))
	}
	return fmt.Sprintf("auth: {tokens: [%s], admins: [%q, %q]}\n", strings.Join(tokens, ", "), portal, trainee)
}

// upgrade replaces the replicas one at a time with the server in bin. The first migrates the database.
func (f *fleet) upgrade(t *testing.T, sim *gkesim.Sim, bin string) {
	t.Helper()
	// GKE finishes nothing until the database is migrated, so that there are open operations to migrate.
	release := sim.HoldOperations()
	ctx, cancel := context.WithTimeout(t.Context(), *calm)
	defer cancel()
	if !poll(ctx, func() bool { return countUnfinished(sim) > 0 }) {
		t.Error("the old replicas have no operation to hand over")
	}
	f.replace(t, f.replicas[0], bin)
	t.Logf("the database was migrated with %d writes under way", countUnfinished(sim))
	release()

	for _, r := range f.replicas[1:] {
		pause(ctx, 4*faultInterval) // old and new work side by side, and meet some faults together
		f.replace(t, r, bin)
	}
}

func (f *fleet) replace(t *testing.T, r *replica, bin string) {
	t.Helper()
	r.Lock()
	defer r.Unlock()
	r.end(syscall.SIGTERM)
	r.bin = bin
	f.startReplica(t, r)
}

func countUnfinished(sim *gkesim.Sim) (n int) {
	for _, op := range sim.Operations() {
		if !op.Done && !op.ByGKE {
			n++
		}
	}
	return n
}

// configureNewFeatures adds an approval rule and a webhook, and returns when every replica has read them.
func (f *fleet) configureNewFeatures(t *testing.T, r *receiver) {
	t.Helper()
	secretFile := filepath.Join(filepath.Dir(f.configFile), "webhook.secret")
	writeFile(t, secretFile, r.secret())
	writeFile(t, f.configFile, authConfig()+
		fmt.Sprintf("approvals: [{name: training, when: \"request.actor == '%s'\", approvers: [%q, %q]}]\n", trainee, trainee, lead)+
		fmt.Sprintf("webhooks: [{name: portal, url: %q, secretFile: %q}]\n", r.url, secretFile))

	ctx, cancel := context.WithTimeout(t.Context(), *calm)
	defer cancel()
	for i, replica := range f.replicas {
		if !poll(ctx, func() bool { return replica.hasApprovalRule(ctx) }) {
			t.Errorf("replica %d has not read the new configuration", i)
		}
	}
}

func (r *replica) hasApprovalRule(ctx context.Context) bool {
	op, err := r.caller().as(trainee).clusters().UpdateCluster(ctx, &slipwayv1.UpdateClusterRequest{
		Cluster: &slipwayv1.Cluster{Name: clusterName(0, homeZone, "never-made")}, AllowMissing: true, ValidateOnly: true,
	})
	var preview slipwayv1.OperationMetadata
	return err == nil && op.GetMetadata().UnmarshalTo(&preview) == nil && len(preview.GetPlan().GetApprovals()) > 0
}
