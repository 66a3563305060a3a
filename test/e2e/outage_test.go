package e2e

import (
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// A cable carries connections to the database, until it is cut.
type cable struct {
	mu   sync.Mutex
	cut  bool
	open []net.Conn
}

// plugIn puts the cable between the server and its database.
func (c *cable) plugIn(w *world) {
	database, err := url.Parse(w.config.DatabaseURL)
	w.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	w.Cleanup(func() { _ = listener.Close(); c.setCut(true) })
	target := database.Host
	database.Host = listener.Addr().String()
	w.config.DatabaseURL = database.String()
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			c.carry(near, target)
		}
	}()
}

func (c *cable) carry(near net.Conn, target string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cut {
		_ = near.Close()
		return
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		_ = near.Close()
		return
	}
	c.open = append(c.open, near, far)
	go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
	go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
}

func (c *cable) setCut(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.open {
		_ = conn.Close()
	}
	c.cut, c.open = cut, nil
}

func TestWorkResumesAfterTheDatabaseWasDown(t *testing.T) {
	var toDatabase cable
	w := newWorld(t, toDatabase.plugIn)
	release := w.sim.HoldOperations()
	op := w.accepted(w.tryCreate("shop", twoPools))
	w.awaitWaitingFor(op, "GKE to finish")

	toDatabase.setCut(true)
	release()
	w.refused(w.api.GetCluster(w.Context(), &slipwayv1.GetClusterRequest{Name: named("shop")})).with(codes.Unavailable, "UNAVAILABLE", "database")
	w.refused(w.tryCreate("other", "{}")).with(codes.Unavailable, "UNAVAILABLE", "database")
	ready, _ := w.curl(http.MethodGet, "/readyz", "")
	alive, _ := w.curl(http.MethodGet, "/healthz", "")
	equal(w, "ready and alive", [2]int{ready, alive}, [2]int{http.StatusServiceUnavailable, http.StatusOK})

	toDatabase.setCut(false)
	w.until("the cluster is active", func() bool {
		cluster, _ := w.api.GetCluster(w.Context(), &slipwayv1.GetClusterRequest{Name: named("shop")})
		return cluster.GetState() == slipwayv1.Cluster_ACTIVE
	})
	w.wantWrites("CreateCluster")
}
