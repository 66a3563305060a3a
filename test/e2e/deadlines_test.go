package e2e

import (
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/slipway/slipway/tools/devtest"
)

func TestAWriteThatIsNeverAnsweredFailsItsOperation(t *testing.T) {
	var between relay
	w := newWorld(t, between.plugIn)
	w.create("shop", `{}`)
	w.stop()
	worker := devtest.Serve(w, thisVersion.Bin(w), w.config.GKE.Simulator, "--database-url", w.config.DatabaseURL, "--roles", "worker", "--gke-write-timeout", "200ms")
	defer func() { w.must(worker.Stop()) }()
	w.restart(withoutWorker)
	between.setInterceptor(func(_ http.ResponseWriter, r *http.Request) bool {
		hangs := strings.HasSuffix(r.URL.Path, "/SetLabels")
		if hangs {
			neverAnswer(r)
		}
		return hangs
	})
	w.fails(w.update("shop", `spec: {labels: {a: b}}`)).with(codes.FailedPrecondition, "GKE_FAILED", "timed out", "--gke-write-timeout")
}
