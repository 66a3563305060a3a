//nolint:staticcheck // GKE still reads and fills its deprecated fields.
package gkesim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"github.com/google/uuid"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/internal/gkesim/model"
)

const (
	// keptOperations is how many operations a project remembers.
	keptOperations = 100_000
	// retryDelay is how long GKE leaves a failed delete, or a cancelled recreation, before it tries again.
	retryDelay = time.Hour
	// censusDelay is how far currentNodeCount and range utilisation lag behind.
	censusDelay = 5 * time.Minute
)

// An Operation is the simulator's own record of one, with what GKE's API does not tell.
type Operation struct {
	// Name is the bare id, as the API gives it.
	Name string            `json:"name"`
	Type pb.Operation_Type `json:"-"`
	// Cluster is the target's full name, and ClusterID its incarnation.
	Cluster   string `json:"cluster"`
	ClusterID string `json:"clusterId"`
	Pool      string `json:"pool,omitempty"`
	// ByGKE says that no call started it.
	ByGKE bool `json:"byGke"`
	// RecreatesNodes says that it replaces nodes of its pool or cluster. It is false if a fault had it ignored.
	RecreatesNodes bool `json:"recreatesNodes"`
	// DefersRecreation says that it leaves GKE to recreate nodes in later operations of its own.
	DefersRecreation bool      `json:"defersRecreation"`
	Done             bool      `json:"done"`
	Error            string    `json:"error,omitempty"`
	Start            time.Time `json:"start"`
	End              time.Time `json:"end,omitzero"`
}

type operation struct {
	Operation
	sequence int
	ref      model.Name
	// api is shared with replies, so it is replaced and never changed.
	api *pb.Operation

	// These matter only until it is done.
	cluster *cluster
	change  model.Change
	doom    error
	fault   Fault
}

// request starts the operation for a call, unless another is in its way or GKE refuses it.
func (s *Sim) request(c *cluster, change model.Change) (*pb.Operation, error) {
	accepted, err := s.accept(c, change)
	if err != nil {
		return nil, err
	}
	if err := s.checkCPUs(c.state, accepted.After); err != nil {
		return nil, err
	}
	op := s.start(c, accepted)
	s.endAfter(op, s.opTime)
	reply := op.api
	if change.Pool != "" {
		reply = proto.CloneOf(reply)
		reply.Status = pb.Operation_PENDING
	}
	return reply, nil
}

func (s *Sim) accept(c *cluster, change model.Change) (model.Accepted, error) {
	for _, other := range c.running {
		if change.Conflicts(other.change) {
			return model.Accepted{}, busy(other.Name)
		}
	}
	if limit := s.quotas.concurrentOperations(); exceeds(len(c.running)+1, limit) {
		return model.Accepted{}, model.Observed.Refuse(codes.ResourceExhausted, "concurrent-op-quota",
			"The cluster hits the concurrent operations quota %d, please try again later.", limit)
	}
	return change.Accept(s.env(), c.state)
}

const busyRule = "busy-operation"

func busy(other string) error {
	return model.Observed.Refuse(codes.FailedPrecondition, busyRule, "Cluster is running incompatible operation %s.", other)
}

var busyInfo = &errdetails.ErrorInfo{Reason: "CLUSTER_ALREADY_HAS_OPERATION", Domain: "container.googleapis.com"}

