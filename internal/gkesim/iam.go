package gkesim

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Access is what every caller lacks, in every project. The zero value allows all.
type Access struct {
	// Denied is permissions, such as container.clusters.list.
	Denied []string `json:"denied"`
	// Disabled maps an API, such as container.googleapis.com, to the project that
	// refusals name. With Google that can be the caller's, not the resource's.
	Disabled map[string]string `json:"disabled"`
}

// SetAccess replaces what callers lack, unless it names an API that is not served.
func (s *Sim) SetAccess(a Access) error {
	for api := range a.Disabled {
		if apiTitles[api] == "" {
			return fmt.Errorf("%q must be one of %s", api, strings.Join(slices.Sorted(maps.Keys(apiTitles)), ", "))
		}
	}
	defer s.enter()()
	s.access = Access{slices.Clone(a.Denied), maps.Clone(a.Disabled)}
	return nil
}

const (
	containerAPI   = "container.googleapis.com"
	computeAPI     = "compute.googleapis.com"
	pubsubAPI      = "pubsub.googleapis.com"
	projectsAPI    = "cloudresourcemanager.googleapis.com"
	accountsAPI    = "iam.googleapis.com"
	credentialsAPI = "iamcredentials.googleapis.com"
)

var apiTitles = map[string]string{
	containerAPI: "Kubernetes Engine", computeAPI: "Compute Engine", pubsubAPI: "Cloud Pub/Sub", projectsAPI: "Cloud Resource Manager",
	accountsAPI: "Identity and Access Management (IAM)", credentialsAPI: "IAM Service Account Credentials",
}

// permissions has every method that needs another than container.clusters.get to read, or .update to write.
var permissions = map[string]string{
	"CreateCluster":                       "container.clusters.create",
	"DeleteCluster":                       "container.clusters.delete",
	"ListClusters":                        "container.clusters.list",
	"GetServerConfig":                     "container.clusters.list",
	"GetOperation":                        "container.operations.get",
	"ListOperations":                      "container.operations.list",
	"GetInstanceGroupManager":             "compute.instanceGroupManagers.get",
	"ListInstanceGroupManagers":           "compute.instanceGroupManagers.list",
	"AggregatedListInstanceGroupManagers": "compute.instanceGroupManagers.list",
	"GetNetwork":                          "compute.networks.get",
	"UpdatePeering":                       "compute.networks.updatePeering",
	"GetGlobalOperation":                  "compute.globalOperations.get",
	"WaitGlobalOperation":                 "compute.globalOperations.get",
	"GetTopic":                            "pubsub.topics.get",
	"CreateTopic":                         "pubsub.topics.create",
}

// needs returns the API that serves a call, and the permission for it if there is one.
func needs(call Call) (api, permission string) {
	switch listed := permissions[call.Method]; {
	case listed != "":
		return listed[:strings.Index(listed, ".")] + ".googleapis.com", listed
	case call.Method == "GenerateAccessToken":
		return credentialsAPI, "iam.serviceAccounts.getAccessToken"
	case call.Method == "TestIamPermissions" && strings.Contains(call.Resource, "/serviceAccounts/"):
		return accountsAPI, ""
	case call.Method == "TestIamPermissions":
		return projectsAPI, ""
	case call.Write:
		return containerAPI, "container.clusters.update"
	default:
		return containerAPI, "container.clusters.get"
	}
}

// checkAccess refuses a call in the words of its API.
func (s *Sim) checkAccess(call Call) error {
	api, permission := needs(call)
	if project, off := s.access.Disabled[api]; off {
		refusal, _ := status.Newf(codes.PermissionDenied, "%s API has not been used in project %s before or it is disabled. "+
			"Enable it by visiting https://console.developers.google.com/apis/api/%s/overview?project=%[2]s then retry.", apiTitles[api], project, api).
			WithDetails(&errdetails.ErrorInfo{ // It fails only for the code OK.
				Reason: "SERVICE_DISABLED", Domain: "googleapis.com", Metadata: map[string]string{"consumer": "projects/" + project, "service": api},
			})
		return refusal.Err()
	}
	switch {
	case permission == "" || !slices.Contains(s.access.Denied, permission):
		return nil
	case api == containerAPI:
		return status.Errorf(codes.PermissionDenied, "Required %q permission(s) for %q.", permission, call.Resource)
	case api == computeAPI:
		return status.Errorf(codes.PermissionDenied, "Required '%s' permission for '%s'", permission, call.Resource)
	case api == pubsubAPI:
		return status.Error(codes.PermissionDenied, "User not authorized to perform this action.")
	default:
		return status.Errorf(codes.PermissionDenied, "Permission '%s' denied on resource (or it may not exist).", permission)
	}
}

func (s *Sim) routeIAM(mux *http.ServeMux) {
	mux.Handle("POST /v1/projects/{resource}", endpoint(s.serveIAM))
	mux.Handle("POST /v1/projects/{project}/serviceAccounts/{resource}", endpoint(s.serveIAM))
	mux.Handle("PUT /sim/access", control(func(_ *http.Request, a Access) error { return s.SetAccess(a) }))
}

type permissionList struct {
	Permissions []string `json:"permissions,omitempty"`
}

// serveIAM tells its methods apart itself, as a pattern cannot match part of a segment.
func (s *Sim) serveIAM(r *http.Request) (any, error) {
	body, err := decode[permissionList](r)
	switch name := r.PathValue("resource"); {
	case err != nil:
		return nil, err
	case strings.HasSuffix(name, ":testIamPermissions"):
		return s.exchangeREST("TestIamPermissions", r, func(Fault) (any, error) {
			return permissionList{slices.DeleteFunc(body.Permissions, func(p string) bool { return slices.Contains(s.access.Denied, p) })}, nil
		})
	case strings.HasSuffix(name, ":generateAccessToken") && r.PathValue("project") == "-":
		return s.exchangeREST("GenerateAccessToken", r, func(Fault) (any, error) {
			return map[string]string{"accessToken": rand.Text(), "expireTime": s.clock.now.Add(time.Hour).UTC().Format(time.RFC3339)}, nil
		})
	default:
		return nil, unrouted(r)
	}
}
