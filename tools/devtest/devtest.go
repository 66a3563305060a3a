// Package devtest runs the built programs, for tests that use Slipway as its users do.
package devtest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	_ "github.com/slipway/slipway/internal/cli"    // a change to the
	_ "github.com/slipway/slipway/internal/demo"   // programs must void
	_ "github.com/slipway/slipway/internal/gkesim" // the cached results
	_ "github.com/slipway/slipway/internal/server" // of these tests
)

// Dev is a running `server dev`.
type Dev struct {
	URL       string // of REST and the console
	GRPC      string
	Simulator string
	Output    string // what it printed until it was ready
}

var addresses = regexp.MustCompile(`REST +(\S+)\s+gRPC +(\S+)\s+Simulator +(\S+)`)

// Start runs the server in bin on free ports. At the end of the test it presses
// Ctrl-C, and fails the test unless the server stops cleanly.
func Start(t testing.TB, bin string, flags ...string) *Dev {
	t.Helper()
	dev, stop, err := start(bin, t.Output(), flags)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := stop(); err != nil {
			t.Errorf("server dev: %v", err)
		}
	})
	return dev
}

// Main runs a package's tests and examples with SLIPWAY_SERVER naming one `server dev` for them all.
func Main(m *testing.M, flags ...string) error {
	programs := Programs{Paths: []string{"cmd/server"}}
	if err := programs.build(); err != nil {
		return err
	}
	dev, stop, err := start(programs.bin, os.Stderr, flags)
	if err != nil {
		return err
	}
	if err = os.Setenv("SLIPWAY_SERVER", dev.GRPC); err == nil {
		m.Run()
	}
	return errors.Join(err, stop())
}

func start(bin string, log io.Writer, flags []string) (_ *Dev, stop func() error, _ error) {
	const free = "127.0.0.1:0"
	cmd := exec.Command(filepath.Join(bin, "server"), append([]string{"dev", "--http-addr", free, "--grpc-addr", free, "--sim-addr", free}, flags...)...)
	cmd.Stderr = log
	stdout, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return nil, nil, err
	}
	stop = func() error { return errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()) }

	var output strings.Builder
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		fmt.Fprintln(&output, lines.Text())
		if strings.HasPrefix(lines.Text(), "Ctrl-C stops") {
			found := addresses.FindStringSubmatch(output.String())
			return &Dev{URL: found[1], GRPC: found[2], Simulator: found[3], Output: output.String()}, stop, nil
		}
	}
	return nil, nil, errors.Join(fmt.Errorf("server dev ended early:\n%s", output.String()), stop())
}

// Sim makes an HTTP request of the simulator, and returns the answer.
func (d *Dev) Sim(method, path, body string) (string, error) {
	request, err := http.NewRequest(method, "http://"+d.Simulator+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return string(answer), err
}

// ChangeOutside changes a cluster behind Slipway's back, by replacing text in GKE's JSON for it.
func (d *Dev) ChangeOutside(name, old, replacement string) error {
	cluster, err := d.Sim(http.MethodGet, "/v1/"+name, "")
	if err != nil {
		return err
	}
	if !strings.Contains(cluster, old) {
		return fmt.Errorf("no %s in %s", old, cluster)
	}
	_, err = d.Sim(http.MethodPut, "/sim/v1/"+name, strings.ReplaceAll(cluster, old, replacement))
	return err
}
