package gkesim

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/slipway/slipway/internal/gkesim/model"
)

const computePageSize = 500

func (s *Sim) routeCompute(mux *http.ServeMux) {
	const project = " /compute/v1/projects/{project}"
	mux.Handle("GET"+project+"/zones/{zone}/instanceGroupManagers/{name}", s.api("GetInstanceGroupManager", s.getGroup))
	mux.Handle("GET"+project+"/zones/{zone}/instanceGroupManagers", s.api("ListInstanceGroupManagers", s.listGroups))
	mux.Handle("GET"+project+"/aggregated/instanceGroupManagers", s.api("AggregatedListInstanceGroupManagers", s.listAllGroups))
	mux.Handle("GET"+project+"/global/networks/{network}", s.api("GetNetwork", s.getNetwork))
	mux.Handle("PATCH"+project+"/global/networks/{network}/updatePeering", endpoint(s.updatePeering))
	mux.Handle("GET"+project+"/global/operations/{operation}", s.api("GetGlobalOperation", s.getComputeOperation))
	mux.Handle("POST"+project+"/global/operations/{operation}/wait", endpoint(s.waitComputeOperation))
}

// api makes a logged call of an endpoint that has no body to read.
func (s *Sim) api(method string, serve endpoint) endpoint {
	return func(r *http.Request) (any, error) {
		return s.exchangeREST(method, r, func(Fault) (any, error) { return serve(r) })
	}
}

func (s *Sim) exchangeREST(method string, r *http.Request, serve func(Fault) (any, error)) (reply any, err error) {
	err = s.exchange(Call{Method: method, Resource: resourceOf(r)}, func(_ *Call, fault Fault) (err error) {
		reply, err = serve(fault)
		return err
	})
	return reply, err
}

// resourceOf returns the path without its API's prefix or a final verb.
func resourceOf(r *http.Request) string {
	_, name, _ := strings.Cut(r.URL.Path, "/v1/")
	if verb := r.Pattern[strings.LastIndex(r.Pattern, "/"):]; verb == "/wait" || verb == "/updatePeering" {
		return strings.TrimSuffix(name, verb)
	}
	return name
}

func computeNotFound(r *http.Request) error {
	return status.Errorf(codes.NotFound, "The resource '%s' was not found", resourceOf(r))
}

type groupManager struct {
	Kind           string `json:"kind"`
	Name           string `json:"name"`
	Zone           string `json:"zone"`
	SelfLink       string `json:"selfLink"`
	InstanceGroup  string `json:"instanceGroup"`
	BaseName       string `json:"baseInstanceName"`
	TargetSize     int32  `json:"targetSize"`
	CurrentActions struct {
		None int32 `json:"none"`
	} `json:"currentActions"`
	Status struct {
		IsStable bool `json:"isStable"`
	} `json:"status"`
}

func managerOf(g model.Group) groupManager {
	zone, _, _ := strings.Cut(g.Link, "/instanceGroupManagers/")
	m := groupManager{
		Kind: "compute#instanceGroupManager", Name: g.Name, Zone: zone, SelfLink: g.Link,
		InstanceGroup: zone + "/instanceGroups/" + g.Name, BaseName: strings.TrimSuffix(g.Name, "-grp"), TargetSize: g.Size,
	}
	m.CurrentActions.None, m.Status.IsStable = g.Size, true
	return m
}

func (s *Sim) getGroup(r *http.Request) (any, error) {
	project, zone, name := r.PathValue("project"), r.PathValue("zone"), r.PathValue("name")
	link := model.GroupLink(project, zone, name)
	for _, c := range s.project(project).clusters {
		if size, ok := c.state.Sizes[link]; ok {
			return managerOf(model.Group{Link: link, Zone: zone, Name: name, Size: size}), nil
		}
	}
	return nil, computeNotFound(r)
}

type groupPage[Items any] struct {
	Kind          string   `json:"kind"`
	Items         Items    `json:"items,omitempty"`
	NextPageToken string   `json:"nextPageToken,omitempty"`
	Unreachables  []string `json:"unreachables,omitempty"`
}

func (s *Sim) listGroups(r *http.Request) (any, error) {
	groups, next, err := s.pageOfGroups(r, func(zone string) bool { return zone == r.PathValue("zone") })
	page := groupPage[[]groupManager]{Kind: "compute#instanceGroupManagerList", NextPageToken: next}
	for _, g := range groups {
		page.Items = append(page.Items, managerOf(g))
	}
	return page, err
}

type zoneOfGroups struct {
	Managers []groupManager `json:"instanceGroupManagers,omitempty"`
	Warning  *computeError  `json:"warning,omitempty"`
}

type computeError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (s *Sim) listAllGroups(r *http.Request) (any, error) {
	groups, next, err := s.pageOfGroups(r, func(zone string) bool { return !slices.Contains(s.missingZones, zone) })
	page := groupPage[map[string]zoneOfGroups]{
		Kind: "compute#instanceGroupManagerAggregatedList", Items: map[string]zoneOfGroups{}, NextPageToken: next,
	}
	for _, g := range groups {
		scope := "zones/" + g.Zone
		page.Items[scope] = zoneOfGroups{Managers: append(page.Items[scope].Managers, managerOf(g))}
	}
	for _, zone := range s.missingZones {
		scope := "zones/" + zone
		page.Items[scope] = zoneOfGroups{Warning: &computeError{"UNREACHABLE", "The scope " + scope + " is unreachable."}}
		page.Unreachables = append(page.Unreachables, scope)
	}
	return page, err
}

// pageOfGroups pages by the last link returned, so that changes in between skip nothing.
func (s *Sim) pageOfGroups(r *http.Request, inZone func(string) bool) (groups []model.Group, next string, err error) {
	query := r.URL.Query()
	size, err := strconv.Atoi(cmp.Or(query.Get("maxResults"), "0"))
	if err != nil || size < 0 {
		return nil, "", status.Errorf(codes.InvalidArgument, "Invalid value for field 'maxResults': %q.", query.Get("maxResults"))
	}
	after, err := base64.RawURLEncoding.DecodeString(query.Get("pageToken"))
	if err != nil || len(after) > 0 && !strings.HasPrefix(string(after), model.ComputeAPI) {
		return nil, "", status.Errorf(codes.InvalidArgument, "Invalid value for field 'pageToken': %q.", query.Get("pageToken"))
	}
	named, err := nameFilter(query.Get("filter"))
	if err != nil {
		return nil, "", err
	}
	for _, c := range s.project(r.PathValue("project")).clusters {
		for _, g := range c.state.Groups() {
			if g.Link > string(after) && inZone(g.Zone) && named(g.Name) {
				groups = append(groups, g)
			}
		}
	}
	slices.SortFunc(groups, func(a, b model.Group) int { return cmp.Compare(a.Link, b.Link) })
	if size = min(cmp.Or(size, s.pageSize), s.pageSize); len(groups) > size {
		return groups[:size], base64.RawURLEncoding.EncodeToString([]byte(groups[size-1].Link)), nil
	}
	return groups, "", nil
}

func nameFilter(filter string) (func(name string) bool, error) {
	if filter == "" {
		return func(string) bool { return true }, nil
	}
	pattern, ok := strings.CutPrefix(filter, "name eq ")
	if !ok {
		return nil, model.Unmodelled(`filters other than "name eq REGEXP"`)
	}
	expression, err := regexp.Compile("^(?:" + strings.Trim(pattern, `"'`) + ")$")
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "Invalid value for field 'filter': %q.", filter)
	}
	return expression.MatchString, nil
}
