package gkesim

import (
	"slices"
	"sort"
	"time"
)

// A clock follows real time plus an offset. Nothing runs in the background: timers fire, in order,
// when someone next looks, and each sees the time for which it was set.
type clock struct {
	offset time.Duration
	now    time.Time
	timers []timer // Soonest first.
}

type timer struct {
	at   time.Time
	fire func()
}

func (c *clock) catchUp() {
	present := time.Now().Add(c.offset)
	for len(c.timers) > 0 && !c.timers[0].at.After(present) {
		next := c.timers[0]
		c.timers[0] = timer{}
		c.timers = c.timers[1:]
		c.moveTo(next.at)
		next.fire()
	}
	c.moveTo(present)
}

// moveTo always moves forward, so that the times of two events tell their order.
func (c *clock) moveTo(t time.Time) {
	c.now = c.now.Add(time.Nanosecond)
	if t.After(c.now) {
		c.now = t
	}
}

func (c *clock) after(d time.Duration, fire func()) {
	at := c.now.Add(d)
	i := sort.Search(len(c.timers), func(i int) bool { return c.timers[i].at.After(at) })
	c.timers = slices.Insert(c.timers, i, timer{at, fire})
}

// Now returns the simulator's time.
func (s *Sim) Now() time.Time {
	defer s.enter()()
	return s.clock.now
}

// Advance moves the simulator's clock forward, and everything that was due in between happens.
func (s *Sim) Advance(d time.Duration) {
	defer s.enter()()
	s.clock.offset += max(d, 0)
}
