package e2e

import (
	"fmt"
	"path"
	"slices"
	"strings"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/document"
)

type rollout = slipwayv1.Rollout

func (w *world) rollouts() slipwayv1.RolloutServiceClient {
	return slipwayv1.NewRolloutServiceClient(w.transport)
}

// createAlike makes clusters that are alike, side by side.
func (w *world) createAlike(yaml string, ids ...string) {
	w.Helper()
	var ops []*operation
	for _, id := range ids {
		ops = append(ops, w.accepted(w.tryCreate(id, yaml)))
	}
	for _, op := range ops {
		w.succeeds(op, nil)
	}
	w.sim.ClearCalls()
}

func (w *world) rolloutRequest(id, yaml string) *slipwayv1.CreateRolloutRequest {
	w.Helper()
	request := &slipwayv1.CreateRolloutRequest{RolloutId: id, Rollout: &rollout{}}
	_, err := document.Read("test.yaml", strings.NewReader(yaml), request.GetRollout())
	w.must(err)
	return request
}

func (w *world) tryRollout(id, yaml string) (*rollout, error) {
	w.Helper()
	return w.rollouts().CreateRollout(w.Context(), w.rolloutRequest(id, yaml))
}

func (w *world) startRollout(id, yaml string) *rollout {
	w.Helper()
	return w.granted(w.tryRollout(id, yaml))
}

func (w *world) previewRollout(yaml string) *rollout {
	w.Helper()
	request := w.rolloutRequest("", yaml)
	request.ValidateOnly = true
	return w.granted(w.rollouts().CreateRollout(w.Context(), request))
}

// granted checks that a request about a rollout was.
func (w *world) granted(r *rollout, err error) *rollout {
	w.Helper()
	w.must(err)
	return r
}

func (w *world) tryGetRollout(r *rollout) (*rollout, error) {
	return w.rollouts().GetRollout(w.Context(), &slipwayv1.GetRolloutRequest{Name: r.GetName()})
}

func (w *world) pauseRollout(r *rollout) (*rollout, error) {
	return w.rollouts().PauseRollout(w.Context(), &slipwayv1.PauseRolloutRequest{Name: r.GetName()})
}

func (w *world) resumeRollout(r *rollout, skip ...string) (*rollout, error) {
	return w.rollouts().ResumeRollout(w.Context(), &slipwayv1.ResumeRolloutRequest{Name: r.GetName(), Skip: skip})
}

func (w *world) cancelRollout(r *rollout) (*rollout, error) {
	return w.rollouts().CancelRollout(w.Context(), &slipwayv1.CancelRolloutRequest{Name: r.GetName()})
}

func (w *world) advanceRollout(r *rollout, wave string) (*rollout, error) {
	return w.rollouts().AdvanceRollout(w.Context(), &slipwayv1.AdvanceRolloutRequest{Name: r.GetName(), Wave: wave})
}

func (w *world) approveRollout(r *rollout) (*rollout, error) {
	return w.rollouts().ApproveRollout(w.Context(), &slipwayv1.ApproveRolloutRequest{Name: r.GetName(), Comment: "ticket 4711"})
}

func (w *world) revertRollout(r *rollout, impact slipwayv1.Plan_Impact) (*rollout, error) {
	return w.rollouts().RevertRollout(w.Context(), &slipwayv1.RevertRolloutRequest{Name: r.GetName(), MaxImpact: impact})
}

// awaitRollout returns the rollout once it is in a state, and says the text in its message or in what it waits for.
func (w *world) awaitRollout(r *rollout, state slipwayv1.Rollout_State, text string) *rollout {
	w.Helper()
	w.until(fmt.Sprintf("%s is %s and says %q", r.GetName(), state, text), func() bool {
		r = w.granted(w.tryGetRollout(r))
		if r.GetState() != state && (r.GetEndTime() != nil || r.GetState() == slipwayv1.Rollout_HALTED) {
			w.Fatalf("the rollout is %s, not %s: %s", r.GetState(), state, r.GetMessage())
		}
		return r.GetState() == state && strings.Contains(r.GetMessage()+r.GetWaitingFor(), text)
	})
	return r
}

func (w *world) rolloutSucceeds(r *rollout, err error) *rollout {
	w.Helper()
	return w.awaitRollout(w.granted(r, err), slipwayv1.Rollout_SUCCEEDED, "")
}

func (w *world) targets(r *rollout, filter string) []*slipwayv1.RolloutTarget {
	w.Helper()
	page, err := w.rollouts().ListRolloutTargets(w.Context(), &slipwayv1.ListRolloutTargetsRequest{Parent: r.GetName(), Filter: filter})
	w.must(err)
	return page.GetTargets()
}

func (w *world) target(r *rollout, id string) *slipwayv1.RolloutTarget {
	w.Helper()
	return w.targets(r, fmt.Sprintf("cluster = %q", named(id)))[0]
}

// targetStates returns the targets as "WAVE/CLUSTER=STATE".
func (w *world) targetStates(r *rollout) string {
	w.Helper()
	var all []string
	for _, t := range w.targets(r, "") {
		all = append(all, fmt.Sprintf("%s/%s=%s", t.GetWave(), path.Base(t.GetCluster()), t.GetState()))
	}
	return strings.Join(all, " ")
}

func (w *world) awaitTargets(r *rollout, want string) {
	w.Helper()
	last := ""
	w.until("the targets are "+want, func() bool {
		if now := w.targetStates(r); now != last {
			last = now
			w.Log("targets:", now)
		}
		return last == want
	})
}

// writtenTo returns the clusters that writes have reached, in the order of their first.
func (w *world) writtenTo() string {
	var ids []string
	for _, call := range w.writes() {
		_, rest, _ := strings.Cut(call.Resource, "/clusters/")
		if id, _, _ := strings.Cut(rest, "/"); !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return strings.Join(ids, " ")
}

func shortNames(clusters []string) string {
	var ids []string
	for _, name := range clusters {
		ids = append(ids, path.Base(name))
	}
	return strings.Join(ids, " ")
}
