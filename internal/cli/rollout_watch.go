package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
)

const (
	// How often a rollout is asked about while it runs, and while it waits, which can take days.
	runningInterval = 500 * time.Millisecond
	waitingInterval = 2 * time.Second
	// holdInterval is how often the held operations of a rollout that has not changed are listed. There can be a thousand.
	holdInterval = 30 * time.Second
)

func (a *app) watchRolloutCommand() *cobra.Command {
	var untilHeld bool
	cmd := a.onRollout(&cobra.Command{
		Use:   "watch ROLLOUT",
		Short: "Follow a rollout until it succeeds, halts, or is paused or cancelled",
		Long: `Follow a rollout until it succeeds, halts, or is paused or cancelled.

A terminal gets a progress bar for each wave, and anything else a line for each
change. Ctrl-C detaches; the rollout goes on.

` + rolloutExitCodes,
		Example: "  slipway rollout watch upgrade\n  slipway rollout watch upgrade --until-held",
	}, func(ctx context.Context, name string) error {
		r, err := a.getRollout(ctx, name, slipwayv1.GetRolloutRequest_BASIC)
		if err != nil {
			return err
		}
		return a.watchRollout(ctx, r, untilHeld)
	})
	cmd.Flags().BoolVar(&untilHeld, "until-held", false, "also end, with exit code 4, when it waits at a gate or for approval")
	return cmd
}

// watchRollout shows a rollout's progress until it stops or ctx ends, and then says where it stands.
func (a *app) watchRollout(ctx context.Context, r *slipwayv1.Rollout, untilHeld bool) error {
	w := &watcher{app: a, rollout: r, untilHeld: untilHeld, said: map[string]string{}}
	err := w.run(ctx)
	if a.talk.Live() {
		a.talk.Status()
		a.talk.Keep(waveBars(w.rollout)...)
	}
	var outcome error
	switch {
	case err == nil:
		a.explainRollout(ctx, w.rollout)
		outcome = exitCodeAt[w.rollout.GetState()]
	case ctx.Err() != nil:
		a.sayHowToWatch(w.rollout)
		outcome = exitInterrupted
	default: // whatever the error, it is not true that the rollout was refused with nothing changed
		a.report(rolloutID(r.GetName()), nil, err)
		a.sayHowToWatch(w.rollout)
		outcome = exitFailed
	}
	return cmp.Or(a.printRollout(w.rollout), outcome)
}

// exitCodeAt has the exit code for each state but SUCCEEDED in which watching can end.
var exitCodeAt = map[slipwayv1.Rollout_State]error{
	slipwayv1.Rollout_WAITING:   exitHeld,
	slipwayv1.Rollout_HALTED:    exitHalted,
	slipwayv1.Rollout_PAUSED:    exitPaused,
	slipwayv1.Rollout_CANCELLED: exitCancelled,
}

func isActive(r *slipwayv1.Rollout) bool {
	return r.GetState() == slipwayv1.Rollout_RUNNING || r.GetState() == slipwayv1.Rollout_WAITING
}

// A watcher narrates one rollout.
type watcher struct {
	*app
	untilHeld bool

	rollout  *slipwayv1.Rollout
	hold     *rolloutHold
	holdTime time.Time         // when hold was last looked for
	said     map[string]string // the last line about each subject
	failed   int32             // how many targets had failed when they were last listed
}

// run returns once the rollout has stopped, or else why it could not be followed.
func (w *watcher) run(ctx context.Context) error {
	for {
		if err := w.api.RetryRead(ctx, func() error { return w.look(ctx) }); err != nil {
			return err
		}
		w.narrate(ctx)
		if !isActive(w.rollout) || w.untilHeld && w.hold != nil {
			return nil
		}
		interval := runningInterval
		if w.rollout.GetState() == slipwayv1.Rollout_WAITING {
			interval = waitingInterval
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(interval):
		}
	}
}

func (w *watcher) look(ctx context.Context) error {
	r, err := w.getRollout(ctx, w.rollout.GetName(), slipwayv1.GetRolloutRequest_BASIC)
	if err != nil {
		return err
	}
	same := proto.Equal(r, w.rollout)
	if w.rollout = r; same && time.Since(w.holdTime) < holdInterval {
		return nil
	}
	w.holdTime = time.Time{}
	if w.hold, err = w.holdOf(ctx, r); err == nil {
		w.holdTime = time.Now()
	}
	return err
}

// narrate redraws the bars, or off a terminal prints what is new.
func (w *watcher) narrate(ctx context.Context) {
	r := w.rollout
	if w.talk.Live() {
		w.drawBars()
	} else {
		for _, wave := range r.GetWaves() {
			if c := wave.GetCounts(); c.GetPending() < c.GetTotal() || w.said["wave "+wave.GetName()] != "" {
				w.say("wave "+wave.GetName(), screen.Plain(wave.GetName()), progressText(c))
			}
		}
		w.say("waiting", screen.Plain("waiting"), r.GetWaitingFor())
	}
	if r.GetState() != slipwayv1.Rollout_HALTED { // a halt lists them itself
		w.sayFailures(ctx)
	}
	if w.hold != nil && !w.untilHeld {
		w.say("held", screen.Yellow("held"), w.hold.what+". "+w.hold.purpose+": "+w.hold.command)
	}
}

func (w *watcher) drawBars() {
	var below [][]screen.Text
	if waiting := w.rollout.GetWaitingFor(); waiting != "" {
		below = append(below, []screen.Text{screen.Plain("Waiting for " + waiting)})
	}
	below = append(below, []screen.Text{screen.Faint("Ctrl-C detaches; the rollout goes on")})
	_, height := w.talk.Size()
	w.talk.Status(append(barsAround(w.rollout, height-len(below)), below...)...)
}

// sayFailures names the targets that have failed without halting the rollout.
func (w *watcher) sayFailures(ctx context.Context) {
	count := w.rollout.GetCounts().GetFailed()
	if count == w.failed {
		return
	}
	targets, err := w.listTargets(ctx, w.rollout.GetName(), failedTargets, 0)
	if err != nil {
		return // they are asked for again at the next look
	}
	w.failed = count
	for _, t := range targets {
		w.say(t.GetCluster(), screen.Red("failed"), shortName(t.GetCluster())+": "+t.GetMessage())
	}
}

// say prints a line about a subject, unless it is empty or the same as the last.
func (w *watcher) say(subject string, label screen.Text, text string) {
	if text != w.said[subject] && text != "" {
		w.talk.Line("%s %s", label.Pad(max(waveNameWidth(w.rollout), labelWidth)), text)
	}
	w.said[subject] = text
}
