//go:build interop && linux

package interop

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTerraform(t *testing.T) {
	terraform := newTool(t, "terraform")
	// conda-forge puts its providers beside Terraform's bin folder.
	mirror := cmp.Or(os.Getenv("SLIPWAY_TERRAFORM_PLUGINS"), filepath.Join(terraform.path, "..", "..", "plugins"))
	if _, err := os.Stat(filepath.Join(mirror, "registry.terraform.io", "hashicorp", "google")); err != nil {
		t.Skipf("the Google provider is not in the mirror %s; SLIPWAY_TERRAFORM_PLUGINS names another", mirror)
	}
	terraform.env = append(terraform.env, "CHECKPOINT_DISABLE=1", "TF_CLI_ARGS=-no-color", "TF_VAR_simulator="+terraform.url,
		"TF_CLI_CONFIG_FILE="+terraform.write("terraformrc", fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", mirror)))
	must(t, os.CopyFS(terraform.dir, os.DirFS("testdata")))

	terraform.run("init")
	terraform.run("apply -auto-approve")
	equal(t, "pools", slices.Sorted(slices.Values(terraform.pools())), []string{"batch", "general"})
	terraform.run("plan -detailed-exitcode") // Fails if there is a change.

	// The empty plan counts only if a change would have shown.
	must(t, terraform.sim.SetPoolSize(web, "batch", 5))
	if plan := terraform.run("plan"); !strings.Contains(plan, "5 -> 2") {
		t.Errorf("the plan misses a resize from outside:\n%s", plan)
	}

	terraform.run("destroy -auto-approve")
	equal(t, "clusters left", len(terraform.sim.Clusters()), 0)
}
