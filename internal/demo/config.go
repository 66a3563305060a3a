package demo

import (
	"bytes"
	_ "embed"
	"errors"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/encoding/protojson"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	"github.com/slipway/slipway/internal/document"
)

// currentConfig is the configuration once the fleet exists.
//
//go:embed config.yaml
var currentConfig []byte

// NewConfigFile writes the configuration that the server must start with, in a folder of
// its own that the caller removes. That is the one from when the fleet was made: it has no
// policies, and an earlier version of the class standard. Create brings it up to date.
func NewConfigFile() (path string, err error) {
	var config configv1.Config
	if _, err := document.Read("config.yaml", bytes.NewReader(currentConfig), &config); err != nil {
		return "", err
	}
	config.Policies = nil
	for _, class := range config.GetClasses() {
		if class.GetName() == standard {
			class.Spec.Observability = nil
		}
	}
	earlier, err := protojson.Marshal(&config)
	if err != nil {
		return "", err
	}
	folder, err := os.MkdirTemp("", "slipway-demo-")
	if err != nil {
		return "", err
	}
	path = filepath.Join(folder, "config.yaml")
	if err := os.WriteFile(path, earlier, 0o600); err != nil {
		return "", errors.Join(err, os.RemoveAll(folder))
	}
	return path, nil
}
