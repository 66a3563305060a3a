//go:build chaos

package chaos

import (
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/slipway/slipway/internal/gkesim"
)

// faultInterval is the time from one fault to the next, however many there are.
const faultInterval = 1250 * time.Millisecond

// A storm causes faults.
type storm struct {
	*world
	t        *testing.T
	fleet    *fleet
	receiver *receiver
	random   *rand.Rand

	// deck is the faults that come next. Dealing them keeps a short run's mix close to a long one's.
	deck   []faultKind
	caused map[string]int
	// mending is the faults that are still in force.
	mending sync.WaitGroup
}

type faultKind struct {
	name   string
	weight int
	// cause reports false if the fault cannot happen now.
	cause func() bool
}

func (s *storm) shuffle() {
	for _, kind := range []faultKind{
		{"kill -9", 4, func() bool { return s.restart(syscall.SIGKILL) }},
		{"SIGTERM", 1, func() bool { return s.restart(syscall.SIGTERM) }},
		{"SIGSTOP", 1, s.freeze},
		{"PostgreSQL crash", 1, s.crashPostgres},
		{"lost replies", 3, s.spoil(gkesim.Fault{Effect: gkesim.EffectLoseReply, Times: 5})},
		{"429 burst", 2, s.spoil(gkesim.Fault{Effect: gkesim.EffectError, Code: codes.ResourceExhausted, Message: "Quota exceeded for quota metric", Times: 40})},
		{"503 burst", 2, s.spoil(gkesim.Fault{Effect: gkesim.EffectError, Code: codes.Unavailable, Times: 40})},
		{"ignored update", 2, s.ignoreLabels},
		{"GKE's own operations", 3, s.occupy},
		{"receiver down", 2, func() bool { return s.isUpgraded() && s.receiver.goDown() }},
	} {
		s.deck = append(s.deck, slices.Repeat([]faultKind{kind}, kind.weight)...)
	}
	s.random.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
}

// run causes n faults, and begins the upgrade after a fifth of them. The second half
// waits for that to end, so that even a short run has faults left for the new features.
func (s *storm) run(n int, upgrade func()) {
	before, after := n/5, n/2
	s.blow(before)
	go func() {
		defer close(s.upgraded)
		upgrade()
	}()
	s.blow(n - before - after)
	<-s.upgraded
	s.blow(after)
}

// blow causes n faults.
func (s *storm) blow(n int) {
	for n > 0 {
		if len(s.deck) == 0 {
			s.shuffle()
		}
		kind := s.deck[0]
		if s.deck = s.deck[1:]; kind.cause() {
			n--
			s.caused[kind.name]++
			pause(s.t.Context(), faultInterval)
		}
	}
}

// mend returns when no fault is in force.
func (s *storm) mend() {
	s.mending.Wait()
	s.sim.ClearFaults()
}

func (s *storm) cluster() string { return drivenCluster(s.random.IntN(*clusters)) }

func (s *storm) downtime() time.Duration {
	return time.Duration(s.random.IntN(2000)) * time.Millisecond
}

// strike runs a fault in the background, unless the process suffers one already.
func (s *storm) strike(p *process, fault func()) bool {
	if !p.TryLock() {
		return false
	}
	s.mending.Go(func() {
		defer p.Unlock()
		fault()
	})
	return true
}

func (s *storm) restart(signal syscall.Signal) bool {
	r, down := s.fleet.replicas[s.random.IntN(replicas)], s.downtime()
	return s.strike(&r.process, func() {
		r.end(signal)
		pause(s.t.Context(), down)
		s.fleet.startReplica(s.t, r)
	})
}

func (s *storm) crashPostgres() bool {
	p, down := s.fleet.postgres, s.downtime()
	return s.strike(p, func() {
		p.end(syscall.SIGQUIT)
		pause(s.t.Context(), down)
		p.start(s.t)
		s.fleet.awaitPostgres(s.t)
	})
}

// freeze stops the first replica, sometimes for long enough that its jobs are taken
// over before it carries on with them. The upgrade is spared that, as it would have to wait.
func (s *storm) freeze() bool {
	p, frozen := &s.fleet.replicas[0].process, 3*time.Second
	if s.random.IntN(2) == 0 && s.isUpgraded() {
		frozen = 90 * time.Second
	}
	return s.strike(p, func() {
		_ = p.running.Process.Signal(syscall.SIGSTOP)
		pause(s.t.Context(), frozen)
		_ = p.running.Process.Signal(syscall.SIGCONT)
		pause(s.t.Context(), 3*time.Second)
	})
}

func (s *storm) spoil(fault gkesim.Fault) func() bool {
	return func() bool { return s.sim.AddFault(fault) == nil }
}

// ignoreLabels outlasts the retries, so that an operation has to own up.
func (s *storm) ignoreLabels() bool {
	return s.spoil(gkesim.Fault{Method: "SetLabels", Resource: s.cluster(), Effect: gkesim.EffectIgnore, Times: 3})()
}

func (s *storm) occupy() (started bool) {
	for range 10 {
		_, err := s.sim.StartOperation(gkesim.OwnOperation{Cluster: s.cluster(), Duration: 5 * time.Second})
		started = started || err == nil
	}
	return started
}
