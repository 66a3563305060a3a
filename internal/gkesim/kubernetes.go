package gkesim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/gkesim/model"
)

// Workloads is what a cluster's Kubernetes API serves. Nothing acts on the objects: they are only listed.
type Workloads struct {
	// Items is the objects, each with its apiVersion, kind and name. APIVersion and Kind are those of a list, which
	// `kubectl get -o json` prints with Metadata; they are ignored.
	Items            []json.RawMessage
	APIVersion, Kind string
	Metadata         json.RawMessage
	// Forbidden names the resources, such as pods, that may not be listed.
	Forbidden []string
	// Unreachable makes the API never answer.
	Unreachable bool
}

// workloads is Workloads as it is kept.
type workloads struct {
	Workloads
	// byPath holds the objects by the path that lists them, such as api/v1/pods.
	byPath map[string][]json.RawMessage
}

// PutWorkloads replaces what is inside a cluster. It is gone with the cluster.
func (s *Sim) PutWorkloads(cluster string, given Workloads) error {
	kept := workloads{Workloads: given, byPath: map[string][]json.RawMessage{}}
	for i, item := range given.Items {
		var head struct {
			APIVersion, Kind string
			Metadata         struct{ Name string }
		}
		if err := json.Unmarshal(item, &head); err != nil || head.APIVersion == "" || head.Kind == "" || head.Metadata.Name == "" {
			return fmt.Errorf("items[%d] must be an object with an apiVersion, a kind and metadata.name", i)
		}
		path := listPath(head.APIVersion, head.Kind)
		kept.byPath[path] = append(kept.byPath[path], item)
	}
	defer s.enter()()
	c, _, err := s.find(model.ClusterName, cluster)
	if err == nil {
		c.workloads = kept
	}
	return err
}

func listPath(apiVersion, kind string) string {
	resource := strings.ToLower(kind)
	if stem, ok := strings.CutSuffix(resource, "y"); ok {
		resource = stem + "ie"
	}
	if strings.Contains(apiVersion, "/") {
		return "apis/" + apiVersion + "/" + resource + "s"
	}
	return "api/" + apiVersion + "/" + resource + "s"
}

// KubernetesCalls returns the calls that a cluster's Kubernetes API has had, each as "GET pods".
func (s *Sim) KubernetesCalls(cluster string) []string {
	defer s.enter()()
	if c, _, err := s.find(model.ClusterName, cluster); err == nil {
		return slices.Clone(c.kubernetesCalls)
	}
	return nil
}

// maxKubernetesCalls is how many of the latest are remembered.
const maxKubernetesCalls = 1000

func (s *Sim) workloadsFor(r *http.Request, resource string) (workloads, error) {
	defer s.enter()()
	c, _, err := s.find(model.ClusterName, clusterOf(r))
	if err != nil {
		return workloads{}, err
	}
	c.kubernetesCalls = append(c.kubernetesCalls[max(len(c.kubernetesCalls)+1-maxKubernetesCalls, 0):], r.Method+" "+resource)
	return c.workloads, nil
}

// serveKubernetes lists a resource over all namespaces, in pages. It is no Google API, so it is not in the call log and meets no fault.
func (s *Sim) serveKubernetes(w http.ResponseWriter, r *http.Request) {
	path := r.PathValue("path")
	resource := path[strings.LastIndex(path, "/")+1:]
	inside, err := s.workloadsFor(r, resource)
	all, query := inside.byPath[path], r.URL.Query()
	first, badToken := strconv.Atoi(cmp.Or(query.Get("continue"), "0"))
	limit, _ := strconv.Atoi(query.Get("limit"))
	switch {
	case err != nil:
		writeStatus(w, http.StatusNotFound, "NotFound", "there is no such cluster")
	case inside.Unreachable:
		<-r.Context().Done()
	case r.Method != http.MethodGet:
		writeStatus(w, http.StatusMethodNotAllowed, "MethodNotAllowed", "the simulator only lists objects")
	case slices.Contains(inside.Forbidden, resource):
		writeStatus(w, http.StatusForbidden, "Forbidden", resource+" is forbidden")
	case badToken != nil || first < 0 || first > len(all):
		writeStatus(w, http.StatusGone, "Expired", "the continue token is not valid any more")
	default:
		writePage(w, all, first, limit)
	}
}

func writePage(w http.ResponseWriter, all []json.RawMessage, first, limit int) {
	type listMeta struct {
		Continue           string `json:"continue,omitempty"`
		RemainingItemCount int    `json:"remainingItemCount,omitempty"`
	}
	page := struct {
		Metadata listMeta          `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}{Items: all[first:]}
	if limit > 0 && len(page.Items) > limit {
		page.Metadata, page.Items = listMeta{strconv.Itoa(first + limit), len(page.Items) - limit}, page.Items[:limit]
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(page) // The client has gone.
}

func writeStatus(w http.ResponseWriter, code int, reason, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"reason":%q,"message":%q}`, code, reason, message)
}
