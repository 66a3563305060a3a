// Package config reads and checks the server's configuration file.
package config

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/proto"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	signinv1 "github.com/slipway/slipway/gen/slipway/signin/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/notify"
	"github.com/slipway/slipway/internal/openid"
)

// A Config is one checked version of the file. It never changes.
type Config struct {
	Auth   *configv1.Auth
	Rules  *admission.Config
	Notify *notify.Config
	// ConsoleClient signs browsers in, and CLIProvider is where `slipway login` goes. Either may be nil.
	ConsoleClient *openid.Client
	CLIProvider   *signinv1.Provider
	// Warnings are what is likely to fail later, but does not stop the file from loading.
	Warnings []document.Problem

	projects []*configv1.Project
}

// Parse reads and checks a file's content, which may be empty. Its error lists
// every problem, each with the file's name and a line.
func Parse(name string, content []byte) (*Config, error) {
	file := &configv1.Config{}
	source, err := document.Read(name, bytes.NewReader(content), file)
	if err != nil {
		return nil, err
	}
	check := checker{source: source}
	check.auth(file.GetAuth())
	check.teams(file.GetTeams())
	check.projects(file.GetProjects())
	rules := &admission.Config{
		Admins: file.GetAuth().GetAdmins(), Teams: file.GetTeams(),
		Classes: check.classes(file.GetClasses()), Policies: check.policies(file.GetPolicies()), AddressPools: check.pools(file.GetIpPools()),
		Approvals: check.approvals(file.GetApprovals(), file.GetAuth()), Inspected: map[string]bool{},
	}
	for _, project := range file.GetProjects() {
		rules.Inspected[project.GetId()] = project.GetInspect()
	}
	webhooks := &notify.Config{Webhooks: check.webhooks(file.GetWebhooks(), filepath.Dir(name)), Loaded: time.Now()}
	console, cli := check.signIn(file.GetAuth(), filepath.Dir(name))
	return &Config{
		Auth: file.GetAuth(), Rules: rules, Notify: webhooks, ConsoleClient: console, CLIProvider: cli,
		Warnings: check.warnings, projects: file.GetProjects(),
	}, check.err()
}

// inFolder resolves a path that the configuration names, which if relative starts at its folder.
func inFolder(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}

func digest(s *slipwayv1.ClusterSpec) string {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(s) // what was just read can be encoded
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

// Impersonate returns the service account to act as in a project; "" for the server's own.
func (c *Config) Impersonate(project string) string {
	for _, p := range c.projects {
		if p.GetId() == project {
			return p.GetImpersonate()
		}
	}
	return ""
}
