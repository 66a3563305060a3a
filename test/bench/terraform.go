//go:build linux

package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

//go:embed terraform.tf
var terraformConfig []byte

// A cost is what one piece of work took.
type cost struct {
	wall, cpu         time.Duration
	calls, operations int
}

// terraform creates 100 clusters and then checks them for drift.
func (r *rig) terraform(ctx context.Context) (create, check cost, err error) {
	if r.isolation != nil {
		return create, check, fmt.Errorf("it must not run with a way out: %w", r.isolation)
	}
	program, err := exec.LookPath("terraform")
	if err != nil {
		return create, check, err
	}
	dir, err := os.MkdirTemp("", "slipway-bench-")
	if err != nil {
		return create, check, err
	}
	defer os.RemoveAll(dir)
	mirror := cmp.Or(os.Getenv("SLIPWAY_TERRAFORM_PLUGINS"), filepath.Join(program, "..", "..", "plugins"))
	settings := fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror { path = %q }\n}\n", mirror)
	if err := errors.Join(os.WriteFile(dir+"/main.tf", terraformConfig, 0o600), os.WriteFile(dir+"/terraformrc", settings, 0o600)); err != nil {
		return create, check, err
	}

	run := func(args ...string) (cost, error) {
		const closed = "127.0.0.1:9"
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Dir, cmd.Env = dir, []string{
			"HOME=" + dir, "CHECKPOINT_DISABLE=1", "TF_CLI_ARGS=-no-color", "TF_CLI_CONFIG_FILE=" + dir + "/terraformrc", "TF_VAR_simulator=" + r.simAddr,
			"http_proxy=http://" + closed, "https_proxy=http://" + closed, "no_proxy=127.0.0.1", "GCE_METADATA_HOST=" + closed, "GCE_METADATA_IP=" + closed,
		}
		r.sim.ClearCalls()
		start, before := time.Now(), len(r.sim.Operations())
		if out, err := cmd.CombinedOutput(); err != nil {
			return cost{}, fmt.Errorf("terraform %s: %w: %s", args[0], err, out[max(len(out)-2000, 0):])
		}
		// These times include the provider's, as Terraform waits for it.
		return cost{time.Since(start), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), len(r.sim.Calls()), len(r.sim.Operations()) - before}, nil
	}
	if _, err = run("init"); err != nil {
		return create, check, err
	}
	if create, err = run("apply", "-auto-approve", "-parallelism=100"); err != nil {
		return create, check, err
	}
	check, err = run("plan", "-detailed-exitcode")
	return create, check, err
}
