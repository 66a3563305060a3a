package rollout

import (
	"fmt"
	"reflect"
	"time"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
)

// A State is how far a target has come.
type State = slipwayv1.RolloutTarget_State

// The states. A target is open in the first three.
const (
	Pending   = slipwayv1.RolloutTarget_PENDING
	Running   = slipwayv1.RolloutTarget_RUNNING
	Soaking   = slipwayv1.RolloutTarget_SOAKING
	Succeeded = slipwayv1.RolloutTarget_SUCCEEDED
	Unchanged = slipwayv1.RolloutTarget_UNCHANGED
	Failed    = slipwayv1.RolloutTarget_FAILED
	Skipped   = slipwayv1.RolloutTarget_SKIPPED
)

// A Stage is where a running target is.
type Stage string

// The stages.
const (
	// Held: its operation is held.
	Held Stage = "held"
	// Queued: its operation is accepted, and has made no write.
	Queued Stage = "queued"
	// Withdrawing: its operation was asked to stop before any write, and has yet to end.
	Withdrawing Stage = "withdrawing"
	// Writing: a write of its operation's can have reached GKE.
	Writing Stage = "writing"
	// Settling: its operation has succeeded, and GKE has yet to recreate nodes for it.
	Settling Stage = "settling"
)

// never is the due time of a target that only news of its cluster can move.
var never = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// A Target is one cluster's part in a rollout. Copies share its messages, so those are replaced, never changed.
type Target struct {
	ClusterUID, Cluster string
	Wave                int
	State               State
	// OperationID is that of its latest operation.
	OperationID string
	Message     string
	// Due is when a pending target is tried, or a soaking one's cluster is read; zero for at once.
	Due time.Time
	// Plan is the one that was previewed.
	Plan *slipwayv1.Plan
	// Undo puts back what it has changed. It is nil until an operation is accepted for it.
	Undo *changev1.Undo
	// Reverts is, in a revert, the Undo that it is to carry out.
	Reverts *changev1.Undo
	Memory
}

// Memory is what one look at a target must tell the next.
type Memory struct {
	// Class is, for takeClass, the class that the cluster had when the rollout was created.
	Class string `json:"class,omitempty"`
	Stage Stage  `json:"stage,omitempty"`
	// Waits is whether it runs, but can do nothing until a person, a window or a pause lets it.
	Waits bool `json:"waits,omitempty"`
	// Hold is set while its operation is held, if the preview showed all that this does.
	Hold *Hold `json:"hold,omitempty"`
	// Wrote is whether any of its operations has made a write.
	Wrote bool `json:"wrote,omitempty"`
	// Omitted says what a revert leaves as it is.
	Omitted string `json:"omitted,omitempty"`
	// SoakEnd is zero while the cluster cannot be read. SoakLeft is then how much of the soak remains.
	SoakEnd  time.Time     `json:"soakEnd,omitzero"`
	SoakLeft time.Duration `json:"soakLeft,omitempty"`
}

// A Hold is what a rollout knows of an operation that is held.
type Hold struct {
	WaitingFor slipwayv1.Hold_Wait `json:"waitingFor"`
	// Rules names those that demand its approval, and Missing those whose approval it lacks.
	Rules      []string `json:"rules,omitempty"`
	Missing    []string `json:"missing,omitempty"`
	PlanDigest string   `json:"planDigest"`
}

// Equal reports whether two versions of a target are the same.
func (t *Target) Equal(other *Target) bool { return reflect.DeepEqual(t, other) }

// Busy reports whether the target keeps other rollouts from its cluster.
func (t *Target) Busy() bool { return t.State == Running || t.State == Soaking }

// TargetProto returns one of the rollout's targets as the API shows it.
func (r *Rollout) TargetProto(t *Target) *slipwayv1.RolloutTarget {
	out := &slipwayv1.RolloutTarget{Cluster: t.Cluster, Wave: r.wave(t.Wave).GetName(), State: t.State, Message: t.Message, Plan: t.Plan}
	if t.OperationID != "" {
		out.Operation = cluster.OperationName(t.OperationID)
	}
	return out
}

// move puts a target into a state, and forgets what belonged to the last.
func (r *Rollout) move(t *Target, to State, message string) {
	counts := &r.Waves[t.Wave].Counts
	counts[t.State]--
	counts[to]++
	t.State, t.Message, t.Due = to, message, time.Time{}
	t.Memory = Memory{Class: t.Class, Wrote: t.Wrote, Omitted: t.Omitted}
}

// fail marks a target as failed, and halts the rollout if that is one too many.
func (r *Rollout) fail(t *Target, why string, now time.Time) {
	r.move(t, Failed, why)
	r.noteTarget(slipwayv1.ClusterEvent_ROLLOUT_TARGET_FAILED, t, why)
	failed, allowed := r.Counts()[Failed], r.asked().GetMaxFailures()
	if failed > allowed && !r.Ended() && r.State != slipwayv1.Rollout_HALTED {
		summary := fmt.Sprintf("%s failed, and maxFailures is %d", clusters(failed), allowed)
		r.stop(slipwayv1.Rollout_HALTED, Remark{summary, t.Cluster + ": " + why}, now)
		r.noteTarget(slipwayv1.ClusterEvent_ROLLOUT_HALTED, t, r.Message.String())
	}
}

func (p Part) failUnready(r *cluster.Record, now time.Time) {
	p.fail(p.Target, "it has the change, and is not ready: "+r.Ready().GetMessage(), now)
}

// Counts holds the number of targets in each State.
type Counts [Skipped + 1]int32

// Plus returns the sum of two counts.
func (c Counts) Plus(other Counts) Counts {
	for state, n := range other {
		c[state] += n
	}
	return c
}

func (c Counts) open() int32 { return c[Pending] + c[Running] + c[Soaking] }

// Total returns how many targets there are.
func (c Counts) Total() int32 { return c.open() + c[Succeeded] + c[Unchanged] + c[Failed] + c[Skipped] }

func (c Counts) proto() *slipwayv1.TargetCounts {
	return &slipwayv1.TargetCounts{
		Total: c.Total(), Pending: c[Pending], Running: c[Running], Soaking: c[Soaking],
		Succeeded: c[Succeeded], Unchanged: c[Unchanged], Failed: c[Failed], Skipped: c[Skipped],
	}
}
