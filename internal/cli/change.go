package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
	"github.com/slipway/slipway/internal/document"
)

// parallelism is how many requests are in flight at once. Operations, once
// accepted, all run together.
const parallelism = 16

// A change is what a command does to one cluster, from its plan to its outcome.
type change struct {
	name   string
	verb   string           // create, update, reconcile…
	source *document.Source // nil unless a file asked for it
	update *client.Change   // nil unless it is made by UpdateCluster
	plan   *slipwayv1.Plan
	// send makes the request, pinned to plan. It is nil if there is nothing to send.
	send func(context.Context) (*longrunningpb.Operation, error)

	operation *longrunningpb.Operation
	err       error // why the change could not be planned, sent or followed
}

// noChange returns the change for a cluster whose plan is empty.
func (a *app) noChange(ctx context.Context, current *slipwayv1.Cluster, plan *slipwayv1.Plan) *change {
	ch := &change{name: current.GetName(), verb: "none", plan: plan}
	// An earlier run may have asked for the same and detached. It is not done until that is.
	if open := current.GetStatus().GetOperation(); open != "" {
		ch.operation, ch.err = a.getOperation(ctx, open)
	}
	return ch
}

// carryOut shows the plans, asks, sends the requests and follows them. Unless
// every plan is possible and agreed to, it sends none.
func (a *app) carryOut(ctx context.Context, changes []*change, c consent) error {
	if err := a.showPlans(ctx, changes, c); err != nil {
		return errors.Join(err, a.printChanges(changes))
	}
	if err := a.agree(ctx, changes, c); err != nil {
		return errors.Join(err, a.printChanges(changes))
	}
	return a.sendAll(ctx, changes, c)
}

func (a *app) sendAll(ctx context.Context, changes []*change, c consent) error {
	done := a.showCount("Sent", len(changes))
	inParallel(changes, func(_ int, ch *change) {
		defer done()
		if ch.send == nil || ch.err != nil || ctx.Err() != nil {
			return
		}
		if ch.operation = a.alreadyHeld(ctx, ch, c); ch.operation != nil {
			return
		}
		// Ctrl-C waits for the answer, which names the operation to reattach to.
		if ch.operation, ch.err = ch.send(context.WithoutCancel(ctx)); ch.err != nil {
			a.report(shortName(ch.name), ch.source, ch.err)
		}
	})
	if !c.noWait {
		a.follow(ctx, slices.DeleteFunc(slices.Clone(changes), func(ch *change) bool { return client.IsHeld(ch.operation) && !c.wait }))
	}
	return errors.Join(a.conclude(ctx, changes), a.printChanges(changes))
}

// showCount has a terminal show how many of total have been dealt with, until all have. Each calls done.
func (a *app) showCount(label string, total int) (done func()) {
	var (
		mu    sync.Mutex
		count int
	)
	return func() {
		mu.Lock()
		defer mu.Unlock()
		if count++; count < total {
			a.talk.Status([]screen.Text{screen.Faint(fmt.Sprintf("%s %d of %d", label, count, total))})
		} else {
			a.talk.Status()
		}
	}
}

func inParallel[T any](items []T, do func(int, T)) {
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i, item := range items {
		group.Go(func() error { do(i, item); return nil })
	}
	_ = group.Wait() // always nil
}

// printChanges writes the outcome for programs: {"changes": [{name, verb, plan, operation, error}]}.
func (a *app) printChanges(changes []*change) error {
	if a.output == formatTable || a.output == formatMarkdown {
		return nil
	}
	type outcome struct {
		Name      string          `json:"name,omitempty"`
		Verb      string          `json:"verb,omitempty"`
		Plan      json.RawMessage `json:"plan,omitempty"`
		Operation json.RawMessage `json:"operation,omitempty"`
		Error     json.RawMessage `json:"error,omitempty"`
	}
	var failure error
	encode := func(m proto.Message) json.RawMessage {
		if !m.ProtoReflect().IsValid() {
			return nil
		}
		value, err := protojson.Marshal(m)
		failure = errors.Join(failure, err)
		return value
	}
	outcomes := make([]outcome, len(changes))
	for i, ch := range changes {
		outcomes[i] = outcome{ch.name, ch.verb, encode(ch.plan), encode(ch.operation), encode(status.Convert(ch.err).Proto())}
	}
	value, err := json.Marshal(map[string][]outcome{"changes": outcomes})
	if err := errors.Join(failure, err); err != nil {
		return err
	}
	return a.printData(value)
}
