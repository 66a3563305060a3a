package gkesim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/internal/gkesim/model"
)

// routeControls serves the controls of Sim under /sim/. docs/simulator.md lists them.
func (s *Sim) routeControls(mux *http.ServeMux) {
	const cluster = " /sim/v1/projects/{project}/locations/{location}/clusters/{cluster}"
	const pool = cluster + "/nodePools/{pool}"
	hold := &remoteHold{sim: s}
	for pattern, serve := range map[string]endpoint{
		"GET /sim/calls":     s.listCalls,
		"DELETE /sim/calls":  action(s.ClearCalls),
		"POST /sim/faults":   control(func(_ *http.Request, f Fault) error { return s.AddFault(f) }),
		"DELETE /sim/faults": action(s.ClearFaults),

		"GET /sim/clock":                   func(*http.Request) (any, error) { return map[string]time.Time{"now": s.Now().UTC()}, nil },
		"POST /sim/clock":                  control(s.advanceClock),
		"PUT /sim/hold":                    action(hold.take),
		"DELETE /sim/hold":                 action(hold.drop),
		"GET /sim/operations":              s.listOperations,
		"POST /sim/operations/{id}/finish": control(func(r *http.Request, _ empty) error { return s.FinishOperation(r.PathValue("id")) }),

		"PUT /sim/quotas":       control(func(_ *http.Request, q Quotas) error { s.SetQuotas(q); return nil }),
		"PUT /sim/subnets":      control(func(_ *http.Request, subnet Subnet) error { return s.PutSubnet(subnet) }),
		"PUT /sim/missingZones": zoneControl(s.SetMissingZones),
		"PUT /sim/stockouts":    zoneControl(s.SetStockouts),
		"PUT /sim/versions":     s.putVersions,

		"GET /sim/clusters":              s.listEverything,
		"PUT" + cluster:                  s.putCluster,
		"DELETE" + cluster:               control(func(r *http.Request, _ empty) error { s.RemoveCluster(clusterOf(r)); return nil }),
		"PUT" + cluster + "/objects":     control(func(r *http.Request, w Workloads) error { return s.PutWorkloads(clusterOf(r), w) }),
		"POST" + cluster + "/operations": s.startOperation,
		"POST" + cluster + "/peering":    s.makePeered,
		"POST" + cluster + "/upgrade":    control(s.autoUpgrade),
		"POST" + pool + "/upgrade":       control(s.autoUpgrade),
		"PUT" + pool:                     poolControl(s.AddAutoprovisionedPool),
		"DELETE" + pool:                  poolControl(s.RemoveAutoprovisionedPool),
		"GET" + pool + "/size":           s.getPoolSize,
		"PUT" + pool + "/size":           control(s.putPoolSize),
	} {
		mux.Handle(pattern, serve)
	}
}

type empty struct{}

// control makes an endpoint of a function that takes a JSON body and has nothing to report.
func control[Body any](do func(*http.Request, Body) error) endpoint {
	return func(r *http.Request) (any, error) {
		body, err := decodeStrictly[Body](r)
		if err != nil {
			return nil, err
		}
		return empty{}, callersFault(do(r, body))
	}
}

func action(do func()) endpoint {
	return control(func(*http.Request, empty) error { do(); return nil })
}

func poolControl(do func(cluster, pool string) error) endpoint {
	return control(func(r *http.Request, _ empty) error { return do(clusterOf(r), r.PathValue("pool")) })
}

func zoneControl(set func(...string)) endpoint {
	return control(func(_ *http.Request, body struct{ Zones []string }) error {
		for _, zone := range body.Zones {
			if model.CheckLocation(zone) != nil || model.Region(zone) == zone {
				return fmt.Errorf("%q must be a zone, such as europe-west1-b", zone)
			}
		}
		set(body.Zones...)
		return nil
	})
}

// decodeStrictly refuses unknown fields: a misspelt control would make a test pass for nothing.
func decodeStrictly[Body any](r *http.Request) (body Body, err error) {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil && !errors.Is(err, io.EOF) {
		return body, badJSON(err)
	}
	return body, nil
}

// callersFault gives a code to the errors of controls that have none.
func callersFault(err error) error {
	if _, coded := status.FromError(err); coded {
		return err
	}
	return status.Error(codes.InvalidArgument, err.Error())
}

func clusterOf(r *http.Request) string {
	return fmt.Sprintf("projects/%s/locations/%s/clusters/%s", r.PathValue("project"), r.PathValue("location"), r.PathValue("cluster"))
}

