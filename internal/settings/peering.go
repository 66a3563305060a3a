package settings

import (
	"cmp"
	"path"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	peeringRoutes  = spec.ClusterField("controlPlane.peeringRoutes")
	peeringProject = peeringRoutes.Child("project")
)

var peeringSetting = &clusterSetting{
	Title: "the custom routes on the control plane's peering", Fields: fields{peeringRoutes},
	Rules: rules{
		{
			Field: peeringRoutes, Note: "Only clusters from before Private Service Connect have a peering.",
			Exception: "it applies only where the control plane has a peering, and GKE now uses Private Service Connect; to reach it from elsewhere, use globalAccess or dnsEndpoint",
		},
		{Field: peeringProject, Format: spec.ProjectID, Exception: "it only says where to find the peering, and GKE never returns it"},
	},
	Read: func(live plan.Live, _ *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		if p := live.Peering; p != nil {
			ensure(&s.ControlPlane).PeeringRoutes = &slipwayv1.PeeringRoutes{ImportRoutes: new(p.ImportRoutes), ExportRoutes: new(p.ExportRoutes)}
		}
	},
	AdjustWant: func(s *clusterSubject) {
		switch {
		case peeringName(s.GKE) == "":
			s.Inapplicable(peeringRoutes)
		case s.Live.Peering == nil:
			s.Unverifiable(peeringRoutes, "the peering "+peeringName(s.GKE)+" was not found in the network; check `project`")
		}
		s.Forget(peeringProject)
	},
	Change: func(e *clusterEdit) {
		routes := e.Target.GetControlPlane().GetPeeringRoutes()
		e.Add(nil).Request.Peering = &plan.UpdatePeering{
			Network: peeredNetwork(e.Name, e.Declared.GetControlPlane().GetPeeringRoutes(), e.GKE), Name: peeringName(e.GKE),
			ImportRoutes: routes.GetImportRoutes(), ExportRoutes: routes.GetExportRoutes(),
		}
	},
}

func peeringName(c *containerpb.Cluster) string { return c.GetPrivateClusterConfig().GetPeeringName() }

func peeredNetwork(name spec.Name, routes *slipwayv1.PeeringRoutes, c *containerpb.Cluster) string {
	network := readNetwork(c)
	if routes.GetProject() == "" && strings.HasPrefix(network, "projects/") {
		return network
	}
	return "projects/" + cmp.Or(routes.GetProject(), name.Project) + "/global/networks/" + path.Base(network)
}
