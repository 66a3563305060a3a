// Package rollout decides how one change reaches many clusters: which are in
// which wave, what starts next, and when to stop. It does no I/O.
//
// A target follows its cluster. Every commit that matters to it calls Follow in
// the same transaction, so a failure and the halt that it causes are stored
// together, and a stopped rollout can refuse an operation its first write.
// Next then needs only the rollout and its targets to say what to do.
package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/field"
)

// A Rollout is what was asked for, and how far that has come.
type Rollout struct {
	UID string
	// Terms never change.
	Terms   *changev1.RolloutTerms
	Creator cluster.Actor
	Progress
	// Events is what has happened since it was loaded.
	Events []Event
}

// Progress is the part of a rollout that changes.
type Progress struct {
	State slipwayv1.Rollout_State `json:"state"`
	Waves []WaveProgress          `json:"waves"`
	// Approvals holds those that were given, by rule.
	Approvals map[string]Approval `json:"approvals,omitempty"`
	// Accepted counts the times that a target has been given an Undo, so that a revert can tell whether it has seen them all.
	Accepted   int       `json:"accepted,omitempty"`
	WaitingFor Remark    `json:"waitingFor,omitzero"`
	Message    Remark    `json:"message,omitzero"`
	EndTime    time.Time `json:"endTime,omitzero"`
}

// WaveProgress is how far one wave has come.
type WaveProgress struct {
	Counts Counts                   `json:"counts"`
	Gate   slipwayv1.Wave_GateState `json:"gate,omitempty"`
}

// An Approval is one person's agreement to the previewed plans, under one rule.
type Approval struct {
	Approver cluster.Actor `json:"approver"`
	Comment  string        `json:"comment,omitempty"`
	Time     time.Time     `json:"time"`
}

// A Remark is a text for people. Only its detail names a cluster, which not every reader may see.
type Remark struct {
	Summary string `json:"summary"`
	Detail  string `json:"detail,omitempty"`
}

func (r Remark) String() string { return strings.TrimSuffix(r.Summary+": "+r.Detail, ": ") }

// An Event is something that happened to a rollout.
type Event struct {
	cluster.Event
	// ClusterUID is empty unless it is about one cluster.
	ClusterUID string
}

// Name returns the rollout's name in the API.
func (r *Rollout) Name() string { return r.asked().GetName() }

func (r *Rollout) asked() *slipwayv1.Rollout { return r.Terms.GetRollout() }

func (r *Rollout) wave(i int) *slipwayv1.Wave { return r.asked().GetWaves()[i] }

// Clone returns a rollout that can be changed without changing r.
func (r *Rollout) Clone() *Rollout {
	c := *r
	c.Waves, c.Approvals, c.Events = slices.Clone(r.Waves), maps.Clone(r.Approvals), slices.Clone(r.Events)
	return &c
}

// Active reports whether the rollout may start anything.
func (r *Rollout) Active() bool {
	return r.State == slipwayv1.Rollout_RUNNING || r.State == slipwayv1.Rollout_WAITING
}

// Ended reports whether the rollout will never be active again.
func (r *Rollout) Ended() bool { return !r.EndTime.IsZero() }

// CurrentWave returns the first wave that is not over, or -1. A gate keeps its wave
// from being over even if that has nothing to do, as long as a later one has.
func (r *Rollout) CurrentWave() int {
	open := slices.IndexFunc(r.Waves, func(w WaveProgress) bool { return w.Counts.open() > 0 })
	if gated := slices.IndexFunc(r.Waves, WaveProgress.isGated); gated >= 0 && gated < open {
		return gated
	}
	return open
}

func (w WaveProgress) isGated() bool {
	return w.Gate == slipwayv1.Wave_CLOSED || w.Gate == slipwayv1.Wave_REACHED
}

// Counts adds up those of the waves.
func (p Progress) Counts() (all Counts) {
	for _, w := range p.Waves {
		all = all.Plus(w.Counts)
	}
	return all
}

// freeSlots returns how many targets of a wave may start now.
func (r *Rollout) freeSlots(wave int) int {
	if !r.Active() || wave != r.CurrentWave() || r.Waves[wave].isGated() {
		return 0
	}
	return max(int(r.wave(wave).GetMaxParallel()-r.Counts()[Running]), 0)
}

