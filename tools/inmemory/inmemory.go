// Package inmemory runs Slipway's real decisions and passes, and Google's real
// client, on one cluster: with no database, job queue or socket. Use it inside a
// synctest bubble, where waiting takes no time.
package inmemory

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/reconcile"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

// SweepInterval is long, so that days pass cheaply.
const SweepInterval = time.Hour

// A Call makes one call of the Container API.
type Call func(ctx context.Context, method string, request, reply proto.Message) error

// A Slipway looks after the cluster of one name. It is not safe for concurrent use.
type Slipway struct {
	Name   spec.Name
	Config *admission.Config
	GKE    *gke.Client
	Runner *reconcile.Runner

	// Record is nil while there is none.
	Record *cluster.Record
	// Ended holds the operations that have ended, by id.
	Ended map[string]*cluster.Operation
	// Due is when the cluster's job runs next; zero if there is none.
	Due time.Time

	// What the rest of the fleet has taken: nodes of the team's quota, the
	// project's slots for writes, and corrections.
	OtherNodes  int
	NextSlot    time.Time
	Corrections int

	ids       int
	revisions map[admission.RevisionKey]*slipwayv1.Cluster
}

// New returns a Slipway whose calls of the Container API go to call, which may be
// sim.Invoke, and whose other calls go to sim. Close must follow.
func New(name spec.Name, sim *gkesim.Sim, call Call) (*Slipway, error) {
	intercept := func(ctx context.Context, method string, request, reply any, _ *grpc.ClientConn, _ grpc.UnaryInvoker, _ ...grpc.CallOption) error {
		in, _ := request.(proto.Message)
		out, _ := reply.(proto.Message)
		return call(ctx, method, in, out)
	}
	client, err := gke.Connect(context.Background(), gke.Options{
		Simulator:   "127.0.0.1:0", // never dialled
		DialOptions: []grpc.DialOption{grpc.WithUnaryInterceptor(intercept)}, Transport: sim.Transport(),
	})
	if err != nil {
		return nil, err
	}
	runner := reconcile.NewRunner(client, slog.New(slog.DiscardHandler), reconcile.Options{SweepInterval: SweepInterval})
	return &Slipway{
		Name: name, Config: &admission.Config{}, GKE: client, Runner: runner, Ended: map[string]*cluster.Operation{},
		revisions: map[admission.RevisionKey]*slipwayv1.Cluster{},
	}, nil
}

// Close lets go of the client.
func (s *Slipway) Close() error { return s.GKE.Close() }

// Decide returns what a change by an admin would do.
func (s *Slipway) Decide(ctx context.Context, change *changev1.Change) (admission.Decision, error) {
	s.ids++
	change.Cluster = s.Name.String()
	facts := admission.Facts{
		UID: fmt.Sprint("uid-", s.ids), OperationID: fmt.Sprint("op-", s.ids),
		Blocks: map[admission.AddressRange][]admission.ReservedBlock{}, Usage: map[string]admission.Usage{},
	}
	for {
		decision, err := admission.Decide(s.Record, change, admission.Actor{Name: "someone", Anonymous: true}, s.Config, facts, time.Now())
		need, lacksFacts := errors.AsType[*admission.Need](err)
		switch {
		case !lacksFacts:
			return decision, err
		case need.GKE != nil && need.GKE.Read != nil:
			reading := s.GKE.Read(ctx, s.Name, *need.GKE.Read)
			facts.GKE = &admission.GKEFacts{Reading: &reading, Versions: reading.Versions}
		case need.GKE != nil:
			versions, _ := s.GKE.Versions(ctx, s.Name.Project, s.Name.Location)
			facts.GKE = &admission.GKEFacts{Versions: versions}
		case need.Revision != nil:
			facts.Revisions = map[admission.RevisionKey]*slipwayv1.Cluster{*need.Revision: s.revisions[*need.Revision]}
		case need.Usage != "":
			facts.Usage[need.Usage] = admission.Usage{Nodes: s.OtherNodes}
		}
		for _, r := range need.Blocks {
			facts.Blocks[r] = nil
		}
	}
}

