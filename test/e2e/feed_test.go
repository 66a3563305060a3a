package e2e

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/server/localpg"
	"github.com/slipway/slipway/internal/store"
	"github.com/slipway/slipway/tools/devtest"
)

func (w *world) tryEvents(filter, after string) (*slipwayv1.ListEventsResponse, error) {
	return w.api.ListEvents(w.Context(), &slipwayv1.ListEventsRequest{Filter: filter, After: after, PageSize: 7})
}

// feed reads to the end of the feed.
func (w *world) feed(filter, cursor string) (events []*slipwayv1.ClusterEvent, _ string) {
	w.Helper()
	for {
		page, err := w.tryEvents(filter, cursor)
		w.must(err)
		if events, cursor = append(events, page.GetEvents()...), page.GetCursor(); len(page.GetEvents()) == 0 {
			return events, cursor
		}
	}
}

func (w *world) messages(filter string) string {
	w.Helper()
	events, _ := w.feed(filter, "")
	var all []string
	for _, e := range events {
		all = append(all, e.GetMessage())
	}
	return strings.Join(all, "; ")
}

func TestTheFeedTellsWhoChangedWhatOnAClusterThatIsGone(t *testing.T) {
	onBothTransports(t, func(w *world) {
		editor := w.as("editor-secret")
		_, start := editor.feed("", "")
		editor.create("shop", `{deletionProtection: false, driftPolicy: REPORT, spec: {labels: {env: dev}}}`)
		op := editor.succeeds(editor.update("shop", `{annotations: {a: b}, spec: {labels: {env: test}}}`))
		w.changeOutside("shop", relabel("prod"))
		editor.refresh("shop")
		editor.succeeds(editor.delete("shop"))

		events, end := editor.feed(`operation = "`+op.GetName()+`"`, start)
		e := events[0]
		equal(w, "the event", fmt.Sprintln(len(events), e.GetType(), e.GetCluster(), e.GetTeam(), e.GetActor(), e.GetFields()),
			fmt.Sprintln(2, "OPERATION_ACCEPTED", named("shop"), "shop token:editor [annotations[a] spec.labels[env]]"))
		for filter, want := range map[string]string{
			`type = OPERATION_SUCCEEDED`:                      "CREATE: verified; UPDATE: verified; DELETE: verified",
			`fields = "spec.labels[env]" AND actor = slipway`: "spec.labels[env] is prod, not test",
			`fields:annotations`:                              e.GetMessage(),
			`id = "` + e.GetId() + `"`:                        e.GetMessage(),
			`createTime < "2020-01-01T00:00:00Z"`:             "",
		} {
			expect(w, filter, editor.messages(filter), want)
		}
		more, again := editor.feed("", end)
		equal(w, "an empty page and its cursor", fmt.Sprint(len(more), again), fmt.Sprint(0, end))

		w.contains("the one command", w.slipway(0, "", "events", "shop", "--since", "7d", "--token", "viewer-secret"), "token:editor", "spec.labels[env]", "DELETE: verified")
	}, built, configured(twoTeams))
}

func TestBadCursorsAreRefused(t *testing.T) {
	w := newWorld(t)
	_, empty := w.feed("", "")
	w.create("shop", `{}`)
	_, current := w.feed("", "")
	_, foreign := w.beside(emptyDatabase, withoutWorker).feed("", "")
	for _, cursor := range []string{"17", "?!", current[1:], strings.ToLower(current), foreign} {
		w.refused(w.tryEvents("", cursor)).with(codes.InvalidArgument, "INVALID_REQUEST", "after", "not a cursor")
	}
	w.refused(w.tryEvents("colour = red", "")).with(codes.InvalidArgument, "INVALID_REQUEST", `"colour"`)

	w.updateRows("events", "SET create_time = now() - interval '91 days'")
	db, err := store.Open(w.Context(), w.config.DatabaseURL, store.Options{})
	w.must(err)
	defer db.Close()
	w.must(db.Purge(w.Context()))
	w.refused(w.tryEvents("", empty)).with(codes.InvalidArgument, "INVALID_REQUEST", "after", "older than the retention of 90 days")
	w.must(w.pause("shop"))
	for _, cursor := range []string{current, ""} {
		events, _ := w.feed("", cursor)
		equal(w, "events for a reader who missed none", len(events), 1)
	}
}

func TestACursorOutlivesARestore(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `{}`)
	w.feed("", "")
	head := w.queryText("SELECT head::text FROM feed")
	for range 3 {
		w.must(w.pause("shop"))
	}
	_, cursor := w.feed("", "")
	w.updateRows("feed", "SET head = "+head+"; DELETE FROM events WHERE sequence > "+head)
	w.must(w.resume("shop"))
	events, _ := w.feed("", cursor)
	equal(w, "events since the restore", len(events), 1)
}

