//go:build chaos

package chaos

import (
	"flag"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/tools/devtest"
)

var broken = flag.String("broken", "", "names of mistakes to build into the server, with commas between; the run then passes only if each is found")

// A mistake is an edit of the server, and what the checks must say of it.
type mistake struct {
	edit  devtest.Edit
	finds string
}

func in(file, old, replacement string) devtest.Edit {
	return devtest.Edit{File: "internal/" + file, Old: old, New: replacement}
}

var knownMistakes = map[string]mistake{
	"ignored-succeeds": {in("cluster/finish.go", "return notApplied(ignored)", "return nil"), "false success: label"},
	"upgrade-drops-work": {
		devtest.Edit{File: "migrations/00003_formats.sql", Old: "-- +goose Up", New: "-- +goose Up\nUPDATE operations SET end_time = now() WHERE end_time IS NULL;"},
		"lost: create|false success: create",
	},

	"no-approval":   {in("admission/hold.go", "len(missing) > 0 {", "len(missing) < 0 {"), "before its approval"},
	"no-rejection":  {in("admission/release.go", "return d.reject(op)", "return d.approve(op)"), `rejected .* was written all the same`},
	"self-approval": {in("admission/release.go", "case caller.Name == requester:", "case false:"), "own approval was not denied"},
	"too-soon":      {in("admission/hold.go", "case notBefore.After(d.now):", "case notBefore.After(d.now.Add(time.Minute)):"), "before its time"},
	"released-twice": {
		in("admission/release.go", "again.takeOver(op)", "again.takeOver(op); again.Events = append(again.Events, again.Events...)"),
		`(approved|later) .* OPERATION_ACCEPTED by \[\S+ \S+\]`,
	},
	"hold-blocks": {
		in("change/save.go", "r := d.Record\n\tif err :=", `r := d.Record
			if held, _ := tx.CountHolds(ctx, r.Name, ""); held.OfCluster > 0 && d.HoldStep == admission.NoHold { return rollout.ErrNotNow }
			if err :=`),
		"holds up a resize",
	},

	"old-pool-first": {
		in("plan/successor.go", "first.Follows = append(slices.Clip(first.Follows), at)",
			`if create := steps[string(at)+":create"]; create != nil { create.Behind, remove.Follows = remove, nil }`),
		"DELETE_NODE_POOL before its successor ran",
	},

	"late-halt":    {in("rollout/target.go", "failed > allowed &&", "failed > allowed+1 &&"), `began after \d had failed`},
	"early-halt":   {in("rollout/target.go", "failed > allowed &&", "failed >= allowed &&"), "which it allows"},
	"extra-slot":   {in("rollout/rollout.go", "-r.Counts()[Running])", "-r.Counts()[Running])+1"), "more than its wave allows"},
	"resume-skips": {in("rollout/control.go", " && request.GetSkipFailed();", ";"), "lost: rollout's target"},
	"early-wave": {
		in("rollout/rollout.go", "w.Counts.open() > 0", "w.Counts[Pending] > 0 || w.Counts.open() > 0 && r.Counts()[Pending] == 0"),
		"of an earlier wave",
	},

	"bad-signature":  {in("notify/webhook.go", "Sign(e.GetId(), now, body)", "Sign(e.GetId(), now, body[1:])"), "does not verify"},
	"no-retry":       {in("notify/notify.go", "t.place.Failures++", "t.place.Sequence++"), "never arrived"},
	"out-of-order":   {in("notify/notify.go", "range entries {", "range slices.Backward(entries) {"), "arrived after event"},
	"altered-event":  {in("notify/webhook.go", "data, err := protojson.Marshal(e)", `e.Actor = ""; data, err := protojson.Marshal(e)`), "which arrived as"},
	"wrong-approver": {in("admission/release.go", "OPERATION_APPROVED, d.actor.Name,", "OPERATION_APPROVED, op.Metadata.GetActor(),"), `OPERATION_APPROVED by \[token:trainee\]`},
	"stray-event":    {in("admission/hold.go", "event := op.Event(kind, actor, what)", `event := op.Event(kind, actor, what); event.OperationID = ""`), "no caller was told of"},
	"history-goes": {
		in("store/db/clusters.sql.go", "DELETE FROM clusters WHERE uid = $1", "WITH gone AS (DELETE FROM events WHERE cluster_uid = $1) DELETE FROM clusters WHERE uid = $1"),
		`create .* OPERATION_ACCEPTED by \[\]`,
	},
}

// TestMistakesApply fails if the server has changed under an edit.
func TestMistakesApply(t *testing.T) {
	for _, m := range knownMistakes {
		devtest.Overlay(t, m.edit)
	}
}

// chosenMistakes returns those that -broken names.
func chosenMistakes(t *testing.T) map[string]mistake {
	t.Helper()
	chosen := map[string]mistake{}
	for name := range strings.FieldsFuncSeq(*broken, func(r rune) bool { return r == ',' }) {
		m, known := knownMistakes[name]
		if !known {
			t.Fatalf("-broken has %q, and takes these: %v", name, slices.Sorted(maps.Keys(knownMistakes)))
		}
		chosen[name] = m
	}
	return chosen
}

// buildServer builds the working tree with the mistakes in it, and returns the program's folder.
func buildServer(t *testing.T, mistakes map[string]mistake) string {
	t.Helper()
	var edits []devtest.Edit
	for _, m := range mistakes {
		edits = append(edits, m.edit)
	}
	bin := t.TempDir()
	build := exec.Command("go", "build", "-ldflags=-s -w", "-overlay", devtest.Overlay(t, edits...), "-o", bin, "../../cmd/server")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build: %v: %s", err, out)
	}
	return bin
}

// conclude fails the test for each violation; or, of a server with mistakes, for each that no violation shows.
func conclude(t *testing.T, violations []string, mistakes map[string]mistake) {
	t.Helper()
	if len(mistakes) == 0 {
		for _, violation := range violations {
			t.Error(violation)
		}
	}
	for name, m := range mistakes {
		if i := slices.IndexFunc(violations, regexp.MustCompile(m.finds).MatchString); i >= 0 {
			t.Logf("%s was found: %s", name, violations[i])
		} else {
			t.Errorf("%s was not found", name)
		}
	}
}
