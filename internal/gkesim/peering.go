package gkesim

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/slipway/slipway/internal/gkesim/model"
)

// longestWait is how long Compute lets a client wait for an operation in one call.
const longestWait = 2 * time.Minute

// A Peering connects a network to the one in which Google runs a control plane.
type Peering struct {
	Name               string `json:"name"`
	Network            string `json:"network"`
	State              string `json:"state"`
	ImportCustomRoutes bool   `json:"importCustomRoutes"`
	ExportCustomRoutes bool   `json:"exportCustomRoutes"`
}

func newPeering(name string) *Peering {
	return &Peering{Name: name, Network: model.ComputeAPI + "projects/gke-prod/global/networks/" + name, State: "ACTIVE"}
}

// Peerings returns the peerings of projects/P/global/networks/N, by name.
func (s *Sim) Peerings(network string) []Peering {
	defer s.enter()()
	return s.peerings(network)
}

func (s *Sim) peerings(network string) (list []Peering) {
	peerings := s.network(network).peerings
	for _, name := range slices.Sorted(maps.Keys(peerings)) {
		list = append(list, *peerings[name])
	}
	return list
}

func (s *Sim) getNetwork(r *http.Request) (any, error) {
	return struct {
		Kind     string    `json:"kind"`
		Name     string    `json:"name"`
		SelfLink string    `json:"selfLink"`
		Peerings []Peering `json:"peerings,omitempty"`
	}{"compute#network", r.PathValue("network"), model.ComputeAPI + resourceOf(r), s.peerings(resourceOf(r))}, nil
}

type computeOperation struct {
	Kind          string                    `json:"kind"`
	Name          string                    `json:"name"`
	OperationType string                    `json:"operationType"`
	Status        string                    `json:"status"`
	SelfLink      string                    `json:"selfLink"`
	TargetLink    string                    `json:"targetLink"`
	RequestID     string                    `json:"clientOperationId,omitempty"`
	Error         map[string][]computeError `json:"error,omitempty"`

	due time.Time
}

type peeringPatch struct {
	Name               string `json:"name"`
	ImportCustomRoutes *bool  `json:"importCustomRoutes"`
	ExportCustomRoutes *bool  `json:"exportCustomRoutes"`
}

func (s *Sim) updatePeering(r *http.Request) (any, error) {
	body, err := decode[struct {
		Peering peeringPatch `json:"networkPeering"`
	}](r)
	if err != nil {
		return nil, err
	}
	return s.exchangeREST("UpdatePeering", r, func(fault Fault) (any, error) { return s.startPeeringUpdate(r, body.Peering, fault) })
}

func (s *Sim) startPeeringUpdate(r *http.Request, patch peeringPatch, fault Fault) (computeOperation, error) {
	project, network, requestID := r.PathValue("project"), resourceOf(r), r.URL.Query().Get("requestId")
	operations, inProgress := s.project(project).computeOperations, false
	for _, op := range operations {
		if requestID != "" && op.RequestID == requestID {
			return *op, nil
		}
		inProgress = inProgress || op.Status != "DONE" && op.TargetLink == model.ComputeAPI+network
	}
	peering := s.network(network).peerings[patch.Name]
	switch {
	case patch.Name == "":
		return computeOperation{}, model.Observed.Refuse(codes.InvalidArgument, "peering-name", "Required field '' not specified")
	case peering == nil:
		return computeOperation{}, model.Invented.Refuse(codes.InvalidArgument, "peering-name", "There is no peering %q in the network.", patch.Name)
	case inProgress:
		return computeOperation{}, model.Observed.Refuse(codes.InvalidArgument, "peering-one-at-a-time",
			"There is a peering operation in progress on the local or peer network. Try again later.")
	}

	name := fmt.Sprintf("operation-%d-%s", s.clock.now.UnixMilli(), uuid.NewString())
	op := &computeOperation{
		Kind: "compute#operation", Name: name, OperationType: "updatePeering", Status: "RUNNING", RequestID: requestID,
		SelfLink: model.ComputeAPI + "projects/" + project + "/global/operations/" + name, TargetLink: model.ComputeAPI + network,
		due: s.clock.now.Add(s.opTime),
	}
	operations[name] = op
	s.clock.after(s.opTime, func() {
		op.Status = "DONE"
		if fault.Effect == EffectFailOperation {
			failure := status.Convert(fault.err())
			op.Error = map[string][]computeError{"errors": {{codeName(failure.Code()), failure.Message()}}}
		} else if fault.Effect != EffectIgnore {
			peering.ImportCustomRoutes = *cmp.Or(patch.ImportCustomRoutes, &peering.ImportCustomRoutes)
			peering.ExportCustomRoutes = *cmp.Or(patch.ExportCustomRoutes, &peering.ExportCustomRoutes)
		}
	})
	return *op, nil
}

func (s *Sim) getComputeOperation(r *http.Request) (any, error) {
	op := s.project(r.PathValue("project")).computeOperations[r.PathValue("operation")]
	if op == nil {
		return nil, computeNotFound(r)
	}
	return *op, nil
}

func (s *Sim) waitComputeOperation(r *http.Request) (any, error) {
	select {
	case <-time.After(min(s.timeLeft(r), longestWait)):
	case <-r.Context().Done():
	}
	return s.api("WaitGlobalOperation", s.getComputeOperation)(r)
}

func (s *Sim) timeLeft(r *http.Request) time.Duration {
	defer s.enter()()
	if op := s.project(r.PathValue("project")).computeOperations[r.PathValue("operation")]; op != nil {
		return op.due.Sub(s.clock.now)
	}
	return 0
}