// stop puts the rollout into a state in which it is not active.
func (r *Rollout) stop(state slipwayv1.Rollout_State, why Remark, now time.Time) {
	r.State, r.Message, r.WaitingFor = state, why, Remark{}
	if state == slipwayv1.Rollout_SUCCEEDED || state == slipwayv1.Rollout_CANCELLED {
		r.EndTime = now
	}
}

// note adds an event about the whole rollout. Its message must name no cluster.
func (r *Rollout) note(kind slipwayv1.ClusterEvent_Type, actor, message string) {
	r.Events = append(r.Events, Event{Event: cluster.Event{Type: kind, Actor: actor, Rollout: r.Name(), Message: message}})
}

func (r *Rollout) noteTarget(kind slipwayv1.ClusterEvent_Type, t *Target, message string) {
	event := cluster.Event{Type: kind, Actor: cluster.SystemActor, Rollout: r.Name(), OperationID: t.OperationID, Message: message}
	r.Events = append(r.Events, Event{event, t.ClusterUID})
}

// approval returns the one that was given under a rule, unless the configuration no longer names its approver.
func (r *Rollout) approval(rule string, config *admission.Config) (Approval, bool) {
	given, ok := r.Approvals[rule]
	return given, ok && slices.ContainsFunc(r.asked().GetApprovals(), func(needed *slipwayv1.Approval) bool {
		return needed.GetRule() == rule && config.MayGive(needed, given.Approver)
	})
}

// hasApproved reports whether the rollout has an approval under each of the rules.
func (r *Rollout) hasApproved(rules []string, config *admission.Config) bool {
	return !slices.ContainsFunc(rules, func(rule string) bool {
		_, given := r.approval(rule, config)
		return !given
	})
}

// Rules names the rules of some approvals.
func Rules(approvals []*slipwayv1.Approval) []string {
	rules := make([]string, len(approvals))
	for i, approval := range approvals {
		rules[i] = approval.GetRule()
	}
	return rules
}

// Proto returns the rollout as the API shows it, without its preview. visible is, wave by wave, the
// counts of the targets that the caller may see; nil stands for all.
func (r *Rollout) Proto(visible []Counts, config *admission.Config) *slipwayv1.Rollout {
	out := field.ShallowCopy(r.asked())
	out.State, out.Waves, out.Approvals = r.State, nil, nil
	var all Counts
	for i, progress := range r.Waves {
		if visible != nil {
			progress.Counts = visible[i]
		}
		wave := field.ShallowCopy(r.wave(i))
		wave.Counts, wave.GateState = progress.Counts.proto(), progress.Gate
		out.Waves, all = append(out.Waves, wave), all.Plus(progress.Counts)
	}
	out.Counts, out.WaitingFor, out.Message = all.proto(), r.WaitingFor.Summary, r.Message.Summary
	if visible == nil || r.IsAll(visible) {
		out.WaitingFor, out.Message = r.WaitingFor.String(), r.Message.String()
	}
	current := r.CurrentWave()
	if r.State == slipwayv1.Rollout_HALTED {
		current = slices.IndexFunc(r.Waves, func(w WaveProgress) bool { return w.Counts[Failed] > 0 })
	}
	if current >= 0 {
		out.CurrentWave = r.wave(current).GetName()
	}
	if r.Ended() {
		out.EndTime = timestamppb.New(r.EndTime)
	}
	for _, needed := range r.asked().GetApprovals() {
		shown := proto.CloneOf(needed)
		if given, ok := r.approval(needed.GetRule(), config); ok {
			shown.ApprovedBy, shown.Comment, shown.ApproveTime = given.Approver.Name, given.Comment, timestamppb.New(given.Time)
		}
		out.Approvals = append(out.Approvals, shown)
	}
	return out
}

// IsAll reports whether some counts, wave by wave, are of all the rollout's targets.
func (r *Rollout) IsAll(counts []Counts) bool {
	return slices.EqualFunc(counts, r.Waves, func(c Counts, w WaveProgress) bool { return c.Total() == w.Counts.Total() })
}

// clusters returns "1 cluster" or "N clusters".
func clusters[N int | int32](n N) string {
	if n == 1 {
		return "1 cluster"
	}
	return fmt.Sprintf("%d clusters", n)
}
