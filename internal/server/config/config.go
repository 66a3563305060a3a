// Package config reads the server's configuration file, and answers questions
// about it: who may do what, and what classes, policies and addresses there are.
package config

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"google.golang.org/protobuf/proto"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission/policy"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/service/auth"
)

// A Config is one checked version of the file. It never changes, so a request
// that holds one is decided by one version throughout.
type Config struct {
	Authenticator *auth.Authenticator
	Teams         []*configv1.Team
	Classes       []Class
	Policies      []Policy

	admins   []string
	projects []*configv1.Project
	pools    []addressPool
}

// A Class is a starting point for clusters.
type Class struct {
	*slipwayv1.ClusterClass
	// Digest changes when its spec does.
	Digest string
}

// A Policy is a rule that clusters must meet.
type Policy struct {
	*configv1.Policy
	Rule policy.Rule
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
	c := &Config{
		Authenticator: auth.New(file.GetAuth()), Teams: file.GetTeams(),
		admins: file.GetAuth().GetAdmins(), projects: file.GetProjects(),
	}
	check.auth(file.GetAuth())
	check.teams(file.GetTeams())
	check.projects(file.GetProjects())
	c.Classes, c.Policies, c.pools = check.classes(file.GetClasses()), check.policies(file.GetPolicies()), check.pools(file.GetIpPools())
	return c, check.err()
}

func digest(s *slipwayv1.ClusterSpec) string {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(s) // what was just read can be encoded
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

type named interface{ GetName() string }

func find[T named](all []T, name string) (found T, ok bool) {
	if i := slices.IndexFunc(all, func(item T) bool { return item.GetName() == name }); i >= 0 {
		return all[i], true
	}
	return found, false
}

// Names returns the names of teams or classes.
func Names[T named](all []T) []string {
	names := make([]string, len(all))
	for i, item := range all {
		names[i] = item.GetName()
	}
	return names
}

// Team returns the named team.
func (c *Config) Team(name string) (*configv1.Team, bool) { return find(c.Teams, name) }

// Class returns the named class.
func (c *Config) Class(name string) (Class, bool) { return find(c.Classes, name) }

// Impersonate returns the service account to act as in a project; "" for the server's own.
func (c *Config) Impersonate(project string) string {
	for _, p := range c.projects {
		if p.GetId() == project {
			return p.GetImpersonate()
		}
	}
	return ""
}
