// Package inmemory runs Slipway's real decisions and passes, and Google's real
// client, on one cluster: with no database, job queue or socket. Use it inside a
// synctest bubble, where waiting takes no time.
package inmemory

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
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
	"github.com/slipway/slipway/internal/rollout"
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
	// Held holds those that are held, oldest first.
	Held []*cluster.Operation
	// Due is when the cluster's job runs next; zero if there is none.
	Due time.Time

	// What the rest of the fleet has taken: nodes of the team's quota, the
	// project's slots for writes, and corrections.
	OtherNodes  int
	NextSlot    time.Time
	Corrections int

	// Follow is told of each commit beforehand, and can refuse it; see store.Tx.Follow.
	Follow func(uid string, news rollout.News) error

	idPrefix  string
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
	s := &Slipway{
		Name: name, Config: &admission.Config{}, GKE: client, Ended: map[string]*cluster.Operation{},
		revisions: map[admission.RevisionKey]*slipwayv1.Cluster{}, Follow: func(string, rollout.News) error { return nil },
	}
	s.Runner = reconcile.NewRunner(client, slog.New(slog.DiscardHandler), reconcile.Options{
		SweepInterval: SweepInterval, Rules: func() *admission.Config { return s.Config },
	})
	return s, nil
}

// Close lets go of the client.
func (s *Slipway) Close() error { return s.GKE.Close() }

var admin = admission.Actor{Name: "someone", Anonymous: true}

// Decide returns what a change by an admin would do.
func (s *Slipway) Decide(ctx context.Context, change *changev1.Change) (admission.Decision, error) {
	return s.decide(ctx, change, admin)
}

func (s *Slipway) decide(ctx context.Context, change *changev1.Change, actor admission.Actor) (admission.Decision, error) {
	s.ids++
	change.Cluster = s.Name.String()
	facts := admission.Facts{
		UID: fmt.Sprint(s.idPrefix, "uid-", s.ids), OperationID: fmt.Sprint(s.idPrefix, "op-", s.ids),
		Blocks: map[admission.AddressRange][]admission.ReservedBlock{}, Usage: map[string]admission.Usage{},
		Revisions: map[admission.RevisionKey]*slipwayv1.Cluster{},
	}
	for {
		decision, err := admission.Decide(s.Record, change, actor, s.Config, facts, time.Now())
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
			facts.Revisions[*need.Revision] = s.revisions[*need.Revision]
		case need.Usage != "":
			facts.Usage[need.Usage] = admission.Usage{Nodes: s.OtherNodes}
		case need.Operation != "":
			facts.Operations = map[string]*cluster.Operation{need.Operation: s.Operation(need.Operation)}
		case need.Inspect != nil:
			facts.Inspected = new(s.GKE.Inspect(ctx, s.Name, *need.Inspect))
		case need.Held:
			facts.Held = &admission.HeldCounts{OfCluster: len(s.Held), OfCaller: len(s.Held)}
		}
		for _, r := range need.Blocks {
			facts.Blocks[r] = nil
		}
	}
}

// Operation returns the one with the id, or nil.
func (s *Slipway) Operation(id string) *cluster.Operation {
	if i := s.indexOfHeld(id); i >= 0 {
		return s.Held[i]
	}
	if s.Record != nil && s.Ended[id] == nil {
		return s.Record.Operation(id)
	}
	return s.Ended[id]
}

func (s *Slipway) indexOfHeld(id string) int {
	return slices.IndexFunc(s.Held, func(op *cluster.Operation) bool { return op.ID == id })
}

// Submit decides a change by an admin, and stores it.
func (s *Slipway) Submit(ctx context.Context, change *changev1.Change) (admission.Decision, error) {
	return s.SubmitAs(ctx, change, admin)
}

