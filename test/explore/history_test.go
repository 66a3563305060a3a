package explore

import (
	"context"
	"math/bits"
	"slices"
	"time"

	"pgregory.net/rapid"
)

// A history is all the choices of one run. It is drawn whole beforehand, so that
// shrinking can drop any step; a step that then makes no sense does nothing.
type history struct {
	start dice
	steps []step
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
type event struct {
	weight int
	happen func(*world, *dice)
}

// events has each event as often as its weight says.
var events = func() (all []func(*world, *dice)) {
	for _, e := range slices.Concat([]event{{3, func(*world, *dice) {}}}, requestEvents, outsideEvents, faultEvents) {
		all = append(all, slices.Repeat([]func(*world, *dice){e.happen}, e.weight)...)
	}
	return all
}()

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

// historyOf draws the histories of one shard.
func historyOf(shard int) *rapid.Generator[history] {
	oneStep := rapid.Custom(func(t *rapid.T) step {
		return step{event: uniform(t, len(events)), progress: uniform(t, len(progresses)), dice: dice(uniform(t, 1<<28))}
	})
	return rapid.Custom(func(t *rapid.T) history {
		for range 97 * shard { // the shards share a seed, and must not share their histories
			rapid.Bool().Draw(t, "")
		}
		// A slice has five elements on average, and a history needs more.
		return history{start: dice(uniform(t, 1<<12)), steps: slices.Concat(rapid.SliceOfN(rapid.SliceOfN(oneStep, 0, 8), 0, 12).Draw(t, "")...)}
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
	for _, s := range h.steps {
		if w.broken != "" {
			break
		}
		events[s.event](w, &s.dice)
		progresses[s.progress](w, &s.dice)
		w.checkQuota()
	}
	w.comeToRest()
	return w
}
