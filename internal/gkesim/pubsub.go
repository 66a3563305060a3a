package gkesim

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var topicPattern = regexp.MustCompile(`^[A-Za-z][-\w.~+%]{2,254}$`)

type topic struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
}

func (s *Sim) routePubSub(mux *http.ServeMux) {
	mux.Handle("GET /v1/projects/{project}/topics/{topic}", s.api("GetTopic", s.getTopic))
	mux.Handle("PUT /v1/projects/{project}/topics/{topic}", endpoint(s.createTopic))
}

func (s *Sim) getTopic(r *http.Request) (any, error) {
	labels, exists := s.world.Topics[resourceOf(r)]
	if !exists {
		return nil, status.Errorf(codes.NotFound, "Resource not found (resource=%s).", r.PathValue("topic"))
	}
	return topic{resourceOf(r), labels}, nil
}

func (s *Sim) createTopic(r *http.Request) (any, error) {
	sent, err := decode[topic](r)
	if err != nil {
		return nil, err
	}
	return s.exchangeREST("CreateTopic", r, func(Fault) (any, error) {
		name, id := resourceOf(r), r.PathValue("topic")
		if !topicPattern.MatchString(id) || strings.HasPrefix(id, "goog") {
			return nil, status.Errorf(codes.InvalidArgument, "Invalid resource name given (name=%s).", name)
		}
		if _, exists := s.world.Topics[name]; exists {
			return nil, status.Errorf(codes.AlreadyExists, "Resource already exists in the project (resource=%s).", id)
		}
		s.world.Topics[name] = sent.Labels
		return topic{name, sent.Labels}, nil
	})
}

// Topics returns the full names of all Pub/Sub topics, sorted.
func (s *Sim) Topics() []string {
	defer s.enter()()
	return slices.Sorted(maps.Keys(s.world.Topics))
}
