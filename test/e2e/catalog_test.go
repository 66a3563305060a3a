package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/store/query"
)

// catalog fetches it for a caller whose copy has the tag. The error is that of reading the body.
func (w *world) catalog(filter, tag string) (status int, newTag string, body []byte, err error) {
	w.Helper()
	request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, "http://"+w.server.HTTPAddr()+"/v1/catalog-info.yaml?filter="+url.QueryEscape(filter), nil)
	w.must(err)
	request.Header.Set("If-None-Match", tag)
	reply, err := http.DefaultClient.Do(request)
	w.must(err)
	defer reply.Body.Close()
	body, err = io.ReadAll(reply.Body)
	return reply.StatusCode, reply.Header.Get("ETag"), body, err
}

func TestACatalogIsSentAgainOnlyIfOneOfItsClustersHasChanged(t *testing.T) {
	w := newWorld(t, sweeping)
	w.create("shop", "team: web\n"+autoscaledAndFixed)
	w.awaitSweeps(3)
	tag, hour := "", time.Now().Truncate(time.Hour)
	want := func(when string, status int) {
		w.Helper()
		got, newTag, _, err := w.catalog(`team = "web"`, tag)
		w.must(err)
		if now := time.Now().Truncate(time.Hour); now.Equal(hour) { // every tag changes on the hour
			equal(w, when, got, status)
		}
		tag = newTag
	}
	want("at first", http.StatusOK)

	w.create("blog", "team: data")
	w.must(w.sim.SetPoolSize(named("shop"), "web", 4))
	w.until("the status follows", func() bool { return poolStatus(w.get("shop"), "web").GetTotalNodes() == 12 })
	w.exec("ALTER TABLE clusters RENAME resource TO unreadable")
	want("after a move of the autoscaler and another team's change, and with no record to read", http.StatusNotModified)
	w.exec("ALTER TABLE clusters RENAME unreadable TO resource")

	w.changeOutside("shop", func(c *containerpb.Cluster) { c.MasterAuth.ClusterCaCertificate = "bmV3" })
	w.refresh("shop")
	want("with a new certificate", http.StatusOK)
	w.succeeds(w.update("blog", "team: web"))
	want("when a cluster has entered it", http.StatusOK)
	w.succeeds(w.update("shop", "team: data"))
	want("when one has left it", http.StatusOK)
	want("after that", http.StatusNotModified)
}

func TestALargeCatalogComesWholeOrNotAtAll(t *testing.T) {
	const clusters = 2*query.MaxPageSize + 1
	w := newWorld(t)
	w.create("shop", twoPools)
	w.stop()
	w.exec(fmt.Sprintf(`INSERT INTO clusters (uid, name, project, location, state, max_nodes, resource, team, class, labels, annotations,
			deletion_protection, drift_policy, create_time, update_time, status)
		SELECT gen_random_uuid(), name || n, project, location, state, max_nodes, resource, team, class, labels, annotations,
			deletion_protection, drift_policy, create_time, update_time, status
		FROM clusters, generate_series(2, %d) n`, clusters))
	w = w.beside(withoutWorker)
	_, _, inParts, err := w.catalog("", "")
	w.must(err)
	equal(w, "entities", bytes.Count(inParts, []byte("kind: Resource")), clusters)
	whole, err := w.api.GetCatalog(w.Context(), &slipwayv1.GetCatalogRequest{})
	w.must(err)
	equal(w, "the same over gRPC", bytes.Equal(whole.GetData(), inParts), true)

	w.exec(`UPDATE clusters SET resource = '\xff' WHERE name = (SELECT max(name) FROM clusters)`)
	if _, _, _, err := w.catalog("", ""); !errors.Is(err, io.ErrUnexpectedEOF) {
		w.Errorf("reading a catalog whose last part fails: %v", err)
	}
}
