package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
)

const (
	failedTargets = "state = FAILED"
	// failuresShown keeps the commands that follow them on the screen.
	failuresShown = 5
)

// A rolloutHold is something that a rollout waits for, and that only a person or a pipeline can end.
type rolloutHold struct{ what, purpose, command string }

// holdOf returns the gate or the approval that a rollout waits for, or nil.
func (a *app) holdOf(ctx context.Context, r *slipwayv1.Rollout) (*rolloutHold, error) {
	if r.GetState() != slipwayv1.Rollout_WAITING {
		return nil, nil
	}
	id := rolloutID(r.GetName())
	for _, wave := range r.GetWaves() {
		if wave.GetGateState() == slipwayv1.Wave_REACHED {
			return &rolloutHold{"wave " + wave.GetName() + " waits at its gate", "To go on", "slipway rollout advance " + id}, nil
		}
	}
	held, err := a.findOperations(ctx, fmt.Sprintf("held AND rollout = %q", r.GetName()), 0)
	for _, operation := range held {
		meta := client.MetadataOf(operation)
		if meta.GetHold().GetWaitingFor() != slipwayv1.Hold_APPROVAL {
			continue
		}
		command := "slipway rollout approve " + id
		if len(neededApprovals(r)) == 0 { // its plan is not the one that was previewed
			command = "slipway operations approve " + operation.GetName()
		}
		return &rolloutHold{shortName(meta.GetTarget()) + " waits for " + meta.GetWaitingFor(), "To approve it", command}, nil
	}
	return nil, err
}

// explainRollout says why a rollout has stopped, if it has, and which commands go on or go back.
func (a *app) explainRollout(ctx context.Context, r *slipwayv1.Rollout) {
	id, counts := rolloutID(r.GetName()), r.GetCounts()
	advise := func(purpose, command string) { a.advise(purpose, "slipway rollout "+command) }
	hold, _ := a.holdOf(ctx, r) // without it there is just less to say
	switch state := r.GetState(); {
	case state == slipwayv1.Rollout_SUCCEEDED:
		took := r.GetEndTime().AsTime().Sub(r.GetCreateTime().AsTime()).Round(time.Second)
		a.talk.Line("\n%s %s, in %s.", screen.Green("Succeeded:"), resultText(counts), durationText(took))
		if counts.GetFailed()+counts.GetSkipped() > 0 {
			advise("To see what is left out", "get "+id+" --filter 'state = FAILED OR state = SKIPPED'")
		}
		return
	case state == slipwayv1.Rollout_HALTED:
		a.explainHalt(ctx, r)
		advise("To try again", "resume "+id)
		advise("To leave out what failed", "resume "+id+" --skip-failed")
		advise("To stop here", "cancel "+id)
	case state == slipwayv1.Rollout_PAUSED:
		a.talk.Line("\n%s %s", screen.Yellow("Paused:"), r.GetMessage())
		advise("To go on", "resume "+id)
	case state == slipwayv1.Rollout_CANCELLED:
		a.talk.Line("\n%s %s", screen.Yellow("Cancelled:"), r.GetMessage())
	case hold != nil:
		a.talk.Line("\n%s %s.", screen.Yellow("Held:"), hold.what)
		a.advise(hold.purpose, hold.command)
	default:
		return
	}
	if r.GetReverts() == "" && counts.GetPending()+counts.GetUnchanged() < counts.GetTotal() {
		advise("To go back", "revert "+id)
	}
	if running := int(counts.GetRunning()); running > 0 && !isActive(r) {
		a.talk.Line("\nStill running: %s. A change that has reached GKE goes on to its end, and any other is withdrawn.", clustersText(running))
	}
}

func (a *app) advise(purpose, command string) { a.talk.Line("  %-26s%s", purpose+":", command) }

// explainHalt gives each failed cluster with its cause, which has GKE's own words.
func (a *app) explainHalt(ctx context.Context, r *slipwayv1.Rollout) {
	failed, err := a.listTargets(ctx, r.GetName(), failedTargets, failuresShown)
	if err != nil || len(failed) == 0 { // as when they are another team's
		a.talk.Line("\n%s %s\n", screen.Red("Halted:"), r.GetMessage())
		return
	}
	count := max(int(r.GetCounts().GetFailed()), len(failed))
	a.talk.Line("\n%s %s failed, so nothing more is started.", screen.Red("Halted:"), clustersText(count))
	for _, t := range failed {
		a.talk.Line("\n%s in wave %s  %s", screen.Bold(shortName(t.GetCluster())), t.GetWave(), screen.Faint(t.GetOperation()))
		showIndented(a.talk, t.GetMessage())
	}
	if more := count - len(failed); more > 0 {
		a.talk.Line("\nAnd %d more: slipway rollout get %s --filter '%s'", more, rolloutID(r.GetName()), failedTargets)
	}
	a.talk.Line("")
}

func (a *app) sayHowToWatch(r *slipwayv1.Rollout) {
	a.talk.Line("\nThe rollout goes on. To follow it:\n  slipway rollout watch %s", rolloutID(r.GetName()))
}

// resultText reads "18 changed and verified, 2 unchanged".
func resultText(c *slipwayv1.TargetCounts) string {
	var tally counter
	tally.addMany("changed and verified", int(c.GetSucceeded()))
	tally.addMany("unchanged", int(c.GetUnchanged()))
	tally.addMany("skipped", int(c.GetSkipped()))
	tally.addMany("failed", int(c.GetFailed()))
	return cmp.Or(tally.String(), "no clusters")
}