// SubmitAs decides a change, and stores it.
func (s *Slipway) SubmitAs(ctx context.Context, change *changev1.Change, actor admission.Actor) (admission.Decision, error) {
	decision, err := s.decide(ctx, change, actor)
	if err != nil || decision.HoldStep == admission.NoHold && len(decision.Events) == 0 {
		return decision, err
	}
	if err := s.Follow(rollout.NewsOf(s.Record, change, decision)); err != nil {
		return admission.Decision{}, err
	}
	op := decision.Operation
	if op != nil && op.Done() {
		s.Ended[op.ID] = op
	}
	switch decision.HoldStep {
	case admission.HoldBegins:
		s.Held = append(s.Held, op)
		return decision, nil
	case admission.HoldGoesOn:
		s.Held[s.indexOfHeld(op.ID)] = op
		return decision, nil
	case admission.HoldEnds, admission.HoldIsReleased:
		i := s.indexOfHeld(op.ID)
		if s.Held = slices.Delete(s.Held, i, i+1); decision.HoldStep == admission.HoldEnds {
			return decision, nil
		}
	case admission.NoHold:
	}
	s.wakeHolds(decision.Record)
	s.Record, s.Due = decision.Record, time.Now()
	s.revisions[admission.RevisionKey{UID: s.Record.UID(), Number: s.Record.Resource.GetRevision()}] = s.Record.Resource
	return decision, nil
}

// wakeHolds is called before the record is replaced by next.
func (s *Slipway) wakeHolds(next *cluster.Record) {
	if s.Record != nil && cluster.WakesHolds(s.Record, next) {
		for _, op := range s.Held {
			op.Hold.Due, op.Hold.Moved = time.Now(), op.Hold.Moved || s.Record.Resource.GetTeam() != next.Resource.GetTeam()
		}
	}
}

// NextHold returns the held operation that is due first, or nil.
func (s *Slipway) NextHold() *cluster.Operation {
	if len(s.Held) == 0 {
		return nil
	}
	return slices.MinFunc(s.Held, func(a, b *cluster.Operation) int { return a.Hold.Due.Compare(b.Hold.Due) })
}

// Release looks at a held operation as a worker does.
func (s *Slipway) Release(ctx context.Context, op *cluster.Operation) (admission.Decision, error) {
	return s.SubmitAs(ctx, &changev1.Change{Verb: changev1.Change_RELEASE, OperationId: op.ID}, admission.Actor{Name: cluster.SystemActor})
}

// Wake asks for a fresh read, as a refresh does.
func (s *Slipway) Wake() {
	if s.Record != nil {
		s.Record, s.Due = s.Record.Clone(), time.Now()
		s.Record.Wake++
	}
}

// Sweep is reconcile.Reconciler.Sweep.
func (s *Slipway) Sweep(ctx context.Context) {
	if s.Record == nil {
		return
	}
	found, unreachable, err := s.GKE.Survey(ctx, s.Name.Project)
	seen := found[s.Name.String()]
	if err != nil || s.Name.LiesIn(unreachable) || seen.Fingerprint == s.Record.Fingerprint {
		return
	}
	if scaled := s.Record.Autoscaled(seen); scaled != nil {
		s.Record = scaled
	} else {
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
	if err := s.Follow(c.Record.UID(), rollout.News{Before: c.Before, After: c.Record, Operations: c.Ended}); err != nil {
		return reconcile.Next{}, err
	}
	for _, op := range c.Ended {
		s.Ended[op.ID] = op
	}
	s.wakeHolds(c.Record)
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

// Run runs the job and the releases whenever they are due, and the sweeps, until done says so or the
// time is up. It reports whether done did.
func (s *Slipway) Run(ctx context.Context, limit time.Duration, done func() bool) (bool, error) {
	end, sweep := time.Now().Add(limit), time.Now().Add(SweepInterval)
	for !done() {
		switch held := s.NextHold(); {
		case held != nil && !held.Hold.Due.After(sweep) && !held.Hold.Due.After(end) && (s.Due.IsZero() || !held.Hold.Due.After(s.Due)):
			time.Sleep(time.Until(held.Hold.Due))
			if _, err := s.Release(ctx, held); err != nil {
				return false, err
			}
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