// remoteHold is the one hold that all HTTP clients share.
type remoteHold struct {
	sim     *Sim
	mu      sync.Mutex
	release func()
}

func (h *remoteHold) take() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.release == nil {
		h.release = h.sim.HoldOperations()
	}
}

func (h *remoteHold) drop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.release != nil {
		h.release()
		h.release = nil
	}
}

func (s *Sim) listCalls(*http.Request) (any, error) {
	type entry struct {
		Method    string `json:"method"`
		Resource  string `json:"resource"`
		Code      string `json:"code"`
		Write     bool   `json:"write,omitempty"`
		Operation string `json:"operation,omitempty"`
		Message   string `json:"message,omitempty"`
		Rule      string `json:"rule,omitempty"`
		Wording   string `json:"wording,omitempty"`
	}
	entries := []entry{}
	for _, c := range s.Calls() {
		entries = append(entries, entry{c.Method, c.Resource, codeName(c.Code), c.Write, c.Operation, c.Message, c.Rule, c.Wording})
	}
	return map[string][]entry{"calls": entries}, nil
}

func (s *Sim) listOperations(*http.Request) (any, error) {
	type entry struct {
		Operation
		Type string `json:"type"`
	}
	entries := []entry{}
	for _, op := range s.Operations() {
		entries = append(entries, entry{op, op.Type.String()})
	}
	return map[string][]entry{"operations": entries}, nil
}

func (s *Sim) listEverything(*http.Request) (any, error) {
	all := map[string]json.RawMessage{}
	for name, c := range s.Clusters() {
		var err error
		if all[name], err = marshal(c); err != nil {
			return nil, err
		}
	}
	return map[string]map[string]json.RawMessage{"clusters": all}, nil
}

// duration is a time.Duration that JSON spells as "90s" or "24h".
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q must be a duration such as 90s or 24h, and not negative", text)
	}
	*d = duration(parsed)
	return nil
}

func (s *Sim) advanceClock(_ *http.Request, body struct{ Advance duration }) error {
	s.Advance(time.Duration(body.Advance))
	return nil
}

func readMessage(r *http.Request, into proto.Message) error {
	text, err := io.ReadAll(r.Body)
	if err == nil {
		err = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(numberMigrations(text), into)
	}
	if err != nil {
		return badJSON(err)
	}
	return nil
}

func (s *Sim) putCluster(r *http.Request) (any, error) {
	given := &pb.Cluster{}
	if err := readMessage(r, given); err != nil {
		return nil, err
	}
	if err := s.PutCluster(clusterOf(r), given); err != nil {
		return nil, err
	}
	return s.Cluster(clusterOf(r)), nil
}

func (s *Sim) putVersions(r *http.Request) (any, error) {
	config := &pb.ServerConfig{}
	if err := readMessage(r, config); err != nil {
		return nil, err
	}
	return empty{}, callersFault(s.SetVersions(config))
}

func (s *Sim) startOperation(r *http.Request) (any, error) {
	body, err := decodeStrictly[struct {
		Type, Pool string
		Duration   duration
	}](r)
	if err != nil {
		return nil, err
	}
	kind, known := pb.Operation_Type_value[body.Type]
	if body.Type != "" && !known {
		return nil, status.Errorf(codes.InvalidArgument, "type %q must be a type of operation, such as REPAIR_CLUSTER", body.Type)
	}
	name, err := s.StartOperation(OwnOperation{clusterOf(r), body.Pool, pb.Operation_Type(kind), time.Duration(body.Duration)})
	return map[string]string{"name": name}, err
}

func (s *Sim) makePeered(r *http.Request) (any, error) {
	name, err := s.MakePeered(clusterOf(r))
	return map[string]string{"name": name}, err
}

func (s *Sim) autoUpgrade(r *http.Request, body struct{ Version string }) error {
	if pool := r.PathValue("pool"); pool != "" {
		return s.AutoUpgradePool(clusterOf(r), pool, body.Version)
	}
	return s.AutoUpgradeControlPlane(clusterOf(r), body.Version)
}

type poolSize struct {
	NodeCount *int32 `json:"nodeCount"`
}

func (s *Sim) getPoolSize(r *http.Request) (any, error) {
	size, err := s.PoolSize(clusterOf(r), r.PathValue("pool"))
	return poolSize{&size}, err
}

func (s *Sim) putPoolSize(r *http.Request, body poolSize) error {
	if body.NodeCount == nil {
		return status.Error(codes.InvalidArgument, "nodeCount is required: the number of nodes in each zone")
	}
	return s.SetPoolSize(clusterOf(r), r.PathValue("pool"), *body.NodeCount)
}
