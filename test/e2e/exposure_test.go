package e2e

import (
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/server"
)

func TestTheServerDoesNotStartOpen(t *testing.T) {
	t.Parallel()
	for want, config := range map[string]server.Config{
		"--insecure-no-auth": {API: true, HTTPAddr: "127.0.0.1:0", GRPCAddr: "127.0.0.1:0"},
		"--http-addr":        {API: true, AllowAnonymous: true, HTTPAddr: ":0", GRPCAddr: "127.0.0.1:0"},
		"--grpc-addr":        {API: true, AllowAnonymous: true, HTTPAddr: "localhost:0", GRPCAddr: "0.0.0.0:0"},
	} {
		config.GKE.Simulator, config.DatabaseURL = "127.0.0.1:9", "not a database"
		if _, err := server.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a word on %s", err, want)
		}
	}
}

func TestAWebPageCannotDriveAnOpenServer(t *testing.T) {
	w := newWorld(t)
	own := "http://" + w.server.HTTPAddr()
	send := func(method string, headers ...string) int {
		status, _, err := restConn{root: own}.send(metadata.AppendToOutgoingContext(t.Context(), headers...), method, "/v1/"+parent+"/clusters?clusterId=x&validateOnly=true", "{}")
		w.must(err)
		return status
	}
	equal(w, "from the console", send(http.MethodPost, "origin", own, "sec-fetch-site", "same-origin"), http.StatusOK)
	equal(w, "from another site", send(http.MethodPost, "origin", "https://evil.example"), http.StatusForbidden)
	equal(w, "from another port", send(http.MethodPost, "sec-fetch-site", "same-site"), http.StatusForbidden)
	equal(w, "a read from another site", send(http.MethodGet, "origin", "https://evil.example"), http.StatusForbidden)
	equal(w, "by a rebound name", send(http.MethodPost, "host", "evil.example", "origin", "http://evil.example"), http.StatusForbidden)
}

func TestABadEditKeepsTheLastGoodConfiguration(t *testing.T) {
	var logs logBook
	w := newWorld(t, logs.keep, configured(twoTeams), func(w *world) { w.config.AllowAnonymous = false })
	teams := func(w *world) (*slipwayv1.ListTeamsResponse, error) {
		return w.api.ListTeams(w.Context(), &slipwayv1.ListTeamsRequest{})
	}
	for edit, logged := range map[string]string{twoTeams + "  - {name: shop}": "config.yaml:6: teams[2].name", "": "there is no authentication"} {
		w.rewriteConfig(edit)
		w.until("the edit is refused", func() bool { return strings.Contains(logs.String(), logged) })
		w.refused(teams(w)).with(codes.Unauthenticated, "UNAUTHENTICATED")
		_, err := teams(w.as("viewer-secret"))
		w.must(err)
	}
	w.rewriteConfig(strings.Replace(twoTeams, `viewers: ["token:viewer"]`, "viewers: []", 1))
	w.until("a good edit is taken", func() bool {
		_, err := teams(w.as("viewer-secret"))
		return err != nil
	})
}

// renewCertificate writes a new self-signed pair, and returns what trusts it.
func (w *world) renewCertificate() *tls.Config {
	key := newKey(w.T).Key.(*ecdsa.PrivateKey)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	w.must(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	w.must(err)
	certificate, trust := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(certificate)
	w.must(os.WriteFile(w.config.TLSCert, certificate, 0o600))
	w.must(os.WriteFile(w.config.TLSKey, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return trust
}

func TestCertificatesAreReloaded(t *testing.T) {
	var first *tls.Config
	w := newWorld(t, configured(""), func(w *world) {
		w.config.TLSCert, w.config.TLSKey = filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
		first = w.renewCertificate()
	})
	served := func(trust *tls.Config) string {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		conn, err := grpc.NewClient(w.server.GRPCAddr(), grpc.WithTransportCredentials(credentials.NewTLS(trust)))
		w.must(err)
		defer conn.Close()
		_, overGRPC := slipwayv1.NewClusterServiceClient(conn).ListClasses(ctx, &slipwayv1.ListClassesRequest{})
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
		response, overHTTP := client.Get("https://" + w.server.HTTPAddr() + "/v1/classes")
		if overHTTP == nil {
			defer response.Body.Close()
		}
		return fmt.Sprint(overGRPC == nil, overHTTP == nil && response.StatusCode == http.StatusOK)
	}
	equal(w, "gRPC and REST", served(first), "true true")
	second := w.renewCertificate()
	w.until("the new certificate is served", func() bool { return served(second) == "true true" })
	equal(w, "with the old one", served(first), "false false")
}
