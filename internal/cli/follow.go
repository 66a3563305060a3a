package cli

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
)

// follow prints the progress of the changes' operations until they end or ctx does.
func (a *app) follow(ctx context.Context, changes []*change) {
	var (
		followers []*follower
		ids       counter
	)
	for _, ch := range changes {
		ids.add(path.Base(ch.name))
	}
	for _, ch := range changes {
		title := path.Base(ch.name)
		if ids.counts[title] > 1 {
			title = shortName(ch.name)
		}
		if ch.operation != nil {
			followers = append(followers, &follower{app: a, change: ch, title: title, said: map[string]bool{}})
		}
	}
	if len(followers) == 0 {
		return
	}
	var group sync.WaitGroup
	for _, f := range followers {
		group.Go(func() { f.run(ctx) })
	}
	done := make(chan struct{})
	go func() { group.Wait(); close(done) }()

	defer a.talk.Status()
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	for start, frame := time.Now(), 0; ; frame++ {
		select {
		case <-done:
			return
		case <-ticker.C:
			percent := 0
			for _, f := range followers {
				percent += int(f.percent.Load())
			}
			a.talk.Status([]screen.Text{screen.Faint(fmt.Sprintf("%c %d%%  %s  Ctrl-C detaches; the work goes on",
				spinner[frame%len(spinner)], percent/len(followers), time.Since(start).Round(time.Second)))})
		}
	}
}

// follower narrates one operation.
type follower struct {
	*app
	*change
	title   string // begins each line
	said    map[string]bool
	waiting string
	percent atomic.Int32
}

func (f *follower) run(ctx context.Context) {
	defer f.percent.Store(100)
	for _, w := range f.plan.GetWarnings() {
		f.said[warningText(w)] = true
	}
	if client.IsHeld(f.operation) {
		f.sayWhoApproves()
	}
	for operation, err := range f.api.Watch(ctx, f.operation) {
		if err == nil {
			f.operation = operation
			f.narrate()
		} else if ctx.Err() == nil {
			f.err = err
			f.report(shortName(f.name), nil, err)
		}
	}
}

// narrate prints what is new about the operation.
func (f *follower) narrate() {
	meta := client.MetadataOf(f.operation)
	f.percent.Store(meta.GetProgressPercent())
	for i, step := range meta.GetSteps() {
		if step.GetState() != slipwayv1.Step_PENDING {
			f.once(fmt.Sprint(i, step.GetState(), step.GetDescription()), stepText(step.GetState()), step.GetDescription()+evictionMark(step).String())
		}
	}
	if waiting := meta.GetWaitingFor(); waiting != f.waiting {
		if f.waiting = waiting; waiting != "" {
			f.say(screen.Faint("waiting"), waiting)
		}
	}
	for _, w := range meta.GetWarnings() {
		f.once(warningText(w), screen.Yellow("warning"), warningText(w))
	}
	if !f.operation.GetDone() {
		return
	}
	for _, effect := range meta.GetPendingEffects() {
		f.say(screen.Yellow("to come"), effect)
	}
	if _, err := client.ResultOf(f.operation); err != nil {
		f.report(shortName(f.name), f.source, err)
	} else {
		f.say(screen.Green("success"), fmt.Sprintf("%s in %s", cmp.Or(pastTense[meta.GetVerb()], "finished"), elapsed(meta)))
	}
}

var pastTense = map[slipwayv1.OperationMetadata_Verb]string{
	slipwayv1.OperationMetadata_CREATE:    "created and verified",
	slipwayv1.OperationMetadata_UPDATE:    "updated and verified",
	slipwayv1.OperationMetadata_RECONCILE: "reconciled and verified",
	slipwayv1.OperationMetadata_ADOPT:     "adopted",
	slipwayv1.OperationMetadata_DELETE:    "deleted",
	slipwayv1.OperationMetadata_ABANDON:   "abandoned",
}

func (f *follower) sayWhoApproves() {
	if client.MetadataOf(f.operation).GetHold().GetWaitingFor() == slipwayv1.Hold_APPROVAL {
		f.say(screen.Yellow("held"), "to approve it: slipway operations approve "+f.operation.GetName())
	}
}

func (f *follower) once(key string, label screen.Text, text string) {
	if !f.said[key] {
		f.said[key] = true
		f.say(label, text)
	}
}

// labelWidth has room for every label, with a gap after it.
const labelWidth = 8

func (f *follower) say(label screen.Text, text string) {
	f.talk.Line("%s  %s %s", screen.Bold(f.title), label.Pad(labelWidth), text)
}

// conclude says how to reattach to what is held or still running, and picks the exit code.
func (a *app) conclude(ctx context.Context, changes []*change) error {
	var (
		code     exitCode
		running  []string
		held     bool
		tally    counter
		accepted bool
	)
	for _, ch := range changes {
		accepted = accepted || ch.operation != nil
		switch {
		case client.IsHeld(ch.operation):
			held = true
			a.explainHold(ch.operation)
			tally.add("held")
		case ch.operation != nil && !ch.operation.GetDone():
			running = append(running, ch.operation.GetName())
			tally.add("running")
		case ch.operation.GetError() != nil:
			code = exitFailed
			tally.add("failed")
		case ch.operation != nil:
			tally.add("succeeded")
		case ch.send != nil:
			tally.add("not accepted")
		}
		if ch.err != nil {
			code = worse(code, exitCodeOf(ch.err))
		}
	}
	if len(changes) > 1 && accepted {
		a.talk.Line("\n%s %s.", screen.Bold("Result:"), tally)
	}
	if len(running) > 0 {
		a.talk.Line("\nThe work goes on. To follow it:\n  slipway operations wait %s", strings.Join(running, " "))
	}
	switch {
	case ctx.Err() != nil:
		return exitInterrupted
	case code == 0 && held:
		return exitHeld
	case code == 0:
		return nil
	case accepted: // so it is not true that nothing changed
		return exitFailed
	default:
		return code
	}
}

// elapsed leaves out the time for which a released operation was held.
func elapsed(meta *slipwayv1.OperationMetadata) time.Duration {
	end := time.Now()
	if meta.GetEndTime() != nil {
		end = meta.GetEndTime().AsTime()
	}
	return max(0, end.Sub(cmp.Or(meta.GetHold().GetReleaseTime(), meta.GetCreateTime()).AsTime()).Round(time.Second))
}

func stepText(state slipwayv1.Step_State) screen.Text {
	word := strings.ToLower(state.String())
	switch state {
	case slipwayv1.Step_DONE:
		return screen.Green(word)
	case slipwayv1.Step_FAILED:
		return screen.Red(word)
	case slipwayv1.Step_RUNNING:
		return screen.Yellow(word)
	default:
		return screen.Faint(word)
	}
}
