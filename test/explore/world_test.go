package explore

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/reconcile"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/tools/inmemory"
)

const (
	opTime = 2 * time.Second
	// takeover is how long the job of a dead or frozen worker waits for another.
	takeover = 45 * time.Second
	// sweepDelay is how soon a sweep follows whatever happens.
	sweepDelay = time.Minute
	team       = "shop"
	nodeQuota  = 12
)

var (
	name = spec.Name{Project: "acme", Location: "europe-west1", Cluster: "shop"}
	noon = time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)
)

// A world is one cluster's Slipway and GKE, the workers between them, and the checker.
type world struct {
	ctx context.Context
	*inmemory.Slipway
	sim *gkesim.Sim
	wire
	checker
	tale

	// worker is the pass under way, or nil. Those that are frozen are not.
	worker  *worker
	frozen  []*worker
	sweepAt time.Time
	// timing, if not nil, is when the next request asks to be carried out.
	timing *changev1.Change
	// outageAtRelease makes the next operation that is released miss its window.
	outageAtRelease bool

	moves                  []string
	faults, passes, writes int
	lastWrite              time.Time
}

func newWorld(ctx context.Context) *world {
	time.Sleep(time.Until(noon))
	w := &world{ctx: ctx, sim: gkesim.New(gkesim.Options{OpTime: opTime}), checker: newChecker(), sweepAt: noon}
	var err error
	if w.Slipway, err = inmemory.New(name, w.sim, w.call); err != nil {
		panic(err)
	}
	w.Config.Teams = []*configv1.Team{{Name: team, Projects: []string{name.Project}, Quota: &configv1.Quota{Nodes: new(int32(nodeQuota))}}}
	return w
}

func (w *world) close() {
	for _, k := range append(w.frozen, w.worker) {
		if k != nil {
			k.kill()
		}
	}
	if err := w.Close(); err != nil {
		panic(err)
	}
}

// tellFault is tell, for a fault that is put in.
func (w *world) tellFault(format string, args ...any) {
	w.faults++
	w.tell(format, args...)
}

// tell adds a line to the story, and has a sweep follow.
func (w *world) tell(format string, args ...any) {
	w.tale.tell(format, args...)
	if soon := time.Now().Add(sweepDelay); w.sweepAt.After(soon) {
		w.sweepAt = soon
	}
}

// A worker is one pass, as a coroutine. It stops at a point before and after each
// call to GKE and each commit, so that anything can happen there.
type worker struct {
	*world
	resume func() (struct{}, bool)
	kill   func()
	yield  func(struct{}) bool
	dead   bool
	points int
	// surprises is the checker's count when the pass began.
	surprises int
	// intent is the request whose write the pass has stored last.
	intent *request
	// guarded is whether the record then had the label that the approval rule is about.
	guarded bool
}

type workerKey struct{}

var errDead = errors.New("the worker is dead")

func (w *world) startWorker() {
	k := &worker{world: w, surprises: w.surprises}
	k.resume, k.kill = iter.Pull(func(yield func(struct{}) bool) {
		k.yield = yield
		if err := w.Pass(context.WithValue(w.ctx, workerKey{}, k), k); err != nil && !k.dead {
			w.fail("a pass failed: %v", err)
		}
	})
	w.worker, w.passes = k, w.passes+1
}

// point lets other things happen, and reports whether the worker is still alive.
func (k *worker) point() bool {
	if k.points++; k.points > maxPoints {
		k.fail("a pass does not end")
		k.dead = true
	}
	k.dead = k.dead || !k.yield(struct{}{})
	return !k.dead
}

// Commit implements reconcile.Records.
func (k *worker) Commit(ctx context.Context, c reconcile.Commit) (reconcile.Next, error) {
	if !k.point() {
		return reconcile.Next{}, errDead
	}
	next, err := k.Slipway.Commit(ctx, c)
	if err == nil {
		k.checkCommit(c)
		k.point()
	}
	return next, err
}

// tick takes the worker to its next point, and reports whether there was one to take.
func (w *world) tick() bool {
	if w.worker == nil && w.Record != nil && !w.Due.IsZero() && !w.Due.After(time.Now()) {
		w.startWorker()
	}
	if w.worker == nil {
		return false
	}
	if _, goesOn := w.worker.resume(); !goesOn {
		w.worker = nil
	}
	return true
}

// These end a history that spins, or a pass.
const maxPasses, maxPoints = 1500, 500

// run lets everything work until done says so, or the time is up.
func (w *world) run(limit time.Duration, done func() bool) {
	for end := time.Now().Add(limit); w.broken == "" && !done(); {
		if w.passes > maxPasses {
			w.fail("it is still working after %d passes", w.passes)
		}
		if w.releaseDue() || w.tick() {
			continue
		}
		if !time.Now().Before(end) {
			return
		}
		next := slices.DeleteFunc([]time.Time{end, w.Due, w.sweepAt, w.late.at}, time.Time.IsZero)
		if held := w.NextHold(); held != nil {
			next = append(next, held.Hold.Due)
		}
		time.Sleep(time.Until(slices.MinFunc(next, time.Time.Compare)))
		w.landLateWrite()
		if !w.sweepAt.After(time.Now()) {
			w.sweepAt = time.Now().Add(inmemory.SweepInterval)
			w.Sweep(w.ctx)
		}
	}
}

func never() bool { return false }

// idle reports whether the job has nothing to do for a while.
func (w *world) idle() bool {
	if held := w.NextHold(); held != nil && !held.Hold.Due.After(time.Now()) {
		return false
	}
	return w.worker == nil && (w.Due.IsZero() || time.Until(w.Due) > 2*time.Minute)
}

func (w *world) runPoints(n int) {
	w.run(time.Minute, func() bool { n--; return n < 0 || w.idle() })
}

func (w *world) runToWrite() {
	before := w.writes
	w.run(2*time.Minute, func() bool { return w.writes > before || w.idle() })
}

func (w *world) wait(d time.Duration) { w.run(d, never) }

// loseWorker has another worker take the job over in a while.
func (w *world) loseWorker() {
	if w.worker = nil; w.Record != nil {
		w.Due = time.Now().Add(takeover)
	}
}

func (w *world) crash(*dice) {
	if k := w.worker; k != nil {
		w.tellFault("the worker dies")
		k.kill()
		w.loseWorker()
	}
}

func (w *world) freeze(*dice) {
	if k := w.worker; k != nil {
		w.tellFault("the worker freezes")
		w.frozen = append(w.frozen, k)
		w.loseWorker()
	}
}

// thaw lets the frozen workers finish their passes.
func (w *world) thaw(*dice) {
	for _, k := range w.frozen {
		w.tell("a frozen worker goes on")
		k.surprises = -1 // GKE has moved on since whatever it read
		for goesOn := true; goesOn; {
			_, goesOn = k.resume()
		}
	}
	w.frozen = nil
}
