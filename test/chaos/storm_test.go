//go:build chaos

package chaos

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/slipway/slipway/internal/gkesim"
)

// A storm causes faults.
type storm struct {
	t      *testing.T
	fleet  *fleet
	sim    *gkesim.Sim
	random *rand.Rand
	// mending is the faults that are still in force.
	mending sync.WaitGroup
}

// blow causes n faults over about the given time, mends them, and counts them by kind.
func (s *storm) blow(n int, over time.Duration) map[string]int {
	kinds := []struct {
		name   string
		weight int
		cause  func() bool
	}{
		{"kill -9", 4, func() bool { return s.restart(s.server(), syscall.SIGKILL) }},
		{"SIGTERM", 1, func() bool { return s.restart(s.server(), syscall.SIGTERM) }},
		{"SIGSTOP", 1, s.freeze},
		{"PostgreSQL crash", 1, func() bool { return s.restart(s.fleet.postgres, syscall.SIGQUIT) }},
		{"lost replies", 3, s.spoil(gkesim.Fault{Effect: gkesim.EffectLoseReply, Times: 5})},
		{"429 burst", 2, s.spoil(gkesim.Fault{Effect: gkesim.EffectError, Code: codes.ResourceExhausted, Message: "Quota exceeded for quota metric", Times: 40})},
		{"503 burst", 2, s.spoil(gkesim.Fault{Effect: gkesim.EffectError, Code: codes.Unavailable, Times: 40})},
		{"ignored update", 2, s.ignoreLabels},
		{"GKE's own operations", 3, s.occupy},
	}
	var deck []int
	for i, kind := range kinds {
		for range kind.weight {
			deck = append(deck, i)
		}
	}
	counts := map[string]int{}
	for caused := 0; caused < n; {
		s.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		for _, i := range deck {
			if caused < n && kinds[i].cause() {
				caused++
				counts[kinds[i].name]++
				pause(s.t.Context(), over/time.Duration(n))
			}
		}
	}
	s.mending.Wait()
	s.sim.ClearFaults()
	return counts
}

func (s *storm) server() *process { return s.fleet.servers[s.random.IntN(replicas)] }

func (s *storm) cluster() string {
	i := s.random.IntN(*clusters)
	return clusterName(i%projects, fmt.Sprint("c", i))
}

func (s *storm) restart(p *process, signal syscall.Signal) bool {
	if !p.TryLock() {
		return false
	}
	down := time.Duration(s.random.IntN(2000)) * time.Millisecond
	s.mending.Go(func() {
		defer p.Unlock()
		p.end(signal)
		pause(s.t.Context(), down)
		if p == s.fleet.postgres {
			p.start(s.t)
			s.fleet.awaitPostgres(s.t)
			return
		}
		// A server that finds no database at its start exits, as it would in Kubernetes.
		s.fleet.postgres.Lock()
		defer s.fleet.postgres.Unlock()
		p.start(s.t)
		pause(s.t.Context(), time.Second)
	})
	return true
}

// freeze stops the first replica, sometimes for long enough that its jobs are
// taken over before it carries on with them.
func (s *storm) freeze() bool {
	p := s.fleet.servers[0]
	if !p.TryLock() {
		return false
	}
	frozen := []time.Duration{3 * time.Second, 90 * time.Second}[s.random.IntN(2)]
	s.mending.Go(func() {
		defer p.Unlock()
		_ = p.running.Process.Signal(syscall.SIGSTOP)
		pause(s.t.Context(), frozen)
		_ = p.running.Process.Signal(syscall.SIGCONT)
		pause(s.t.Context(), 3*time.Second)
	})
	return true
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
