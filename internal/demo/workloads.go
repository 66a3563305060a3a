package demo

import (
	"embed"
	"encoding/json"
	"errors"
	"io/fs"

	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/gkesim"
)

// workloadFiles has the objects inside the few clusters in which there is something to find, each named after its cluster.
//
//go:embed workloads
var workloadFiles embed.FS

func (m maker) putWorkloads(member member) error {
	text, err := workloadFiles.ReadFile("workloads/" + member.id + ".yaml")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var items []json.RawMessage
	if err := errors.Join(err, yaml.Unmarshal(text, &items)); err != nil {
		return err
	}
	return m.sim.PutWorkloads(member.name(), gkesim.Workloads{Items: items})
}