func TestTheClientFollowsEventsAcrossARestart(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `{}`)
	cmd := devtest.Command(thisVersion.Bin(w), "slipway", "events", "--follow", "--filter", "type != OPERATION_ACCEPTED", "-o", "json", "--server", w.server.GRPCAddr())
	stdout, err := cmd.StdoutPipe()
	w.must(err)
	w.must(cmd.Start())
	defer func() { _, _ = cmd.Process.Signal(os.Interrupt), cmd.Wait() }()
	lines := bufio.NewScanner(stdout)
	next := func() string { lines.Scan(); return lines.Text() }
	w.contains("the first line", next(), `"type":"OPERATION_SUCCEEDED"`)

	w.config.GRPCAddr = w.server.GRPCAddr()
	w.restart()
	w.must(w.pause("shop"))
	w.contains("the second line", next(), `"type":"PAUSED"`)
}

// A reader returns the ids of the events that are new since it was last called.
type reader func() ([]string, error)

func (w *world) feedReader() reader {
	var cursor string
	return func() (ids []string, err error) {
		page, err := w.tryEvents("", cursor)
		if err != nil {
			return nil, err
		}
		for _, e := range page.GetEvents() {
			ids = append(ids, e.GetId())
		}
		cursor = page.GetCursor()
		return ids, nil
	}
}

// plainReader follows the numbers that events get as they are inserted.
func plainReader(ctx context.Context, db *pgxpool.Pool) reader {
	var last int64
	return func() (ids []string, err error) {
		err = db.QueryRow(ctx, "SELECT array_agg(id::text), coalesce(max(position), $1) FROM events WHERE position > $1", last).Scan(&ids, &last)
		return ids, err
	}
}

func TestAReaderSeesEveryEventExactlyOnce(t *testing.T) {
	w := newWorld(t, built, func(w *world) { // a server of its own, as the test crashes it
		postgres, err := localpg.Start(w.Context())
		w.must(err)
		w.Cleanup(func() { w.must(postgres.Close()) })
		w.config.DatabaseURL, w.config.NoMigrate = postgres.URL(), false
	})
	ctx, uid := w.Context(), w.create("shop", `{}`).GetUid()
	db, err := pgxpool.New(ctx, w.config.DatabaseURL+"&pool_max_conns=10")
	w.must(err)
	defer db.Close()
	const insert = "INSERT INTO events (cluster_uid, type, message, actor) VALUES ($1, 'PAUSED', $2, 'test')"

	var (
		work    sync.WaitGroup
		written atomic.Int64
		done    atomic.Bool
	)
	defer func() { done.Store(true); work.Wait() }()
	for i := range uint64(4) {
		work.Go(func() {
			for dice := rand.New(rand.NewPCG(i, 1)); !done.Load(); {
				var err error
				if fate := dice.IntN(4); i == 0 {
					err = w.pause("shop")
				} else {
					err = pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
						if _, err := tx.Exec(ctx, insert+" RETURNING pg_sleep($3)", uid, fmt.Sprint("fate ", fate), 0.02*dice.Float64()); err != nil || fate > 0 {
							return err
						}
						return context.Canceled // rolls back
					})
				}
				if err == nil {
					written.Add(1)
				}
			}
		})
	}

	readers, seen := []reader{w.feedReader(), w.feedReader(), plainReader(ctx, db)}, []map[string]int{{}, {}, {}}
	// The readers run at once, so that they also race to publish.
	read := func() (caughtUp bool) {
		var (
			all    sync.WaitGroup
			behind atomic.Bool
		)
		for i, next := range readers {
			all.Go(func() {
				ids, err := next()
				for _, id := range ids {
					seen[i][id]++
				}
				behind.CompareAndSwap(false, err != nil || len(ids) > 0)
			})
		}
		all.Wait()
		return !behind.Load()
	}
	readWhile := func(more int64) {
		goal := written.Load() + more
		w.until("more events are written", func() bool { read(); return written.Load() >= goal })
		read()
	}

	slow, err := db.Begin(ctx)
	w.must(err)
	_, err = slow.Exec(ctx, insert, uid, "slow")
	w.must(err)
	readWhile(100)
	equal(w, "an open transaction holds up no reader", len(seen[0]) > 2, true)
	w.must(slow.Commit(ctx))

	// PostgreSQL takes the death of one process for a crash: it ends them all, and recovers from its log.
	victim, witness := w.connect(), w.connect()
	w.must(syscall.Kill(int(victim.PgConn().PID()), syscall.SIGKILL))
	w.until("PostgreSQL has crashed", func() bool { return witness.Ping(ctx) != nil })
	readWhile(100)
	done.Store(true)
	work.Wait()
	w.until("the readers have caught up", read)

	var committed []string
	w.must(db.QueryRow(ctx, "SELECT array_agg(id::text) FROM events").Scan(&committed))
	wrong := func(seen map[string]int) (n int) {
		for _, id := range committed {
			if seen[id] != 1 {
				n++
			}
		}
		return n + max(len(seen)-len(committed), 0)
	}
	t.Logf("of %d events, a plain cursor misses %d", len(committed), wrong(seen[2]))
	equal(w, "events that a reader of the feed did not see once", wrong(seen[0])+wrong(seen[1]), 0)
	equal(w, "a plain cursor fails this test", wrong(seen[2]) > 0, true)
}
