package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

func TestServesUntilStopped(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	output, log := io.Pipe()
	done := make(chan error, 1)
	go func() {
		done <- run(ctx, nil, func(name string) string { return map[string]string{"SLIPWAY_ADDR": "127.0.0.1:0"}[name] }, log)
		log.Close()
	}()
	greeting, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		t.Fatal(<-done)
	}

	resp, err := http.Get("http://" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(greeting) + "/sim/calls")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); string(body) != `{"calls":[]}`+"\n" {
		t.Errorf("got %s, want no calls", body)
	}
	stop()
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for _, tc := range []struct{ args, opTime, want string }{
		{"", "soon", "SLIPWAY_OP_TIME"},
		{"--op-time -1s", "1s", "must not be negative"},
		{"--addr 127.0.0.1", "", "--addr"},
		{"serve", "", `unexpected argument "serve"`},
	} {
		getenv := func(name string) string { return map[string]string{"SLIPWAY_OP_TIME": tc.opTime}[name] }
		if err := run(t.Context(), strings.Fields(tc.args), getenv, io.Discard); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%q: got %v, want %q", tc.args, err, tc.want)
		}
	}
}
