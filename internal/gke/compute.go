package gke

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"cloud.google.com/go/container/apiv1/containerpb"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/plan"

	"github.com/slipway/slipway/internal/cluster"
)

type instanceGroup struct {
	SelfLink   string `json:"selfLink"`
	TargetSize int32  `json:"targetSize"`
}

// groupPath returns the projects/... part of a link, whose host and API
// version differ between GKE's replies and Compute's.
func groupPath(link string) string {
	_, path, _ := strings.Cut(link, "/projects/")
	return "projects/" + path
}

// groupLinks returns the instance groups of a cluster's pools. Autopilot's
// cannot be read, and their sizes are not ours to manage.
func groupLinks(cluster *containerpb.Cluster) (links []string) {
	if cluster.GetAutopilot().GetEnabled() {
		return nil
	}
	for _, pool := range cluster.GetNodePools() {
		links = append(links, pool.GetInstanceGroupUrls()...)
	}
	return links
}

func (c *connection) group(ctx context.Context, path string) (instanceGroup, error) {
	return get[instanceGroup](ctx, c, "GetInstanceGroupManager", c.computeURL(path))
}

// groupSizes reads the size of each of a cluster's groups that exists.
func (c *connection) groupSizes(ctx context.Context, g *containerpb.Cluster) (map[string]int32, error) {
	var mu sync.Mutex
	sizes := map[string]int32{}
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(8)
	for _, link := range groupLinks(g) {
		reads.Go(func() error {
			group, err := c.group(ctx, groupPath(link))
			if isKind(err, cluster.NotFound) { // being made, or being deleted
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			sizes[link] = group.TargetSize
			return err
		})
	}
	return sizes, reads.Wait()
}

// projectGroupSizes reads the size of every group in a project, by path.
func (c *connection) projectGroupSizes(ctx context.Context, project string) (map[string]int32, error) {
	type page struct {
		Items map[string]struct {
			InstanceGroupManagers []instanceGroup `json:"instanceGroupManagers"`
		} `json:"items"`
		NextPageToken string `json:"nextPageToken"`
	}
	sizes := map[string]int32{}
	query := url.Values{
		"returnPartialSuccess": {"true"},
		"fields":               {"nextPageToken,items/*/instanceGroupManagers(selfLink,targetSize)"},
	}
	for {
		reply, err := get[page](ctx, c, "ListInstanceGroupManagers", c.computeURL("projects/"+project+"/aggregated/instanceGroupManagers?"+query.Encode()))
		if err != nil {
			return nil, err
		}
		for _, zone := range reply.Items {
			for _, group := range zone.InstanceGroupManagers {
				sizes[groupPath(group.SelfLink)] = group.TargetSize
			}
		}
		if reply.NextPageToken == "" {
			return sizes, nil
		}
		query.Set("pageToken", reply.NextPageToken)
	}
}

type networkPeering struct {
	Name         string `json:"name"`
	ImportRoutes bool   `json:"importCustomRoutes"`
	ExportRoutes bool   `json:"exportCustomRoutes"`
}

// peering returns the named peering of a network, or nil.
func (c *connection) peering(ctx context.Context, network, name string) (*plan.Peering, error) {
	reply, err := get[struct{ Peerings []networkPeering }](ctx, c, "GetNetwork", c.computeURL(network))
	if err != nil && !isKind(err, cluster.NotFound) {
		return nil, err
	}
	for _, p := range reply.Peerings {
		if p.Name == name {
			return &plan.Peering{ImportRoutes: p.ImportRoutes, ExportRoutes: p.ExportRoutes}, nil
		}
	}
	return nil, nil
}

const globalOperations = "/global/operations/"

type computeOperation struct {
	Name, Status string
	Error        struct {
		Errors []struct{ Code, Message string }
	}
}

func (o computeOperation) in(project string) cluster.GKEOperation {
	op := cluster.GKEOperation{Name: project + globalOperations + o.Name, Done: o.Status == "DONE"}
	var problems []string
	for _, e := range o.Error.Errors {
		problems = append(problems, cmp.Or(e.Message, e.Code))
	}
	if op.Done && problems != nil {
		op.Err = failure(strings.Join(problems, "; "))
	}
	return op
}

func (c *connection) updatePeering(ctx context.Context, r *plan.UpdatePeering) (cluster.GKEOperation, error) {
	body := map[string]networkPeering{"networkPeering": {Name: r.Name, ImportRoutes: r.ImportRoutes, ExportRoutes: r.ExportRoutes}}
	reply, err := send[computeOperation](ctx, c, "UpdatePeering", http.MethodPatch, c.computeURL(r.Network+"/updatePeering"), body)
	project, _, _ := strings.Cut(r.Network, "/global/")
	return reply.in(project), err
}

func (c *connection) pollCompute(ctx context.Context, name string) (cluster.GKEOperation, error) {
	reply, err := get[computeOperation](ctx, c, "GetGlobalOperation", c.computeURL(name))
	project, _, _ := strings.Cut(name, globalOperations)
	return reply.in(project), err
}
