package explore

import (
	"context"
	"errors"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/reconcile"
	"github.com/slipway/slipway/internal/rollout"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/tools/inmemory"
)

// A fleet is several clusters with their rollouts, all their workers, and the checker of promise 7.
type fleet struct {
	ctx context.Context
	inmemory.Fleet
	sim *gkesim.Sim
	tale
	ledger

	// tasks is the passes and the looks at rollouts that are under way, by cluster or rollout. Those that are frozen are not.
	tasks  map[string]*task
	frozen []*task
	// leases says until when a cluster's job or a rollout is kept for a worker that is lost.
	leases  map[string]time.Time
	sweepAt time.Time
	// turn chooses which of the workers that could go on does.
	turn  uint32
	ticks int
}

func liveFleet(ctx context.Context, h history) *fleet {
	time.Sleep(time.Until(noon))
	f := &fleet{ctx: ctx, sim: gkesim.New(gkesim.Options{OpTime: opTime}), tasks: map[string]*task{}, leases: map[string]time.Time{}, sweepAt: noon}
	f.Config = &admission.Config{}
	for _, id := range []string{"a", "b", "c", "d"} {
		s, err := inmemory.New(spec.Name{Project: "acme", Location: zoneB, Cluster: id}, f.sim, f.call)
		if err != nil {
			panic(err)
		}
		f.Add(s)
		f.watch(s)
	}
	defer f.close()
	f.begin(&h.start)
	events := weighted(fleetEvents, h.without)
	for _, s := range h.steps {
		if f.broken != "" {
			break
		}
		events[s.event%len(events)](f, &s.dice)
		f.turn = uint32(s.dice) ^ uint32(s.event)
		fleetProgresses[s.progress%len(fleetProgresses)](f, &s.dice)
	}
	f.comeToRest()
	return f
}

var fleetProgresses = []func(*fleet, *dice){
	func(f *fleet, _ *dice) { f.run(time.Minute, never) },
	func(*fleet, *dice) {},
	func(f *fleet, d *dice) { f.runTicks(1 + d.roll(6)) },
	func(f *fleet, d *dice) { f.runTicks(1 + d.roll(15)) },
	func(f *fleet, d *dice) { f.runTicks(1 + d.roll(60)) },
	func(f *fleet, d *dice) { f.runToStart(); f.runTicks(d.roll(4)) },
	func(f *fleet, d *dice) { f.runToStart(); f.runTicks(d.roll(12)) },
	func(f *fleet, d *dice) { f.run(oneOf(d, 5*time.Second, 12*time.Minute, 4*time.Hour), never) },
}

func (f *fleet) close() {
	for _, k := range f.tasks {
		k.kill()
	}
	for _, k := range f.frozen {
		k.kill()
	}
	for _, s := range f.Clusters {
		if err := s.Close(); err != nil {
			panic(err)
		}
	}
}

// A task is a pass over a cluster or a look at a rollout, as a coroutine. It stops between its steps, so that anything can happen there.
type task struct {
	resume func() (struct{}, bool)
	kill   func()
	yield  func(struct{}) bool
	dead   bool
}

func (k *task) point() bool {
	k.dead = k.dead || !k.yield(struct{}{})
	return !k.dead
}

func (f *fleet) startTask(key string, work func(*task) error) {
	k := &task{}
	k.resume, k.kill = iter.Pull(func(yield func(struct{}) bool) {
		k.yield = yield
		if err := work(k); err != nil && !k.dead {
			f.fail("the worker of %s failed: %v", key, err)
		}
	})
	f.tasks[key] = k
}

// pausedRecords lets other things happen before and after each commit of a pass.
type pausedRecords struct {
	*inmemory.Slipway
	*task
}

func (r pausedRecords) Commit(ctx context.Context, c reconcile.Commit) (reconcile.Next, error) {
	if !r.point() {
		return reconcile.Next{}, errDead
	}
	defer r.point()
	return r.Slipway.Commit(ctx, c)
}

