package store

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/plan"
)

// format is what this code writes to clusters.format. Raise it, with a migration,
// whenever a record can hold something that the last release would skip or erase.
const format = 3

// ErrNewerFormat means that a newer version of Slipway has written the record.
var ErrNewerFormat = errors.New("the record holds something that this version of Slipway does not know")

// storedMemory is the column clusters.memory. Format 2 had two flags in place of the
// phase. They are still written, because its API checks deletion protection by them.
type storedMemory struct {
	cluster.Memory
	MayExist bool `json:"mayExist,omitempty"`
	EverRan  bool `json:"everRan,omitempty"`
}

func storeMemory(m cluster.Memory) storedMemory {
	return storedMemory{Memory: m, MayExist: m.Phase != cluster.New, EverRan: m.Phase.HasRun()}
}

// storedWork is the column operations.work, with the keys that only format 2 has.
type storedWork struct {
	cluster.Work
	Started   bool      `json:"started,omitempty"`
	Surprises int       `json:"surprises,omitempty"`
	VisibleBy time.Time `json:"visibleBy,omitzero"`
}

func storeWork(w cluster.Work) storedWork {
	return storedWork{Work: w, Started: w.Progress > cluster.NothingWritten || w.Call != nil}
}

// upgradeWork gives an open operation of format 2 its phase.
func upgradeWork(r *cluster.Record, op *cluster.Operation, old storedWork) {
	switch call := op.Call; {
	case call != nil && call.Operation != "":
		op.Phase = cluster.Polling
	case call != nil:
		op.Phase = cluster.Sending
	case op.Failure != nil:
		op.Phase = cluster.Failing
	case old.Started:
		op.Phase = cluster.Planning
	default:
		op.Phase = cluster.Queued
	}
	if old.Started {
		op.Progress = cluster.Written
	}
	if slices.ContainsFunc(op.Metadata.GetSteps(), func(s *slipwayv1.Step) bool {
		accepted := s.GetState() == slipwayv1.Step_DONE || s.GetState() == slipwayv1.Step_RUNNING && op.Phase == cluster.Polling
		return accepted && s.GetImpact() > slipwayv1.Plan_IN_PLACE
	}) {
		op.Progress = cluster.Disrupted
	}
	if call := op.Call; call != nil && call.Method == plan.CreateNodePool {
		call.Creates = []string{call.Pool}
	}
	if !old.VisibleBy.IsZero() {
		r.LastWrite = cluster.EndedWrite{VisibleBy: old.VisibleBy}
	}
}

// upgradeMemory gives a record of format 2 its phase. Its queue must be upgraded already.
func upgradeMemory(r *cluster.Record, old storedMemory) {
	gone := r.Presence == cluster.Absent || r.Presence == cluster.Foreign
	// A reconcile of a missing cluster cleared everRan, and left the id and what was applied.
	if old.EverRan || r.Applied != nil {
		r.RanID = r.GKEID
	}
	switch {
	case r.Predecessor != nil && (gone || !old.EverRan):
		r.Phase = cluster.Rebuilding
	case r.Predecessor != nil && len(r.Queue) > 0 && r.Queue[0].Phase != cluster.Queued:
		r.Phase = cluster.Replacing
	case old.EverRan && gone:
		r.Phase = cluster.Missing
	case old.EverRan:
		r.Phase = cluster.Established
	case old.MayExist:
		r.Phase = cluster.Creating
	default:
		r.Phase = cluster.New
	}
	// Format 2 kept no verdict on a create, and took a cluster that it had not seen running as failed.
	creating := len(r.Queue) > 0 && r.Queue[0].Call != nil && r.Queue[0].Call.Method == plan.CreateCluster
	r.CreationFailed = old.MayExist && !r.Phase.HasRun() && !creating && !r.Restored
}

// checkUnderstood refuses a record that this code could only half carry out,
// whatever its format says.
func checkUnderstood(r *cluster.Record) error {
	if !cluster.Phases.Has(r.Phase) || hasUnknown(r.Resource.ProtoReflect()) {
		return fmt.Errorf("%w, in the cluster", ErrNewerFormat)
	}
	for _, op := range r.Queue {
		_, knownVerb := slipwayv1.OperationMetadata_Verb_name[int32(op.Verb())]
		if !knownVerb || !cluster.OperationPhases.Has(op.Phase) || hasUnknown(op.Want.ProtoReflect()) {
			return fmt.Errorf("%w, in %s", ErrNewerFormat, op.Name())
		}
	}
	return nil
}

func hasUnknown(m protoreflect.Message) bool {
	for fd, value := range m.Range {
		switch {
		case fd.Message() == nil || fd.IsMap():
		case fd.IsList():
			for i := range value.List().Len() {
				if hasUnknown(value.List().Get(i).Message()) {
					return true
				}
			}
		case hasUnknown(value.Message()):
			return true
		}
	}
	return len(m.GetUnknown()) > 0
}
