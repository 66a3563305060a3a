// Package explore searches for broken promises. It takes the real Decide, Advance
// and passes through random histories, against the simulator, in memory and on a
// virtual clock. docs/architecture.md says what it checks.
package explore

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/slipway/slipway/internal/cluster"
)

var (
	histories = flag.Int("histories", 300, "how many histories of one cluster to try")
	fleets    = flag.Int("fleets", 100, "how many histories of a fleet with rollouts to try")
	allMoves  = flag.Bool("all-moves", false, "fail unless every move in the transition tables is made")
)

// shards is how many searches run side by side.
const shards = 2

func TestMain(m *testing.M) {
	flag.Parse()
	settings := map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true", "rapid.shrinktime": "10s"}
	flag.Visit(func(f *flag.Flag) { delete(settings, f.Name) })
	for name, value := range settings {
		setFlag(name, value)
	}
	os.Exit(m.Run())
}

func setFlag(name, value string) {
	if err := flag.Set(name, value); err != nil {
		panic(err)
	}
}

func TestNoHistoryBreaksAPromise(t *testing.T) {
	if *broken {
		t.Skip("-broken searches other code")
	}
	setFlag("rapid.checks", strconv.Itoa(*histories/shards))
	var total tally
	search(t, 12, func(ctx context.Context, h history) tale {
		w := live(ctx, h)
		total.add(w)
		return w.tale
	})
	if t.Failed() {
		return
	}
	missed := slices.DeleteFunc(slices.Clone(tableMoves), func(move string) bool { return total.moves[move] > 0 })
	t.Logf("%d histories, with %d accepted requests, %d faults, %d passes and %d writes, made %d of the %d moves in the tables",
		total.histories, total.requests, total.faults, total.passes, total.writes, len(tableMoves)-len(missed), len(tableMoves))
	if *allMoves && len(missed) > 0 {
		t.Errorf("no history made these moves: %s", strings.Join(missed, ", "))
	}
}

func TestNoHistoryOfAFleetBreaksAPromise(t *testing.T) {
	if *broken {
		t.Skip("-broken searches other code")
	}
	setFlag("rapid.checks", strconv.Itoa(*fleets/shards))
	var (
		mu                                     sync.Mutex
		tried, rollouts, starts, writes, halts int
	)
	search(t, 28, func(ctx context.Context, h history) tale {
		f := liveFleet(ctx, h)
		mu.Lock()
		defer mu.Unlock()
		tried, rollouts, starts, writes, halts = tried+1, rollouts+len(f.books), starts+f.starts, writes+f.writes, halts+f.halts
		return f.tale
	})
	t.Logf("%d histories, with %d rollouts, %d operations of theirs, %d writes and %d failures that halted one or came after that", tried, rollouts, starts, writes, halts)
}

// search tries the histories of all shards.
func search(t *testing.T, startBits int, live func(context.Context, history) tale) {
	t.Run("shard", func(t *testing.T) {
		for shard := range shards {
			t.Run(strconv.Itoa(shard), func(t *testing.T) {
				t.Parallel()
				searchShard(t, shard, startBits, live)
			})
		}
	})
}

// searchShard tells the story of the first history that fails.
func searchShard(t *testing.T, shard, startBits int, live func(context.Context, history) tale) {
	var smallest *history
	defer func() {
		if smallest != nil {
			replay := func(h history) (w tale) {
				synctest.Test(t, func(t *testing.T) { w = live(t.Context(), h) })
				return w
			}
			w := replay(smallest.shorten(func(h history) bool { return replay(h).broken != "" }))
			t.Logf("the story:\n%s\nand so %s", strings.Join(w.story, "\n"), w.broken)
		}
	}()
	rapid.Check(t, func(t *rapid.T) {
		h := historyOf(shard, startBits).Draw(t, "history")
		var w tale
		rapid.SyncTest(t, func(t *rapid.T) { w = live(t.Context(), h) })
		if w.broken != "" {
			smallest = &h
			t.Fatal(w.broken)
		}
	})
}

// tableMoves is every move in the two tables, as "From to To".
var tableMoves = slices.Concat(movesIn(cluster.Phases), movesIn(cluster.OperationPhases))

func movesIn[P ~string](table cluster.Table[P]) (moves []string) {
	for _, row := range table {
		for _, exit := range row.Exits {
			moves = append(moves, fmt.Sprint(row.Phase, " to ", exit.To))
		}
	}
	return moves
}

// A tally adds up what the histories did.
type tally struct {
	mu                                          sync.Mutex
	histories, requests, faults, passes, writes int
	moves                                       map[string]int
}

func (t *tally) add(w *world) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.moves == nil {
		t.moves = map[string]int{}
	}
	t.histories, t.requests, t.passes, t.writes = t.histories+1, t.requests+len(w.requests), t.passes+w.passes, t.writes+w.writes
	t.faults += w.faults
	for _, move := range w.moves {
		t.moves[move]++
	}
}
