package e2e

import (
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// A relay stands between one server and the simulator. It sees what the
// simulator's call log cannot: which server made a call, and URLs that lead nowhere.
type relay struct {
	mu        sync.Mutex
	requests  []string
	intercept interceptor
}

// An interceptor may delay a request, or answer it and report that it has.
type interceptor func(http.ResponseWriter, *http.Request) (answered bool)

// plugIn is an option that sends the server's calls through the relay.
func (r *relay) plugIn(w *world) {
	var both, http2 http.Protocols
	both.SetHTTP1(true)
	both.SetUnencryptedHTTP2(true)
	http2.SetUnencryptedHTTP2(true)
	transport := &http.Transport{Protocols: &http2}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: w.simAddr})
	proxy.Transport, proxy.ErrorLog = transport, log.New(w.Output(), "relay: ", 0)

	server := httptest.NewUnstartedServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		// Over gRPC, Google's client names the resource in this header.
		r.requests = append(r.requests, request.RequestURI+" "+request.Header.Get("X-Goog-Request-Params"))
		intercept := r.intercept
		r.mu.Unlock()
		if intercept == nil || !intercept(reply, request) {
			proxy.ServeHTTP(reply, request)
		}
	}))
	server.Config.Protocols = &both
	server.Start()
	w.Cleanup(func() { server.Close(); transport.CloseIdleConnections() })
	w.config.GKE.Simulator = server.Listener.Addr().String()
}

// direct is an option that takes a relay out again.
func direct(w *world) { w.config.GKE.Simulator = w.simAddr }

func (r *relay) setInterceptor(intercept interceptor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.intercept = intercept
}

// take returns those of the requests since it was last called that contain the text.
func (r *relay) take(text string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := slices.DeleteFunc(r.requests, func(request string) bool { return !strings.Contains(request, text) })
	r.requests = nil
	return strings.Join(found, "\n")
}
