package explore

import (
	"flag"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/slipway/slipway/tools/devtest"
)

var broken = flag.Bool("broken", false, "put known faults into the core, one at a time, to see the search find each")

// A plantedFault is a mistake to put into the core, and what the checker says of it.
type plantedFault struct {
	edits []devtest.Edit
	finds string
}

var faults = map[string]plantedFault{
	"a refused read ends a replacement, which forgets the old cluster": {[]devtest.Edit{
		{File: "internal/cluster/observe.go", Old: "!a.keepsRefusing(err), a.now.Before(a.r.UnansweredUntil), a.r.CannotStop(op) && !op.DropsRecord():", New: "!err.Lasting():"},
		{File: "internal/cluster/finish.go", Old: "a.move(Established)", New: "a.move(Established); r.Predecessor = nil"},
	}, "none is left|without the label"},
	"one 404 is taken for absence": {[]devtest.Edit{
		{File: "internal/cluster/observe.go", Old: "ConfirmAbsence: r.Phase != New", New: "ConfirmAbsence: false"},
		{File: "internal/cluster/observe.go", Old: "r.Phase != New && !said.Unlisted", New: "false"},
	}, "is still there|shown as MISSING"},
	"a reconcile of a missing cluster forgets that it ran": {[]devtest.Edit{
		{File: "internal/cluster/converge.go", Old: "a.move(Creating)", New: `a.move(Creating); r.RanID, r.CreationFailed, op.Created = "", true, true`},
		{File: "internal/cluster/call.go", Old: `r.GKEID, r.CreationFailed = "", false`, New: `r.GKEID = ""`},
	}, "without (consent|approval)|protected cluster"},
	"quota counts only the spec and what was applied": {[]devtest.Edit{
		{File: "internal/cluster/quota.go", Old: "append(specs, running)...", New: "specs[:2]..."},
	}, "with a quota of"},
	"any write lets an operation go on in a freeze": {[]devtest.Edit{
		{File: "internal/cluster/converge.go", Old: "o.Progress == Disrupted", New: "o.Started()"},
	}, "in a freeze"},
	"a change of labels is dropped": {[]devtest.Edit{
		{File: "internal/admission/edit.go", Old: "field.Replace(old, e.patch, e.paths)", New: `field.Replace(old, e.patch, e.paths.Without(field.Set{"spec.labels.env", "spec.labels[env]"}))`},
	}, "succeeded, and env"},
	"a paused operation keeps looking": {[]devtest.Edit{
		{File: "internal/cluster/wait.go", Old: "a.r.Resource.GetPause().GetEndTime().AsTime()", New: "a.now.Add(20 * time.Second)"},
	}, "in a pause"},
	"a successor starts at its minimum": {[]devtest.Edit{
		{File: "internal/plan/successor.go", Old: "min(spread(sum(sizes), zones), most)", New: "min(0, most)"},
	}, "its successor . has"},
	"a ttl never runs out": {[]devtest.Edit{
		{File: "internal/cluster/ownwork.go", Old: "case v.expire():", New: ""},
	}, "outlives its ttl"},
	"drift is never corrected": {[]devtest.Edit{
		{File: "internal/cluster/ownwork.go", Old: "v.correct()", New: ""},
	}, "drift stays"},
	"a failure aborts nothing behind it": {[]devtest.Edit{
		{File: "internal/cluster/finish.go", Old: "err != nil && op.Metadata.GetActor() != SystemActor", New: "false"},
	}, "queued behind"},
	"the worker does not look at the approval rules": {[]devtest.Edit{
		{File: "internal/cluster/approval.go", Old: "!given || request.Exceeds(*op.Request)", New: "!given && false"},
	}, "has the impact .*, without approval"},
	"leaving a rule's reach is not held": {[]devtest.Edit{
		{File: "internal/admission/approval.go", Old: "&& rule.losesReach(", New: "&& false && rule.losesReach("},
	}, "out of the rule's reach"},
	"a requester can approve": {[]devtest.Edit{
		{File: "internal/admission/release.go", Old: "case caller.Name == requester:", New: "case false:"},
	}, "released without its approval"},
	"a cluster is ready without its pools": {[]devtest.Edit{
		{File: "internal/cluster/conditions.go", Old: `reason != "" {`, New: `false {`},
	}, "shown as ready"},
}

