package login

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/openid"
)

// browserTimeout is how long the user may take at the provider.
const browserTimeout = 10 * time.Minute

// OnLoopback has show send the user's browser to a page of the provider's,
// and waits for it to come back to a port of this machine; 0 is any free one.
func OnLoopback(ctx context.Context, client *openid.Client, port uint16, show func(page string)) (openid.Tokens, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if err != nil {
		return openid.Tokens{}, err
	}
	defer listener.Close()
	attempt, page, err := client.Begin(ctx, "http://"+listener.Addr().String()+"/callback")
	if err != nil {
		return openid.Tokens{}, err
	}

	var (
		once     sync.Once
		tokens   openid.Tokens
		failure  error
		finished = make(chan struct{})
	)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /callback", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != attempt.State { // any page can call this port, and must not end the wait
			http.Error(w, "This is not the sign-in that slipway is waiting for.", http.StatusBadRequest)
			return
		}
		once.Do(func() {
			tokens, failure = client.Finish(ctx, attempt, r.URL.Query())
			close(finished)
		})
		if failure != nil {
			http.Error(w, "Signing in failed: "+failure.Error(), http.StatusForbidden)
			return
		}
		fmt.Fprintln(w, "You can close this tab, and go back to the terminal.")
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: openid.Timeout}
	go func() { _ = server.Serve(listener) }() // it ends with the listener
	defer drain(ctx, server)

	show(page)
	select {
	case <-finished:
		return tokens, failure
	case <-ctx.Done():
		return openid.Tokens{}, ctx.Err()
	case <-time.After(browserTimeout):
		return openid.Tokens{}, errors.New("no browser came back from the provider; if yours is on another machine, use --device")
	}
}

// drain lets the last page reach the browser, without waiting for the spare connections that browsers open.
func drain(ctx context.Context, server *http.Server) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		_ = server.Close()
	}
}