// call carries each call of the Container API.
func (f *fleet) call(ctx context.Context, method string, request, reply proto.Message) error {
	method = path.Base(method)
	if k, _ := ctx.Value(workerKey{}).(*task); k != nil && method != "GetServerConfig" && !k.point() {
		return status.Error(codes.Unavailable, errDead.Error())
	}
	if err := ctx.Err(); err != nil {
		return status.FromContextError(err).Err()
	}
	if !strings.HasPrefix(method, "Get") && !strings.HasPrefix(method, "List") {
		f.writes++
	}
	return f.sim.Invoke(ctx, method, request, reply)
}

// A chance is something that a worker can do from a time on.
type chance struct {
	at   time.Time
	take func()
}

func (f *fleet) chances() (all []chance) {
	job := func(key string, due time.Time, work func(*task) error) {
		if k := f.tasks[key]; k != nil {
			all = append(all, chance{noon, func() {
				if _, goesOn := k.resume(); !goesOn {
					delete(f.tasks, key)
				}
			}})
		} else if !due.IsZero() {
			all = append(all, chance{slices.MaxFunc([]time.Time{due, f.leases[key]}, time.Time.Compare), func() { f.startTask(key, work) }})
		}
	}
	for _, s := range f.Clusters {
		job(s.Name.Cluster, s.Due, func(k *task) error { return s.Pass(context.WithValue(f.ctx, workerKey{}, k), pausedRecords{s, k}) })
		if held := s.NextHold(); held != nil {
			all = append(all, chance{held.Hold.Due, func() { f.release(s, held) }})
		}
	}
	for _, r := range f.Rollouts {
		job(r.Name(), r.Due, func(k *task) error { return f.Move(f.ctx, r, k.point) })
	}
	return append(all, chance{f.sweepAt, func() {
		f.sweepAt = time.Now().Add(inmemory.SweepInterval)
		for _, s := range f.Clusters {
			s.Sweep(f.ctx)
		}
	}})
}

func (f *fleet) release(s *inmemory.Slipway, held *cluster.Operation) {
	_, err := s.SubmitAs(f.ctx, &changev1.Change{Verb: changev1.Change_RELEASE, OperationId: held.ID}, admission.Actor{Name: cluster.SystemActor})
	if errors.Is(err, rollout.ErrNotNow) {
		held.Hold.Due = time.Now().Add(15 * time.Second) // as when its lease is up
	} else if err != nil {
		f.fail("%s cannot be released: %v", held.ID, err)
	}
}

// maxTicks ends a history that spins.
const maxTicks = 15_000

// run lets the workers take turns, in an order that the history has chosen, until done says so or the time is up.
func (f *fleet) run(limit time.Duration, done func() bool) {
	for end := time.Now().Add(limit); f.broken == "" && !done(); {
		all := f.chances()
		next := slices.MinFunc(all, func(a, b chance) int { return a.at.Compare(b.at) }).at
		if next.After(end) {
			time.Sleep(time.Until(end))
			return
		}
		time.Sleep(time.Until(next))
		all = slices.DeleteFunc(all, func(c chance) bool { return c.at.After(time.Now()) })
		f.turn = f.turn*1664525 + 1013904223
		all[int(f.turn>>16)%len(all)].take()
		if f.checkStates(); f.ticks > maxTicks {
			f.fail("it is still working after %d steps", f.ticks)
		}
		f.ticks++
	}
}

func (f *fleet) runTicks(n int) { f.run(time.Minute, func() bool { n--; return n < 0 }) }

// runToStart runs until a rollout has made another operation.
func (f *fleet) runToStart() {
	before := f.starts
	f.run(15*time.Minute, func() bool { return f.starts > before })
}

// lose ends or freezes one of the workers, and has another take over in a while.
func (f *fleet) lose(d *dice) {
	keys := slices.Sorted(maps.Keys(f.tasks))
	if len(keys) == 0 {
		return
	}
	key := oneOf(d, keys...)
	k := f.tasks[key]
	delete(f.tasks, key)
	if f.leases[key] = time.Now().Add(takeover); d.oneIn(2) {
		f.tell("the worker of %s freezes", key)
		f.frozen = append(f.frozen, k)
	} else {
		f.tell("the worker of %s dies", key)
		k.kill()
	}
}

// thaw lets the frozen workers finish.
func (f *fleet) thaw(*dice) {
	for _, k := range f.frozen {
		f.tell("a frozen worker goes on")
		for goesOn := true; goesOn; {
			_, goesOn = k.resume()
		}
	}
	f.frozen = nil
}