var rolloutFaults = map[string]plantedFault{
	"a stopped rollout lets a queued operation begin": {[]devtest.Edit{
		{File: "internal/rollout/follow.go", Old: "(accepted || begins) && !p.Active()", New: "(accepted || begins) && false"},
	}, "begins to write though"},
	"a wave has one slot too many": {[]devtest.Edit{
		{File: "internal/rollout/rollout.go", Old: "-r.Counts()[Running])", New: "-r.Counts()[Running])+1"},
	}, "more than maxParallel"},
	"nothing is withdrawn": {[]devtest.Edit{
		{File: "internal/rollout/next.go", Old: "(t.Stage == Held || t.Stage == Queued) && !r.Active()", New: "false"},
	}, "has not withdrawn|does not end|still working"},
	"a withdrawal leaves the change in the spec, unknown to a revert": {[]devtest.Edit{
		{File: "internal/admission/rollout.go", Old: "d.putBack(op, earlier, made)", New: ""},
		{File: "internal/rollout/follow.go", Old: "&& isBack(t.Undo, r)", New: ""},
	}, "a revert would not know"},
	"a soaking cluster is free for another rollout": {[]devtest.Edit{
		{File: "internal/rollout/propose.go", Old: "case other != nil:", New: "case other != nil && other.Target.State == Running:"},
		{File: "internal/rollout/follow.go", Old: "== 0 || parts.busy() != nil", New: "== 0 || parts.busy() != nil && parts.busy().Target.State == Running"},
	}, "another rollout has the cluster"},
	"a soak ends without a read": {[]devtest.Edit{
		{File: "internal/rollout/soak.go", Old: "!r.Status.GetObserveTime().AsTime().Before(t.SoakEnd)", New: "!now.Before(t.SoakEnd)"},
	}, "broke in its soak"},
	"a soaking target does not hold up the next wave": {[]devtest.Edit{
		{File: "internal/rollout/rollout.go", Old: "w.Counts.open() > 0", New: "w.Counts.open() > w.Counts[Soaking]"},
	}, "starts early|a target left"},
	"one failure too many is allowed": {[]devtest.Edit{
		{File: "internal/rollout/target.go", Old: "failed > allowed &&", New: "failed > allowed+1 &&"},
	}, "should be halted"},
	"a target is not woken when the other rollout is done": {[]devtest.Edit{
		{File: "internal/rollout/follow.go", Old: "wasBusy && parts.busy() == nil", New: "wasBusy && false"},
	}, "does not end"},
}

var verdict = regexp.MustCompile(`\[rapid\] failed after (\d+) tests: (.*)`)

func TestTheSearchFindsFaults(t *testing.T) { findFaults(t, "TestNoHistoryBreaks", faults) }

func TestTheSearchOfFleetsFindsFaults(t *testing.T) {
	findFaults(t, "TestNoHistoryOfAFleet", rolloutFaults)
}

func findFaults(t *testing.T, test string, faults map[string]plantedFault) {
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		t.Run(name, func(t *testing.T) {
			overlay := devtest.Overlay(t, faults[name].edits...) // fails, in any run, if the core has changed under an edit
			if !*broken {
				t.Skip("`make explore EXPLORE=-broken` runs the search")
			}
			// Only one shard, so that the count is of all the histories that were tried.
			search := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-count=1", "-timeout=30m",
				"-run", test+"/shard/0", ".", "-args", "-histories", strconv.Itoa(shards**histories), "-fleets", strconv.Itoa(shards**fleets))
			output, _ := search.CombinedOutput() // it is meant to fail
			found := verdict.FindSubmatch(output)
			if found == nil || !regexp.MustCompile(faults[name].finds).Match(found[2]) {
				t.Fatalf("the search did not find it:\n%s", output)
			}
			t.Logf("found after %s histories that passed:\n%s", found[1], output)
		})
	}
}
