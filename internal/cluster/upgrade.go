package cluster

import (
	"regexp"
	"slices"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

// Format2Memory is the flags that a record of format 2 has in place of a phase.
type Format2Memory struct {
	MayExist bool `json:"mayExist,omitempty"`
	EverRan  bool `json:"everRan,omitempty"`
}

// Format2 returns the flags, by which an API of that format checks deletion protection.
func (m Memory) Format2() Format2Memory {
	return Format2Memory{MayExist: m.Phase != New, EverRan: m.Phase.HasRun()}
}

// Format2Work is the keys that only an operation of format 2 has.
type Format2Work struct {
	Started   bool      `json:"started,omitempty"`
	Surprises int       `json:"surprises,omitempty"` // not used, but decoding refuses a key that it does not know
	VisibleBy time.Time `json:"visibleBy,omitzero"`
}

// Format2 returns what an API of that format reads of the work.
func (o *Operation) Format2() Format2Work { return Format2Work{Started: o.Started()} }

// UpgradeOperation gives an open operation of format 2 its phase.
func (r *Record) UpgradeOperation(op *Operation, old Format2Work) {
	switch call := op.Call; {
	case call != nil && call.Operation != "":
		op.Phase = Polling
	case call != nil:
		op.Phase = Sending
	case op.Failure != nil:
		op.Phase = Failing
	case old.Started:
		op.Phase = Planning
	default:
		op.Phase = Queued
	}
	if old.Started {
		op.Progress = Written
	}
	if slices.ContainsFunc(op.Metadata.GetSteps(), func(s *slipwayv1.Step) bool {
		accepted := s.GetState() == slipwayv1.Step_DONE || s.GetState() == slipwayv1.Step_RUNNING && op.Phase == Polling
		return accepted && s.GetImpact() > slipwayv1.Plan_IN_PLACE
	}) {
		op.Progress = Disrupted
	}
	switch call := op.Call; {
	case call == nil:
	case call.Method == plan.CreateNodePool:
		call.Creates = []string{call.Pool}
	case call.Method == plan.CreateCluster:
		for _, pool := range op.Want.GetNodePools() {
			call.Creates = append(call.Creates, pool.GetName())
		}
	}
	if !old.VisibleBy.IsZero() {
		r.LastWrite = EndedWrite{VisibleBy: old.VisibleBy}
	}
}

// Upgrade gives a record of format 2 its phase. Its operations must have theirs already.
func (r *Record) Upgrade(old Format2Memory) {
	gone := r.Presence == Absent || r.Presence == Foreign
	// A reconcile of a missing cluster cleared everRan, and left the id and what was applied.
	if old.EverRan || r.Applied != nil {
		r.RanID = r.GKEID
	}
	switch {
	case r.Predecessor != nil && (gone || !old.EverRan):
		r.Phase = Rebuilding
	case r.Predecessor != nil && len(r.Queue) > 0 && r.Queue[0].Phase != Queued:
		r.Phase = Replacing
	case old.EverRan && gone:
		r.Phase = Missing
	case old.EverRan:
		r.Phase = Established
	case old.MayExist:
		r.Phase = Creating
	default:
		r.Phase = New
	}
	r.recoverFailedCreation()
	r.notePoolSizes()
	r.Unchecked = settings.Unchecked(r.Name, r.Applied, r.Live)
}

// failedCreation matches format 2's error for a create that GKE reported as failed.
var failedCreation = regexp.MustCompile(`^(?:\S+: )?GKE failed "Create (cluster|pool) ([^"]+)"`)

// recoverFailedCreation reads GKE's report out of the latest error, the only place
// where format 2 kept it. Without one, whatever is broken may have run.
func (r *Record) recoverFailedCreation() {
	latest := r.LastFailure
	if len(r.Queue) > 0 && r.Queue[0].Failure != nil {
		latest = r.Queue[0].Failure.Message
	}
	retried := len(r.Queue) > 0 && r.Queue[0].Created && r.Queue[0].Failure == nil
	switch report := failedCreation.FindStringSubmatch(latest); {
	case report == nil || r.Restored || retried:
	case report[1] == "pool":
		r.FailedPools = []string{report[2]}
	default:
		r.CreationFailed = !r.Phase.HasRun()
	}
}