func (s *Sim) start(c *cluster, accepted model.Accepted) *operation {
	s.clock.moveTo(s.clock.now) // It starts after, not when, whatever caused it ended.
	state, now := accepted.During, s.clock.now
	id := fmt.Sprintf("operation-%d-%s", now.UnixMilli(), uuid.NewString())
	target := state.Ref
	target.Pool = accepted.Pool
	s.started++
	op := &operation{
		Operation: Operation{
			Name: id, Type: accepted.Type, Cluster: state.Ref.String(), ClusterID: state.Id, Pool: accepted.Pool,
			RecreatesNodes: accepted.RecreatesNodes, DefersRecreation: accepted.Defers(), Start: now,
		},
		sequence: s.started,
		ref:      model.Name{Project: target.Project, Location: target.Location, Operation: id},
		cluster:  c, change: accepted.Change, doom: accepted.Doom,
	}
	// As on GKE, "zone" holds a region too, and "location" is never set.
	op.api = &pb.Operation{
		Name: id, Zone: target.Location, OperationType: accepted.Type, Status: pb.Operation_RUNNING,
		SelfLink: op.ref.NumberedLink(), TargetLink: target.NumberedLink(), StartTime: timestamp(now),
	}
	s.remember(op)
	c.running = append(c.running, op)
	s.store(c, state)
	return op
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000000Z") }

func (s *Sim) remember(op *operation) {
	p := s.project(op.ref.Project)
	s.operations[op.Name], p.operations = op, append(p.operations, op)
	for len(p.operations) > keptOperations && p.operations[0].Done {
		delete(s.operations, p.operations[0].Name)
		p.operations = p.operations[1:]
	}
}

func (s *Sim) endAfter(op *operation, d time.Duration) {
	s.clock.after(d, func() {
		if s.holds > 0 {
			s.held = append(s.held, op)
		} else {
			s.end(op)
		}
	})
}

// end finishes an operation, with whatever was in store for it.
func (s *Sim) end(op *operation) {
	if op.Done {
		return
	}
	c, failure := op.cluster, op.doom
	var next *model.Cluster
	switch {
	case op.fault.Effect == EffectIgnore:
		next, failure = op.change.Ignore(c.state), nil
		op.RecreatesNodes, op.DefersRecreation = false, false
	case op.fault.Effect == EffectFailOperation:
		failure = op.fault.err()
	case failure == nil:
		next, failure = op.change.Succeed(s.env(), c.state)
	}
	if failure != nil {
		next, op.DefersRecreation = op.change.Fail(s.env(), c.state, status.Convert(failure)), false
	}
	s.report(op, failure)
	c.running = slices.DeleteFunc(c.running, func(other *operation) bool { return other == op })
	if !c.gone {
		s.store(c, next)
		s.followUp(c, op.Type, failure)
	}
}

func (s *Sim) report(op *operation, failure error) {
	op.Done, op.End = true, s.clock.now
	api := proto.CloneOf(op.api)
	api.Status, api.EndTime = pb.Operation_DONE, timestamp(op.End)
	if failure == nil {
		api.Progress = progress(op)
	} else {
		reason := status.Convert(failure)
		op.Error = reason.Message()
		api.Error, api.StatusMessage, api.ClusterConditions = reason.Proto(), reason.Message(), model.Conditions(reason)
	}
	op.api, op.cluster, op.change = api, nil, model.Change{}
}

func progress(op *operation) *pb.OperationProgress {
	p := &pb.OperationProgress{}
	add := func(name string, value int32) {
		p.Metrics = append(p.Metrics, &pb.OperationProgress_Metric{Name: name, Value: &pb.OperationProgress_Metric_IntValue{IntValue: int64(value)}})
	}
	switch {
	case op.Type == pb.Operation_CREATE_CLUSTER:
		add("CLUSTER_CONFIGURING", 8)
		add("CLUSTER_CONFIGURING_TOTAL", 8)
		add("CLUSTER_DEPLOYING", 12)
		add("CLUSTER_DEPLOYING_TOTAL", 12)
		add("CLUSTER_HEALTHCHECKING", 1) // GKE too ends a success at one of two.
		add("CLUSTER_HEALTHCHECKING_TOTAL", 2)
	case op.Pool != "" && (op.Type == pb.Operation_UPGRADE_NODES || op.Type == pb.Operation_UPDATE_CLUSTER):
		nodes := op.cluster.state.PoolNodes(op.cluster.state.Pool(op.Pool))
		add("NODES_TOTAL", nodes)
		if op.RecreatesNodes {
			add("NODES_FAILED", 0)
			add("NODES_COMPLETE", nodes)
			add("NODES_DONE", nodes)
			add("NODE_PDB_DELAY_SECONDS", 0)
		}
	default:
		return nil
	}
	return p
}

// Operations returns the record of every operation, in the order started.
func (s *Sim) Operations() []Operation {
	defer s.enter()()
	all := slices.SortedFunc(maps.Values(s.operations), func(a, b *operation) int { return cmp.Compare(a.sequence, b.sequence) })
	records := make([]Operation, len(all))
	for i, op := range all {
		records[i] = op.Operation
	}
	return records
}

// HoldOperations keeps every Container operation, GKE's own too, from finishing until release is
// called. Holds may overlap, and release may be called more than once.
func (s *Sim) HoldOperations() (release func()) {
	defer s.enter()()
	s.holds++
	return sync.OnceFunc(func() {
		defer s.enter()()
		s.holds--
		for _, op := range s.held {
			s.endAfter(op, 0)
		}
		s.held = nil
	})
}
