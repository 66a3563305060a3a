package gke

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/spec"
)

// CheckCredentials finds the Application Default Credentials, and has Google give
// a token for them. It returns their service account, if their file names one.
func CheckCredentials(ctx context.Context) (account string, err error) {
	found, err := credentialsFor(nil)
	if err != nil {
		return "", err
	}
	var file struct {
		Email string `json:"client_email"`
	}
	_ = json.Unmarshal(found.JSON(), &file) // those of a VM or a pod have no file
	_, err = found.Token(ctx)
	return file.Email, err
}

// CheckImpersonation fails if the client cannot act as the project's account.
func (c *Client) CheckImpersonation(ctx context.Context, project string) *cluster.CallError {
	_, err := c.in(ctx, project)
	return asCallError(err)
}

// HeldOnProject returns those of the permissions that IAM grants on a project.
func (c *Client) HeldOnProject(ctx context.Context, project string, permissions []string) ([]string, *cluster.CallError) {
	return c.held(ctx, project, "cloudresourcemanager", "projects/"+project, permissions)
}

// HeldOnAccount returns those that it grants to the project's identity on a service account.
func (c *Client) HeldOnAccount(ctx context.Context, project, account string, permissions []string) ([]string, *cluster.CallError) {
	return c.held(ctx, project, "iam", "projects/-/serviceAccounts/"+url.PathEscape(account), permissions)
}

func (c *Client) held(ctx context.Context, project, api, resource string, permissions []string) ([]string, *cluster.CallError) {
	type list struct {
		Permissions []string `json:"permissions"`
	}
	ctx, cancel := context.WithTimeout(ctx, c.readTimeout)
	defer cancel()
	conn, err := c.in(ctx, project)
	if err != nil {
		return nil, asCallError(err)
	}
	reply, err := send[list](ctx, conn, "TestIamPermissions", http.MethodPost, conn.root(api)+"/v1/"+resource+":testIamPermissions", list{permissions})
	return reply.Permissions, asCallError(err)
}

// A Probe is a read that was made to see whether Google allows it.
type Probe struct {
	Permission string
	// Err is nil if it was allowed.
	Err *cluster.CallError
}

// API returns the name by which the probe's API is enabled.
func (p Probe) API() string {
	service, _, _ := strings.Cut(p.Permission, ".")
	return service + ".googleapis.com"
}

// Probe makes each kind of read that Slipway makes, all at once, in a zone of a project.
func (c *Client) Probe(ctx context.Context, project, zone string) []Probe {
	const madeUp, operation = "slipway-doctor", "operation-1700000000000-00000000-0000-0000-0000-000000000000"
	ctx, cancel := context.WithTimeout(ctx, c.readTimeout)
	defer cancel()
	conn, unconnected := c.in(ctx, project)
	name, in := spec.Name{Project: project, Location: zone, Cluster: madeUp}, "projects/"+project
	reads := []struct {
		permission string
		read       func() error
	}{
		{"container.clusters.list", func() error { return errorOf(conn.list(ctx, project, "-")) }},
		{"container.clusters.list", func() error { return errorOf(c.Versions(ctx, project, zone)) }},
		{"container.clusters.get", func() error { return errorOf(conn.cluster(ctx, name)) }},
		{"container.operations.list", func() error { _, _, err := conn.operations(ctx, name); return err }},
		{"container.operations.get", func() error { return unlessAbsent(c.poll(ctx, name, name.Parent()+"/operations/"+operation)) }},
		{"compute.instanceGroupManagers.list", func() error { return errorOf(conn.projectGroupSizes(ctx, project)) }},
		{"compute.instanceGroupManagers.get", func() error {
			return unlessAbsent(conn.group(ctx, in+"/zones/"+zone+"/instanceGroupManagers/"+madeUp))
		}},
		{"compute.networks.get", func() error { return errorOf(conn.peering(ctx, in+"/global/networks/"+madeUp, "")) }},
		{"compute.globalOperations.get", func() error { return unlessAbsent(conn.pollCompute(ctx, in+globalOperations+madeUp)) }},
		{"pubsub.topics.get", func() error { return errorOf(conn.topicExists(ctx, in+"/topics/"+madeUp)) }},
	}
	probes := make([]Probe, len(reads))
	var running sync.WaitGroup
	for i, r := range reads {
		if probes[i] = (Probe{r.permission, asCallError(unconnected)}); unconnected == nil {
			running.Go(func() { probes[i].Err = asCallError(r.read()) })
		}
	}
	running.Wait()
	return probes
}

func errorOf[T any](_ T, err error) error { return err }

// unlessAbsent drops a complaint about a made-up name, which only a caller who is allowed gets.
func unlessAbsent[T any](_ T, err error) error {
	if failed := asCallError(err); failed != nil && failed.Lasting() && !failed.Denied {
		return nil
	}
	return err
}

var disabledText = regexp.MustCompile(`has not been used in project ([a-z0-9][a-z0-9.:-]*) before or it is disabled`)

// DisabledIn returns the project in which a refusal says that the API is off, or "".
// That may be the caller's project, and is often given by its number.
func DisabledIn(refusal *cluster.CallError) (project string) {
	if found := disabledText.FindStringSubmatch(refusal.Message); found != nil {
		return found[1]
	}
	return ""
}
