//go:build interop && linux

package interop

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway/slipway/internal/gkesim"
)

const (
	project = "acme-dev"
	web     = "projects/" + project + "/locations/europe-west1/clusters/web"
)

// A tool is a program that sees a scratch home, a simulator of its own, and nothing else.
type tool struct {
	t              *testing.T
	sim            *gkesim.Sim
	path, url, dir string
	env            []string
}

func newTool(t *testing.T, name string) *tool {
	t.Helper()
	if errNotIsolated != nil {
		t.Skipf("%s must not run with a way out: %v", name, errNotIsolated)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("%s is not installed", name)
	}
	t.Parallel()

	sim, listener := gkesim.New(gkesim.Options{OpTime: 200 * time.Millisecond}), listen(t)
	served := make(chan error)
	go func() { served <- sim.Serve(t.Context(), listener) }()
	t.Cleanup(func() { must(t, <-served) })

	// Whatever is meant for the internet or the metadata server comes here.
	sink := listen(t)
	go func() { _ = http.Serve(sink, http.NotFoundHandler()) }() // It ends with the listener.
	t.Cleanup(func() { sink.Close() })

	dir, away := t.TempDir(), sink.Addr().String()
	return &tool{t: t, sim: sim, path: path, url: "http://" + listener.Addr().String() + "/", dir: dir, env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "KUBECONFIG=" + filepath.Join(dir, "kubeconfig"),
		"http_proxy=http://" + away, "https_proxy=http://" + away, "no_proxy=127.0.0.1,localhost",
		"GCE_METADATA_HOST=" + away, "GCE_METADATA_IP=" + away, "GCE_METADATA_ROOT=" + away,
	}}
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return listener
}

func (tl *tool) write(name, content string) (path string) {
	tl.t.Helper()
	path = filepath.Join(tl.dir, name)
	must(tl.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// try runs the tool with the words of a command line.
func (tl *tool) try(line string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(tl.t.Context(), 5*time.Minute)
	defer cancel()
	var out, errs bytes.Buffer
	cmd := exec.CommandContext(ctx, tl.path, strings.Fields(line)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = tl.dir, tl.env, &out, &errs, time.Second
	err = cmd.Run()
	return out.String(), errs.String(), err
}

func (tl *tool) run(line string) string {
	tl.t.Helper()
	stdout, stderr, err := tl.try(line)
	if err != nil {
		tl.t.Fatalf("%s %s: %v\n%s%s", filepath.Base(tl.path), line, err, stdout, stderr)
	}
	return strings.TrimSpace(stdout)
}

func (tl *tool) pools() (names []string) {
	for _, p := range tl.sim.Cluster(web).GetNodePools() {
		names = append(names, p.Name)
	}
	return names
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
