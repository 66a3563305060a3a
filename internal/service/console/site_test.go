//go:build browser

package console_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway/slipway/tools/devtest"
)

var programs = devtest.Programs{Paths: []string{"cmd/server", "cmd/slipway"}}

// A site is a `server dev` with a browser in front of it.
type site struct {
	*browser
	dev    *devtest.Dev
	config string // the file
}

// newSite leaves the sweep off unless flags turn it on, so that no test passes only because one came by.
func newSite(t *testing.T, config string, flags ...string) *site {
	t.Parallel()
	s := &site{browser: &browser{t: t}, config: filepath.Join(t.TempDir(), "config.yaml")}
	if config != "" {
		s.configure(config)
		flags = append(flags, "--config", s.config)
	}
	flags = append([]string{"--op-time", "200ms", "--sweep-interval", "1h"}, flags...)
	s.dev = devtest.Start(t, programs.Bin(t), flags...)
	s.browser = newBrowser(t)
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) configure(config string) {
	s.t.Helper()
	s.must(os.WriteFile(s.config+".new", []byte(config), 0o600))
	s.must(os.Rename(s.config+".new", s.config))
}

func (s *site) visit(path string) {
	s.t.Helper()
	s.open(s.dev.URL + "/#" + path)
}

// slipway runs the client, and returns what it printed, whatever its exit code.
func (s *site) slipway(stdin string, args ...string) string {
	cmd := devtest.Command(programs.Bin(s.t), "slipway", append(args, "--server", s.dev.GRPC)...)
	cmd.Stdin = strings.NewReader(stdin)
	out, _ := cmd.CombinedOutput()
	return string(out)
}

// apply merges YAML into the cluster shop/europe-west1/ID, which it creates if need be.
func (s *site) apply(id, yaml string, flags ...string) {
	s.t.Helper()
	file := fmt.Sprintf("name: shop/europe-west1/%s\n%s", id, yaml)
	if out := s.slipway(file, append([]string{"apply", "-f", "-", "--yes", "--merge", "--max-impact", "DELETE_NODE_POOL"}, flags...)...); strings.Contains(out, "Error") {
		s.t.Fatal(out)
	}
}

func (s *site) sim(method, path, body string) string {
	s.t.Helper()
	answer, err := s.dev.Sim(method, path, body)
	s.must(err)
	return answer
}

func nameOf(id string) string { return "projects/shop/locations/europe-west1/clusters/" + id }

func pathOf(id string) string { return "/clusters/shop/europe-west1/" + id }

func (s *site) inGKE(id string) string { return s.sim(http.MethodGet, "/v1/"+nameOf(id), "") }

func (s *site) contains(what, text string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Fatalf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

// wantMask checks the mask of the page's last request that had one.
func (s *site) wantMask(want string) {
	s.t.Helper()
	s.until(`performance.getEntriesByType("resource").some(({name}) => name.includes("updateMask"))`)
	got := evaluate[string](s.browser, `performance.getEntriesByType("resource").map(({name}) => new URL(name).searchParams.get("updateMask")).findLast(Boolean).split(",").sort().join(" ")`)
	if got != want {
		s.t.Fatalf("the mask is %q, want %q", got, want)
	}
}

// carryOut applies the plan that is shown, and waits for it to succeed.
func (s *site) carryOut() {
	s.t.Helper()
	s.press("Apply")
	s.see("Succeeded")
}
