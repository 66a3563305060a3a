//go:build install

// Package install tests the programs as users get them, away from the checkout.
package install

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/slipway/slipway/tools/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const checkout = "../.."

func TestFromAnArchive(t *testing.T) {
	const version = "v1.2.3"
	dist, name := t.TempDir(), "slipway_"+version+"_"+runtime.GOOS+"_"+runtime.GOARCH
	run(t, checkout, "make", "dist", "DIST="+dist, "VERSION="+version, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	run(t, dist, "shasum", "--check", "slipway_"+version+"_checksums.txt")
	run(t, dist, "tar", "-xzf", name+".tar.gz")

	bin := filepath.Join(dist, name)
	contains(t, run(t, bin, "./server", "--version"), version)
	contains(t, run(t, bin, "./slipway", "version"), version)
	provision(t, bin, filepath.Join(bin, "examples/quickstart.yaml"))
}

// The clone has what is committed, so this also finds a file that never was.
func TestFromGoInstall(t *testing.T) {
	clone, bin := t.TempDir(), t.TempDir()
	run(t, checkout, "git", "clone", "--quiet", ".", clone)
	run(t, clone, "env", "GOBIN="+bin, "go", "install", "./cmd/...")
	run(t, clone, "cp", "examples/quickstart.yaml", bin)
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	provision(t, bin, filepath.Join(bin, "quickstart.yaml"))
}

// provision creates the quickstart's cluster with the three programs in bin.
func provision(t *testing.T, bin, file string) {
	t.Helper()
	simulator := start(t, `Simulating GKE on (\S+)\. `, bin+"/gkesim", "--addr", "127.0.0.1:0", "--op-time", "100ms")[1]
	serving := start(t, `"http":"(.+?)","grpc":"(.+?)"`, bin+"/server", "serve", "--database-url", pgtest.New(t, nil),
		"--simulator", simulator, "--insecure-no-auth", "--http-addr", "127.0.0.1:0", "--grpc-addr", "127.0.0.1:0")
	contains(t, run(t, t.TempDir(), bin+"/slipway", "--server", serving[2], "apply", "--yes", "--file", file), "created and verified")

	for _, url := range []string{
		simulator + "/v1/projects/demo/locations/europe-west1/clusters/quickstart",
		serving[1] + "/", serving[1] + "/openapi.json", serving[1] + "/openapi/v3.json",
	} {
		response, err := http.Get("http://" + url)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			t.Errorf("%s: %s", url, response.Status)
		}
	}
}

// start runs a program until the test ends, and returns the submatches of the line that says it is ready.
func start(t *testing.T, ready, program string, args ...string) []string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = t.TempDir()
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(log); lines.Scan(); {
		t.Log(lines.Text())
		if match := regexp.MustCompile(ready).FindStringSubmatch(lines.Text()); match != nil {
			return match
		}
	}
	t.Fatalf("%s ended before it was ready", program)
	return nil
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q is not in:\n%s", part, text)
	}
}
