package deploy

import (
	"encoding/json"
	"strings"
	"testing"
)

type composed struct {
	Services map[string]struct {
		Environment map[string]string
		Tmpfs       []string
		Volumes     []struct{ Source string }
	}
	Configs map[string]struct{ Content string }
}

// compose has Compose check and merge its files, which takes no Docker engine.
func compose(t *testing.T, files ...string) (c composed) {
	t.Helper()
	t.Setenv("POSTGRES_PASSWORD", "secret")
	t.Setenv("TOKEN_SHA256", strings.Repeat("1", 64))
	var args []string
	for _, file := range files {
		args = append(args, "--file", root+"/deploy/"+file)
	}
	if err := json.Unmarshal(run(t, "docker-compose", append(args, "config", "--format", "json")...), &c); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestComposeUsesTheSimulatorUnlessToldOtherwise(t *testing.T) {
	trial := compose(t, "compose.yaml")
	equal(t, "simulator", trial.Services["server"].Environment["SLIPWAY_SIMULATOR"], "simulator:8085")

	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "/credentials.json")
	lasting := compose(t, "compose.yaml", "compose.gke.yaml")
	equal(t, "simulator", lasting.Services["server"].Environment["SLIPWAY_SIMULATOR"], "")
	equal(t, "services", len(lasting.Services), 2)
	database := lasting.Services["postgres"]
	equal(t, "the database's tmpfs and volumes", [2]int{len(database.Tmpfs), len(database.Volumes)}, [2]int{0, 1})
}