// Submit decides a change by an admin, and stores it.
func (s *Slipway) Submit(ctx context.Context, change *changev1.Change) (admission.Decision, error) {
	decision, err := s.Decide(ctx, change)
	if err != nil || len(decision.Events) == 0 {
		return decision, err
	}
	if op := decision.Operation; op != nil && op.Done() {
		s.Ended[op.ID] = op
	}
	s.Record, s.Due = decision.Record, time.Now()
	s.revisions[admission.RevisionKey{UID: s.Record.UID(), Number: s.Record.Resource.GetRevision()}] = s.Record.Resource
	return decision, nil
}

// Wake asks for a fresh read, as a refresh does.
func (s *Slipway) Wake() {
	if s.Record != nil {
		s.Record, s.Due = s.Record.Clone(), time.Now()
		s.Record.Wake++
	}
}

// Sweep wakes the cluster if a list shows that it has changed.
func (s *Slipway) Sweep(ctx context.Context) {
	if s.Record == nil {
		return
	}
	found, unreachable, err := s.GKE.Survey(ctx, s.Name.Project)
	if err == nil && !s.Name.LiesIn(unreachable) && found[s.Name.String()] != s.Record.Fingerprint {
		s.Wake()
	}
}

// Begin implements reconcile.Records.
func (s *Slipway) Begin(_ context.Context, uid string) (*cluster.Record, error) {
	if s.Record == nil || s.Record.UID() != uid {
		return nil, store.ErrNotFound
	}
	s.Record = s.Record.Clone()
	s.Record.Pass++
	return s.Record, nil
}

// ReserveSlot implements reconcile.Records.
func (s *Slipway) ReserveSlot(context.Context, string, time.Duration, int) (time.Duration, error) {
	return max(time.Until(s.NextSlot), 0), nil
}

// Commit implements reconcile.Records.
func (s *Slipway) Commit(_ context.Context, c reconcile.Commit) (reconcile.Next, error) {
	switch {
	case s.Record == nil || s.Record.UID() != c.Before.UID():
		return reconcile.Next{}, store.ErrNotFound
	case s.Record.Pass != c.Before.Pass:
		return reconcile.Next{}, reconcile.ErrOvertaken
	case !c.Before.SameRequests(s.Record):
		return reconcile.Next{}, &reconcile.Conflict{Latest: s.Record}
	case c.StartsCorrection() && s.Corrections >= c.MaxCorrections:
		return reconcile.Next{}, &reconcile.CorrectionLimit{Begun: s.Corrections}
	}
	for _, op := range c.Ended {
		s.Ended[op.ID] = op
	}
	c.Record.Wake = s.Record.Wake
	next := c.Next(s.Record.Wake)
	if s.Record = c.Record; !next.Again {
		s.Due = c.Due
	}
	if c.Record.Phase.Dropped() {
		s.Record, s.Due = nil, time.Time{}
	}
	return next, nil
}

// Pass runs the cluster's job once over the records, which are s or stand in front of it.
func (s *Slipway) Pass(ctx context.Context, records reconcile.Records) error {
	uid, pass := s.Record.UID(), s.Record.Pass+1
	next, err := s.Runner.Pass(ctx, records, uid)
	if next.Again && s.Record != nil && s.Record.UID() == uid && s.Record.Pass == pass {
		s.Due = time.Now().Add(max(next.After, time.Millisecond))
	}
	return err
}

// Run runs the job whenever it is due, and the sweeps, until done says so or the
// time is up. It reports whether done did.
func (s *Slipway) Run(ctx context.Context, limit time.Duration, done func() bool) (bool, error) {
	end, sweep := time.Now().Add(limit), time.Now().Add(SweepInterval)
	for !done() {
		switch {
		case !s.Due.IsZero() && !s.Due.After(sweep) && !s.Due.After(end):
			time.Sleep(time.Until(s.Due))
			if err := s.Pass(ctx, s); err != nil {
				return false, err
			}
		case !sweep.After(end):
			time.Sleep(time.Until(sweep))
			s.Sweep(ctx)
			sweep = sweep.Add(SweepInterval)
		default:
			time.Sleep(time.Until(end))
			return false, nil
		}
	}
	return true, nil
}
