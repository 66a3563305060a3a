package kube

import (
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"

	"github.com/slipway/slipway/internal/inspect"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// serve starts a cluster's API, and returns the cluster as GKE would show it.
func serve(t *testing.T, handler http.HandlerFunc) *containerpb.Cluster {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		handler(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return &containerpb.Cluster{
		Endpoint:   server.Listener.Addr().String(),
		MasterAuth: &containerpb.MasterAuth{ClusterCaCertificate: base64.StdEncoding.EncodeToString(authority)},
	}
}

func readFrom(t *testing.T, cluster *containerpb.Cluster) (count int, err error) {
	access, err := AccessTo(cluster, "secret")
	if err != nil {
		return 0, err
	}
	objects, count, err := Read(t.Context(), access, inspect.Kinds[:1])
	if (objects == nil) == (err == nil) {
		t.Errorf("got the objects %v with the error %v", objects, err)
	}
	return count, err
}

func TestPoliciesThatWouldTakeTooLongToJudgeAreRefused(t *testing.T) {
	rule := fmt.Sprintf(`{"to": [%s{"podSelector": {}}], "ports": [%s{"port": 1}]}`,
		strings.Repeat(`{"ipBlock": {"cidr": "10.0.0.0/8"}},`, 1000), strings.Repeat(`{"port": 2},`, 999))
	access, err := AccessTo(serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"items": [{"spec": {"egress": [%s]}}]}`, rule)
	}), "secret")
	must(t, err)
	policies := slices.IndexFunc(inspect.Kinds, func(k inspect.Kind) bool { return k.Resource.Resource == "networkpolicies" })
	if _, _, err := Read(t.Context(), access, inspect.Kinds[policies:][:1]); !errors.Is(err, errTooManyPeers) {
		t.Errorf("got %v", err)
	}
}

func TestReadingIsWholeOrSaysWhyNot(t *testing.T) {
	const onePage = `{"metadata": {"continue": "more", "remainingItemCount": %d}, "items": [{"metadata": {"name": "a"}}]}`
	for want, second := range map[string]http.HandlerFunc{
		"2 <nil>": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `{"items": [{"metadata": {"name": "b"}}]}`)
		},
		"for lack of container.namespaces.list": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) },
		"listing namespaces failed":             func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGone) },
		"more than 200000 objects":              func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, onePage, MaxObjects) },
		"more than 64 MiB":                      func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat(" ", maxPageBytes+1)) },
		"0 listing namespaces failed": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		},
	} {
		count, err := readFrom(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method != http.MethodGet || r.URL.Path != "/api/v1/namespaces" || r.Header.Get("Authorization") != "Bearer secret":
				t.Errorf("got %s %s", r.Method, r.URL)
			case r.URL.Query().Get("continue") == "":
				fmt.Fprintf(w, onePage, 1)
			default:
				second(w, r)
			}
		}))
		if got := fmt.Sprint(count, " ", err); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheTokenGoesOnlyToAVerifiedEndpoint(t *testing.T) {
	var calls atomic.Int32
	withDNS := func(c *containerpb.Cluster, open bool) {
		c.ControlPlaneEndpointsConfig = &containerpb.ControlPlaneEndpointsConfig{
			DnsEndpointConfig: &containerpb.ControlPlaneEndpointsConfig_DNSEndpointConfig{Endpoint: c.GetEndpoint(), AllowExternalTraffic: &open},
			IpEndpointsConfig: &containerpb.ControlPlaneEndpointsConfig_IPEndpointsConfig{Enabled: &open},
		}
	}
	for want, spoil := range map[string]func(*containerpb.Cluster){
		"no certificate authority": func(c *containerpb.Cluster) { c.MasterAuth = nil },
		"unknown authority":        func(c *containerpb.Cluster) { withDNS(c, true) }, // which takes a public one
		"controlPlane.dnsEndpoint": func(c *containerpb.Cluster) { withDNS(c, false) },
		"cannot be reached":        func(c *containerpb.Cluster) { c.Endpoint = "127.0.0.1:0" },
	} {
		cluster := serve(t, func(http.ResponseWriter, *http.Request) { calls.Add(1) })
		spoil(cluster)
		if _, err := readFrom(t, cluster); err == nil || !strings.Contains(err.Error(), want) || calls.Load() > 0 {
			t.Errorf("got %v after %d calls, want %s", err, calls.Load(), want)
		}
	}
}
