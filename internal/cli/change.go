package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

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
	plan   *slipwayv1.Plan
	// send makes the request, pinned to plan. It is nil if there is nothing to send.
	send func(context.Context) (*longrunningpb.Operation, error)

	operation *longrunningpb.Operation
	err       error // why the change could not be planned, sent or followed
}

// consent holds the flags that say how far a command may go.
type consent struct {
	yes, noWait                bool
	maxImpact                  impactFlag
	allowPreview, ignoreFreeze bool
}

func (c *consent) addFlags(flags *pflag.FlagSet) {
	flags.BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&c.noWait, "no-wait", false, "return once the request is accepted")
}

func (c *consent) addImpactFlags(flags *pflag.FlagSet) {
	c.addFlags(flags)
	flags.Var(&c.maxImpact, "max-impact", "the most disruption allowed: IN_PLACE (the default with --yes), RECREATE_NODES, DELETE_NODE_POOL or REPLACE_CLUSTER")
	flags.BoolVar(&c.ignoreFreeze, "ignore-freeze", false, "allow disruption during a maintenance exclusion")
	c.addPreviewFlag(flags)
}

func (c *consent) addPreviewFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&c.allowPreview, "allow-preview", false, "allow GKE features in Preview, such as migrating to Dataplane V2 in place")
}

// impactFlag is the value of --max-impact.
type impactFlag struct{ slipwayv1.Plan_Impact }

func (*impactFlag) Type() string { return "impact" }

func (f *impactFlag) String() string {
	if f.Plan_Impact == 0 {
		return ""
	}
	return f.Plan_Impact.String()
}

func (f *impactFlag) Set(text string) error {
	var plan slipwayv1.Plan
	err := document.SetText(plan.ProtoReflect(), plan.ProtoReflect().Descriptor().Fields().ByName("impact"), text)
	f.Plan_Impact = plan.GetImpact()
	return err
}

// carryOut shows the plans, asks, sends the requests and follows them. Unless
// every plan is possible and agreed to, it sends none.
func (a *app) carryOut(ctx context.Context, changes []*change, c consent) error {
	if err := a.showPlans(ctx, changes); err != nil {
		return errors.Join(err, a.printChanges(changes))
	}
	if err := a.agree(ctx, changes, c); err != nil {
		return errors.Join(err, a.printChanges(changes))
	}
	return a.sendAll(ctx, changes, c)
}

func (a *app) sendAll(ctx context.Context, changes []*change, c consent) error {
	inParallel(changes, func(_ int, ch *change) {
		if ch.send == nil || ctx.Err() != nil {
			return
		}
		// Ctrl-C waits for the answer, which names the operation to reattach to.
		if ch.operation, ch.err = ch.send(context.WithoutCancel(ctx)); ch.err != nil {
			a.report(shortName(ch.name), ch.source, ch.err)
		}
	})
	if !c.noWait {
		a.follow(ctx, changes)
	}
	return errors.Join(a.conclude(ctx, changes), a.printChanges(changes))
}

func inParallel[T any](items []T, do func(int, T)) {
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i, item := range items {
		group.Go(func() error { do(i, item); return nil })
	}
	_ = group.Wait() // always nil
}

// agree gets consent for the worst of the plans. A plain "yes" covers only
// changes in place: disruption is agreed to by name.
func (a *app) agree(ctx context.Context, changes []*change, c consent) error {
	var worst *change
	for _, ch := range changes {
		if ch.send != nil && (worst == nil || ch.plan.GetImpact() > worst.plan.GetImpact()) {
			worst = ch
		}
	}
	if worst == nil {
		return nil
	}
	impact := worst.plan.GetImpact()
	switch {
	case impact <= max(c.maxImpact.Plan_Impact, slipwayv1.Plan_IN_PLACE):
		return a.ask(ctx, c, "Go ahead?", "yes")
	case c.yes || c.maxImpact.Plan_Impact != 0:
		return refusef("IMPACT_EXCEEDED: the plan for %s %s, so nothing was changed. To allow that, pass --max-impact %s",
			shortName(worst.name), disruptions[impact], impact)
	default:
		return a.ask(ctx, c, fmt.Sprintf("The plan for %s %s.", shortName(worst.name), disruptions[impact]), impact.String())
	}
}

// ask returns nil if --yes was given or the user types word.
func (a *app) ask(ctx context.Context, c consent, question, word string) error {
	if c.yes {
		return nil
	}
	if a.stdin == nil {
		return refusef("standard input held the file, so there is no way to ask; pass --yes")
	}
	a.errs.Prompt("\n%s Type %s to agree: ", question, screen.Bold(word))
	answers := make(chan string, 1)
	go func() {
		line, _ := a.stdin.ReadString('\n') // at the end of input the answer is what came before it
		answers <- line
	}()
	select {
	case <-ctx.Done():
		a.errs.Line("\nNothing was changed.")
		return exitInterrupted
	case answer := <-answers:
		a.errs.Line("")
		switch {
		case strings.EqualFold(strings.TrimSpace(answer), word):
			return nil
		case answer == "":
			return refusef("no answer, so nothing was changed; in a script, pass --yes")
		default:
			return refusef("the answer was not %q, so nothing was changed", word)
		}
	}
}

// printChanges writes the outcome for programs: {"changes": [{name, verb, plan, operation, error}]}.
func (a *app) printChanges(changes []*change) error {
	if a.output == formatTable {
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
