package rollout_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/rollout"
)

func TestTheLimitOfTargets(t *testing.T) {
	for n, want := range map[int]string{0: "no cluster", 1: "<nil>", 10_000: "<nil>", 10_001: "more than 10000 clusters"} {
		if got := fmt.Sprint(rollout.CheckSelection(n)); !strings.Contains(got, want) {
			t.Errorf("for %d clusters, got %s", n, got)
		}
	}
}
