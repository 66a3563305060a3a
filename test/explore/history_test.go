package explore

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"pgregory.net/rapid"
)

// A history is all the choices of one run. It is drawn whole beforehand, so that
// shrinking can drop any step; a step that then makes no sense does nothing.
type history struct {
	start dice
	// without has a bit for each kind of event that the history leaves out. With
	// fewer kinds, those that remain meet far more often than in a mix of all.
	without int
	steps   []step
}

// GoString keeps the choices out of the log, as the story tells them better.
func (history) GoString() string { return "see below" }

// A step is something that happens, and how far the worker gets before the next.
type step struct {
	event, progress int
	dice            dice
}

// dice is a step's further choices. Zero always chooses the plainest.
type dice uint32

func (d *dice) roll(sides int) int {
	n := int(*d) % sides
	*d /= dice(sides)
	return n
}

func (d *dice) oneIn(n int) bool { return d.roll(n) == n-1 }

func oneOf[T any](d *dice, choices ...T) T { return choices[d.roll(len(choices))] }

// An event is something that a history can have happen, weight times as often as the rarest.
type event[World any] struct {
	weight int
	happen func(*World, *dice)
}

var allEvents = slices.Concat(requestEvents, outsideEvents, faultEvents, holdEvents)

// weighted returns the kinds of event, each as often as its weight says. The first is never left out.
func weighted[World any](kinds []event[World], without int) []func(*World, *dice) {
	events := []func(*World, *dice){func(*World, *dice) {}}
	for i, e := range kinds {
		if i == 0 || without>>i&1 == 0 {
			events = append(events, slices.Repeat([]func(*World, *dice){e.happen}, e.weight)...)
		}
	}
	return events
}

// progresses is the ways in which time can pass between two events.
var progresses = []func(*world, *dice){
	func(w *world, _ *dice) { w.run(2*time.Minute, w.idle) },
	func(w *world, _ *dice) { w.run(2*time.Minute, w.idle) },
	func(*world, *dice) {},
	func(*world, *dice) {},
	func(w *world, d *dice) { w.runPoints(1 + d.roll(8)) },
	func(w *world, d *dice) { w.runPoints(1 + d.roll(40)) },
	func(w *world, _ *dice) { w.runToWrite() },
	func(w *world, _ *dice) { w.runToWrite() },
	func(w *world, d *dice) { w.runToWrite(); w.run(opTime, never); w.runPoints(d.roll(10)) },
	func(w *world, d *dice) { w.wait(oneOf(d, 10*time.Second, 30*time.Second, 5*time.Minute, 4*time.Hour)) },
}

// historyOf draws the histories of one shard, with so many bits of choice for how they start.
func historyOf(shard, startBits int) *rapid.Generator[history] {
	oneStep := rapid.Custom(func(t *rapid.T) step {
		return step{event: uniform(t, 1<<9), progress: uniform(t, len(progresses)), dice: dice(uniform(t, 1<<28))}
	})
	return rapid.Custom(func(t *rapid.T) history {
		for range 97 * shard { // the shards share a seed, and must not share their histories
			rapid.Bool().Draw(t, "")
		}
		// A slice has five elements on average, and a history needs more.
		steps := slices.Concat(rapid.SliceOfN(rapid.SliceOfN(oneStep, 0, 8), 0, 12).Draw(t, "")...)
		return history{steps: steps, start: dice(uniform(t, 1<<startBits)), without: uniform(t, 1<<len(allEvents))}
	})
}

var coin = rapid.Bool()

// uniform draws a number below n bit by bit, because rapid's own numbers are mostly small.
func uniform(t *rapid.T, n int) (drawn int) {
	for bit := range bits.Len(uint(n-1)) + 2 {
		if coin.Draw(t, "") {
			drawn |= 1 << bit
		}
	}
	return drawn % n
}

// live runs a history, and then lets it come to rest.
func live(ctx context.Context, h history) *world {
	w := newWorld(ctx)
	defer w.close()
	w.begin(&h.start)
	events := weighted(allEvents, h.without)
	for _, s := range h.steps {
		if w.broken != "" {
			break
		}
		events[s.event%len(events)](w, &s.dice)
		progresses[s.progress](w, &s.dice)
		w.checkQuota()
	}
	w.comeToRest()
	return w
}

// shorten drops every step that a failure does not need. Rapid's own shrinking
// works on single bits too, and so may run out of time with such steps left.
func (h history) shorten(fails func(history) bool) history {
	for i := range slices.Backward(h.steps) {
		shorter := h
		if shorter.steps = slices.Delete(slices.Clone(h.steps), i, i+1); fails(shorter) {
			return shorter.shorten(fails)
		}
	}
	return h
}

// A tale is the story of a history, up to the first broken promise.
type tale struct {
	story  []string
	broken string
}

func (t *tale) tell(format string, args ...any) {
	if t.broken == "" {
		t.story = append(t.story, fmt.Sprintf("%11v  ", time.Since(noon).Round(100*time.Millisecond))+fmt.Sprintf(format, args...))
	}
}

func (t *tale) fail(format string, args ...any) {
	if t.broken == "" {
		t.broken = fmt.Sprintf(format, args...)
	}
}
