package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A point is the nth time that a worker comes to a place, such as "after GetCluster".
type point struct {
	place string
	nth   int
}

const beforeCommit = "before commit"

func (p point) String() string { return fmt.Sprintf("%s #%d", p.place, p.nth) }

// numbered returns the points of a worker that passes the places in this order.
func numbered(places []string) (points []point) {
	seen := map[string]int{}
	for _, place := range places {
		seen[place]++
		points = append(points, point{place, seen[place]})
	}
	return points
}

// A tripwire watches the places before and after each of a worker's Container
// calls and database writes. At one point the worker dies: nothing that it does has
// any effect from then on. Or, with thaw set, it stops there until that is closed.
// The zero value only watches.
type tripwire struct {
	at point
	// frozen gets nil once the worker has stopped, or why nobody could take over from it.
	frozen chan error
	thaw   chan struct{}

	mu      sync.Mutex
	places  []string // those passed, up to the point
	reached bool
	// lateCommits counts the transactions that the worker committed after its thaw.
	lateCommits int
}

func (w *tripwire) tripped() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.reached
}

func (w *tripwire) dead() bool { return w.thaw == nil && w.tripped() }

// arrive notes a place, and reports whether the worker is to freeze there.
func (w *tripwire) arrive(place string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reached {
		return false
	}
	w.places = append(w.places, place)
	w.reached = numbered(w.places)[len(w.places)-1] == w.at
	return w.reached && w.thaw != nil
}

func (w *tripwire) freeze(err error) {
	w.frozen <- err
	<-w.thaw
}

func (w *tripwire) pass(place string) {
	if w.arrive(place) {
		w.freeze(nil)
	}
}

func (w *tripwire) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if w.pass("before " + path.Base(method)); w.dead() {
		return status.Error(codes.Unavailable, "dead")
	}
	defer w.pass("after " + path.Base(method))
	// Deadlines bind only after a thaw. Otherwise a busy machine would
	// time a call out, and the worker would take another way, with other points.
	if !w.tripped() {
		ctx = context.WithoutCancel(ctx)
	}
	return invoke(ctx, method, request, reply, conn, options...)
}

// writeName names a statement that makes something last, and is "" for any other.
func writeName(sql string) string {
	for _, name := range []string{"commit", "BeginPass", "ReserveWriteSlot"} {
		if sql == name || strings.HasPrefix(sql, "-- name: "+name+" ") {
			return name
		}
	}
	return ""
}

type writeKey struct{}

func (w *tripwire) TraceQueryStart(ctx context.Context, conn *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	if name := writeName(query.SQL); name != "" {
		ctx = context.WithValue(ctx, writeKey{}, name)
		if place := "before " + name; place != beforeCommit {
			w.pass(place)
		} else if w.arrive(place) {
			w.freeze(shortenIdleTimeout(ctx, conn))
		}
	}
	if w.dead() && query.SQL != "rollback" {
		dead, cancel := context.WithCancel(ctx)
		cancel()
		return dead
	}
	return ctx
}

func (w *tripwire) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, end pgx.TraceQueryEndData) {
	name, ok := ctx.Value(writeKey{}).(string)
	if !ok {
		return
	}
	w.mu.Lock()
	if w.reached && name == "commit" && end.Err == nil {
		w.lateCommits++
	}
	w.mu.Unlock()
	w.pass("after " + name)
}

// shortenIdleTimeout spares the test the seconds for which PostgreSQL lets a frozen
// transaction keep the cluster's lock. It fails if the store has set no such limit.
func shortenIdleTimeout(ctx context.Context, conn *pgx.Conn) error {
	const shorten = `SELECT set_config('idle_in_transaction_session_timeout', '10ms', true)
		WHERE current_setting('idle_in_transaction_session_timeout') <> '0'`
	results, err := conn.PgConn().Exec(ctx, shorten).ReadAll()
	if err == nil && len(results[0].Rows) == 0 {
		return errors.New("its transaction would keep the cluster's lock for ever")
	}
	return err
}
