package gke

import (
	"github.com/slipway/slipway/internal/gke/kube"
	"github.com/slipway/slipway/internal/inspect"
)

// A Role is one of the custom roles in deploy/iam. A test holds the two together.
type Role struct {
	ID, File string
	// OnlyFor is the feature that needs it; "" if every cluster does.
	OnlyFor     string
	Permissions []string
}

// InspectionRole is the id of the role that reads the objects inside clusters.
const InspectionRole = "slipwayInspection"

// Roles is all that Slipway needs on projects.
var Roles = []Role{
	{ID: "slipwayClusters", File: "deploy/iam/clusters.yaml", Permissions: []string{
		"container.clusters.create", "container.clusters.delete", "container.clusters.get", "container.clusters.list", "container.clusters.update",
		"container.operations.get", "container.operations.list", "compute.instanceGroupManagers.get", "compute.instanceGroupManagers.list",
	}},
	{ID: "slipwayNotifications", File: "deploy/iam/notifications.yaml", OnlyFor: "notifications to a topic in this project", Permissions: []string{
		"pubsub.topics.get", "pubsub.topics.create",
	}},
	{ID: "slipwayPeering", File: "deploy/iam/peering.yaml", OnlyFor: "peering routes on a network in this project", Permissions: []string{
		"compute.networks.get", "compute.networks.updatePeering", "compute.globalOperations.get",
	}},
	{ID: InspectionRole, File: "deploy/iam/inspection.yaml", OnlyFor: "`inspect: true` for this project", Permissions: inspectionPermissions()},
}

func inspectionPermissions() []string {
	permissions := []string{kube.ConnectPermission}
	for _, kind := range inspect.Kinds {
		permissions = append(permissions, kind.Permission)
	}
	return permissions
}

// What Slipway needs on service accounts, and Google's roles that hold it.
const (
	// On the account that it impersonates.
	TokenPermission  = "iam.serviceAccounts.getAccessToken"
	TokenCreatorRole = "roles/iam.serviceAccountTokenCreator"
	// On each account that nodes run as.
	ActAsPermission = "iam.serviceAccounts.actAs"
	AccountUserRole = "roles/iam.serviceAccountUser"
)
