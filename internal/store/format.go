package store

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
)

// format is what this code writes to clusters.format. Raise it, with a migration,
// whenever a record can hold something that the last release would skip or erase.
const format = 3

// ErrNewerFormat means that a newer version of Slipway has written the record.
var ErrNewerFormat = errors.New("the record holds something that this version of Slipway does not know")

// storedMemory and storedWork are the columns clusters.memory and operations.work.
// The keys of format 2 are still written, for replicas of that release.
type (
	storedMemory struct {
		cluster.Memory
		cluster.Format2Memory
		// GroupSizes, if set, is newer than the sizes in clusters.observation, which is
		// too large to write for each move of the autoscaler. It is in the order of their URLs.
		GroupSizes []int32 `json:"groupSizes,omitempty"`
	}
	storedWork struct {
		cluster.Work
		cluster.Format2Work
	}
)

// Moved reports whether a record has been saved or woken since r was loaded, or may have been:
// a worker of format 2 saves without counting.
func (now Counters) Moved(r *cluster.Record) bool {
	return now.UID != r.UID() || now.Saves != r.Saves || now.Wake != r.Wake || now.Format < format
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
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch fd := fields.Get(i); {
		case fd.Message() == nil || fd.IsMap() || !m.Has(fd):
		case fd.IsList():
			list := m.Get(fd).List()
			for j := range list.Len() {
				if hasUnknown(list.Get(j).Message()) {
					return true
				}
			}
		case hasUnknown(m.Get(fd).Message()):
			return true
		}
	}
	return len(m.GetUnknown()) > 0
}
