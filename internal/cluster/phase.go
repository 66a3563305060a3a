package cluster

// A Phase is where a cluster is in its life.
type Phase string

// The phases of a cluster. The last two are never stored: the record is dropped.
const (
	New         Phase = "New"
	Creating    Phase = "Creating"
	Established Phase = "Established"
	Missing     Phase = "Missing"
	Replacing   Phase = "Replacing"
	Rebuilding  Phase = "Rebuilding"
	Deleted     Phase = "Deleted"
	Abandoned   Phase = "Abandoned"
)

// HasRun reports whether the phase is one of a cluster that has run, and so may
// hold workloads. Any other can be deleted and made again without consent.
func (p Phase) HasRun() bool { return p == Established || p == Missing || p == Replacing }

// Dropped reports whether the phase is the end of the record.
func (p Phase) Dropped() bool { return p == Deleted || p == Abandoned }

// An OperationPhase is what an operation is doing, or waiting for.
type OperationPhase string

// The phases of an operation.
const (
	Held     OperationPhase = "Held"
	Queued   OperationPhase = "Queued"
	Planning OperationPhase = "Planning"
	Paused   OperationPhase = "Paused"
	Deferred OperationPhase = "Deferred"
	Paced    OperationPhase = "Paced"
	Blocked  OperationPhase = "Blocked"
	Retrying OperationPhase = "Retrying"
	Aside    OperationPhase = "Aside"
	Sending  OperationPhase = "Sending"
	Polling  OperationPhase = "Polling"
	Failing  OperationPhase = "Failing"
	Ended    OperationPhase = "Ended"
)

// A Table lists phases and every way out of each. docs/architecture.md shows the
// two tables, and the explorer checks that all their moves are made, and no other.
type Table[P ~string] []Row[P]

// A Row is one phase.
type Row[P ~string] struct {
	Phase   P
	Meaning string
	Exits   []Exit[P]
}

// An Exit is a way out of a phase.
type Exit[P ~string] struct {
	To   P
	When string
}

// Has reports whether the table has the phase.
func (t Table[P]) Has(phase P) bool {
	for _, row := range t {
		if row.Phase == phase {
			return true
		}
	}
	return false
}

// A Move is a change of phase: of an operation, or of the cluster if OperationID is empty.
type Move struct {
	OperationID string
	From, To    string
}

// Phases is the life of a cluster. An adopted one begins as Established.
var Phases = Table[Phase]{
	{New, "GKE has not been seen to take a create", []Exit[Phase]{
		{Creating, "a create was accepted, or got no answer"},
		{Deleted, "a delete or an abandon, which needs no call"},
	}},
	{Creating, "Whatever is there of ours is not known to have run", []Exit[Phase]{
		{Established, "it runs, or is broken though its create did not fail, or the one that ran before turns up again"},
		{Deleted, "a delete finds it gone"},
		{Abandoned, "an abandon"},
	}},
	{Established, "It has run, so protection and consent apply", []Exit[Phase]{
		{Missing, "a 404 and a complete list agree that it is gone, or another cluster has its name"},
		{Replacing, "a replacement is about to send its delete"},
		{Abandoned, "an abandon"},
	}},
	{Missing, "It ran, and is gone", []Exit[Phase]{
		{Established, "it turns up again"},
		{Creating, "a reconcile begins"},
		{Deleted, "a delete or an abandon finds it gone"},
		{Abandoned, "an abandon is refused every read"},
	}},
	{Replacing, "The old cluster is stored, and is being deleted", []Exit[Phase]{
		{Rebuilding, "a 404 and a complete list agree that it is gone"},
		{Established, "GKE refuses the delete, or the operation fails"},
	}},
	{Rebuilding, "The old cluster is gone, and the new one is not known to have run", []Exit[Phase]{
		{Established, "as from Creating"},
		{Deleted, "a delete finds it gone"},
		{Abandoned, "an abandon, once the replacement has failed"},
	}},
}

// OperationPhases is the life of an operation. Restore can end one in any phase.
var OperationPhases = Table[OperationPhase]{
	{Held, "It is in no queue, and has changed nothing", []Exit[OperationPhase]{
		{Queued, "it is approved, its time has come, and its plan is the one that was shown"},
		{Ended, "it is withdrawn, rejected, expired or refused, or changes only the record"},
	}},
	{Queued, "It waits for its turn", []Exit[OperationPhase]{
		{Planning, "every operation ahead has ended or stepped aside"},
		{Ended, "it is cancelled, or one ahead failed or dropped the record"},
	}},
	{Planning, "It reads GKE, plans, checks its consent, and has the cluster inspected", []Exit[OperationPhase]{
		{Paused, "the cluster is paused"},
		{Deferred, "it was held, makes or removes the cluster, and has missed its window"},
		{Paced, "the project's next free slot for a write is later"},
		{Blocked, "GKE is working on the cluster"},
		{Retrying, "GKE cannot be read, the read may predate the last write, or too many inspections are under way"},
		{Aside, "all that is left waits for GKE to recreate nodes, or a step touches what an earlier operation awaits, or it was held and has missed its window or meets a freeze, " +
			"or it would turn Calico off outside the window, or it has turned that off and lets a delete pass"},
		{Sending, "there is a step to take"},
		{Ended, "nothing is left to do, or it is cancelled, or it may not or cannot go on"},
	}},
	{Paused, "It makes no call", []Exit[OperationPhase]{
		{Planning, "the pause ends, or it is cancelled"},
	}},
	{Deferred, "It makes no call", []Exit[OperationPhase]{
		{Planning, "the window opens, the cluster changes, or it is cancelled"},
	}},
	{Paced, "It holds a slot, and makes no call", []Exit[OperationPhase]{
		{Planning, "the slot comes, or it is cancelled"},
	}},
	{Blocked, "It reads the cluster alone, slowing to once a minute", []Exit[OperationPhase]{
		{Planning, "the cluster has changed, or it is cancelled or paused"},
	}},
	{Retrying, "It backs off, up to a minute", []Exit[OperationPhase]{
		{Planning, "its time comes"},
	}},
	{Aside, "It holds only the fields that it awaits, and later operations run", []Exit[OperationPhase]{
		{Queued, "the window opens, the cluster changes, or another operation ends"},
		{Ended, "it is cancelled, or the record is dropped"},
	}},
	{Sending, "The intent to write is stored, and GKE's answer is not", []Exit[OperationPhase]{
		{Polling, "GKE accepts the write, or its operation is found after a lost reply"},
		{Planning, "there is no answer and no operation, and the write is safe to repeat"},
		{Retrying, "GKE refuses it for now"},
		{Failing, "GKE refuses it for good"},
	}},
	{Polling, "GKE carries out the write", []Exit[OperationPhase]{
		{Planning, "GKE's operation succeeds"},
		{Failing, "GKE's operation fails"},
	}},
	{Failing, "It reads back what was applied before the failure", []Exit[OperationPhase]{
		{Planning, "it has turned Calico off, which must go back on"},
		{Ended, "it has read back, or GKE cannot be read"},
	}},
}
