package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// An issuer is an OpenID provider on loopback.
type issuer struct {
	t       *testing.T
	url     string
	key     atomic.Pointer[jose.JSONWebKey]
	fetches atomic.Int32
	// stop takes it down.
	stop func()
}

type claims map[string]any

func newIssuer(t *testing.T) *issuer {
	i := &issuer{t: t}
	i.key.Store(newKey(t))
	mux := http.NewServeMux()
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"issuer": i.url, "jwks_uri": i.url + "/keys"})
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		i.fetches.Add(1)
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.key.Load().Public()}})
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	i.url, i.stop = server.URL, server.Close
	return i
}

func newKey(t *testing.T) *jose.JSONWebKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	return &jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.ES256)}
}

// token returns a good token, but for the given claims.
func (i *issuer) token(changes claims) string { return i.signedWith(i.key.Load(), changes) }

func (i *issuer) signedWith(key *jose.JSONWebKey, changes claims) string {
	i.t.Helper()
	all := claims{"iss": i.url, "aud": "slipway", "exp": time.Now().Add(time.Hour).Unix(), "email": "dev@example.com", "groups": []string{"shop"}}
	maps.Copy(all, changes)
	payload, _ := json.Marshal(all)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, nil)
	if err != nil {
		i.t.Fatal(err)
	}
	signed, err := signer.Sign(payload)
	if err != nil {
		i.t.Fatal(err)
	}
	token, _ := signed.CompactSerialize()
	return token
}
