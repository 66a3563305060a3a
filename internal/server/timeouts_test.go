package server

import (
	"net/http"
	"testing"
	"time"
)

func TestAnIdleConnectionOutlastsThatOfGooglesLoadBalancer(t *testing.T) {
	var server http.Server
	if defaultClientTimeout.limitHTTP(&server); server.IdleTimeout <= 600*time.Second {
		t.Errorf("it is closed after %v", server.IdleTimeout)
	}
}
