//go:build terraform && linux

package terraform

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"
	"time"
)

func TestAKilledCreateIsTakenUp(t *testing.T) {
	withBoth(t, func(w *workspace) {
		w.declare(labelled("dev"))
		release := w.holdGKE()
		w.untilWaiting("apply").signal(syscall.SIGKILL).exits(-1)

		w.token = "colleague"
		w.fails("plan").says("NAME_TAKEN at name", "import it")
		w.token = "editor"

		second := w.untilWaiting("apply")
		release()
		second.exits(0).says("Taking up "+shop, "1 added")
		w.wantEmptyPlan()
		w.wantClusters(1, 1)

		// Now that it is in a state, not even the same caller's copy of the configuration gets it.
		other := w.newWorkspace(w.program)
		other.declare(labelled("dev"))
		other.fails("plan").says("NAME_TAKEN at name", "import it")
	})
}

func TestAKilledCreateIsTakenUpAfterAnEdit(t *testing.T) {
	w := start(t, "terraform")
	w.declare(labelled("dev"))
	release := w.holdGKE()
	w.untilWaiting("apply").signal(syscall.SIGKILL).exits(-1)

	w.declare(labelled("test"))
	second := w.untilWaiting("apply")
	release()
	second.exits(0)
	w.wantEmptyPlan()
	w.wantInGKE(`"env":"test"`)
	w.wantClusters(1, 1)
}

func TestCtrlCLeavesTheOperationToTheNextRun(t *testing.T) {
	w := start(t, "terraform")
	for _, step := range []struct{ line, env string }{{"apply", "dev"}, {"apply", "test"}, {"destroy", "test"}} {
		w.declare(unprotected, labelled(step.env))
		release := w.holdGKE()
		w.untilWaiting(step.line).signal(syscall.SIGINT).exits(1).says("(interrupted), but the operation goes on")

		second := w.untilWaiting(step.line)
		w.onlyOperation("NOT done")
		release()
		second.exits(0)
	}
	w.wantClusters(0, 1)
}

func TestAFailureIsRetriedByTheNextApply(t *testing.T) {
	w := start(t, "terraform")
	failOnce := func(method string) {
		w.sim(http.MethodPost, "/sim/faults", `{"method": "`+method+`", "effect": "FAIL_OPERATION", "code": "INVALID_ARGUMENT", "message": "Not today.", "times": 1}`)
	}
	w.declare(labelled("dev"))
	failOnce("CreateCluster")
	w.fails("apply").says("Not today.", "the next apply takes it up")
	uid := w.cluster().GetUid()
	w.converge().says("1 added, 0 changed, 0 destroyed", uid)

	w.declare(labelled("test"))
	failOnce("SetLabels")
	w.fails("apply").says("Not today.")
	w.converge().says("spec.labels[env]: dev -> test")
	w.wantInGKE(`"env":"test"`)
}

func TestAHeldOperationIsAskedForOnce(t *testing.T) {
	w := start(t, "terraform")
	w.declare(unprotected, labelled("prod"), `timeouts { create = "3s" }`)
	w.fails("apply").says("it needs approval", "is held, waiting for approval", "the timeout has passed").
		says("slipway operations cancel " + w.onlyOperation("NOT done").GetName()).lacks("slipway delete")

	approveSecond := func(line string) {
		t.Helper()
		second := w.untilWaiting(line)
		w.approve(w.onlyOperation("NOT done"))
		second.exits(0)
	}
	w.declare(unprotected, labelled("prod"))
	approveSecond("apply")
	approveSecond("apply") // to remove the mark
	w.wantEmptyPlan()

	w.declare(unprotected, labelled("prod"), `annotations = { ticket = "4711" }`)
	w.untilWaiting("apply").signal(syscall.SIGINT).exits(1)
	w.declare(unprotected, labelled("prod"))
	w.run("plan").says("No changes", "Another change to "+shop+" is held")
	w.declare(unprotected, labelled("prod"), `annotations = { ticket = "4711" }`)
	approveSecond("apply")
	if annotations := w.cluster().GetAnnotations(); len(annotations) != 1 || annotations["ticket"] != "4711" {
		t.Errorf("the annotations are %v, want only the ticket", annotations)
	}

	w.untilWaiting("destroy").signal(syscall.SIGINT).exits(1)
	approveSecond("destroy")
	w.wantClusters(0, 1)
}

func TestAColleaguesHeldCreateIsNotTakenOver(t *testing.T) {
	w := start(t, "terraform")
	w.declare(labelled("prod"))
	w.token = "colleague"
	w.untilWaiting("apply").signal(syscall.SIGINT).exits(1)

	w.token = "editor"
	second := w.untilWaiting("apply")
	w.approve(w.onlyOperation("NOT done"))
	second.exits(1).says("NAME_TAKEN at name")
}

func TestAnUpdateWaitsForTheWindowUntilThatIsTakenBack(t *testing.T) {
	w := start(t, "terraform")
	opens := time.Now().UTC().Add(6 * time.Hour).Format("15:04")
	spec := func(env string) string {
		return fmt.Sprintf(`spec = { labels = { env = %q }, maintenance = { daily_start_time = %q } }`, env, opens)
	}
	w.declare(spec("dev"), "in_window = true")
	w.run("apply")

	w.declare(spec("test"), "in_window = true")
	w.untilWaiting("apply").signal(syscall.SIGINT).exits(1).says("is held", "window")
	w.declare(spec("test"))
	w.run("apply").says("slipway operations cancel")
	w.wantInGKE(`"env":"test"`)
}
