package cluster

import (
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/plan"
)

// An Effect is the one thing that Advance asks its caller to do. Each has an Answer.
type Effect interface{ effect() }

// An Answer is what came of an Effect.
type Answer interface{ answer() }

// Read asks what stands under the cluster's name. Its answer is a Reading.
type Read struct {
	// Want is the spec that will be planned for, which decides whether a peering
	// or a topic is read too.
	Want *slipwayv1.ClusterSpec
	// Known, if not nil, asks for the cluster alone, and stands in for everything beside it.
	Known *plan.Live
	// ConfirmAbsence asks for a list of the location after a 404.
	ConfirmAbsence bool
	// Operations asks for GKE's operations on the cluster.
	Operations bool

	// When, for which operation and at which Wake it was asked. The answer may
	// come much later, to a record that has changed.
	at          time.Time
	operationID string
	wake        int64
}

// A Reading is what GKE showed.
type Reading struct {
	Read
	Live        plan.Live
	Fingerprint string
	// Unlisted reports that a complete list lacks the cluster too.
	Unlisted   bool
	Operations []*containerpb.Operation
	Versions   *containerpb.ServerConfig
	Err        *CallError
	// FleetCorrections, if not zero, is how many drift corrections have begun
	// lately, and says that no more may.
	FleetCorrections int
}

// ReserveSlot asks for the project's next free slot for a write. Its answer is a Slot.
type ReserveSlot struct{}

// A Slot is when a write may be sent.
type Slot struct{ At time.Time }

// Write asks for a call to be made, but only once the record has been stored, and
// never after the deadline. Its answer is a Reply.
type Write struct {
	Step     plan.Step
	Deadline time.Time
}

// A Reply is GKE's answer to a Write.
type Reply struct {
	Operation GKEOperation
	Err       *CallError
}

// Poll asks how one of GKE's operations is doing. Its answer is a Polled.
type Poll struct{ Operation string }

// Polled is the state of one of GKE's operations.
type Polled struct {
	Operation GKEOperation
	Err       *CallError
}

// Search asks for the operation of a write that got no answer. Its answer is a Found.
type Search struct {
	Method, Pool string
	Sent         time.Time
	// Not is the operations that are known to belong to other writes.
	Not []string

	at time.Time
}

// Found is the result of a Search. Operation is nil if there is none.
type Found struct {
	Search
	Operation *GKEOperation
	Err       *CallError
}

// ListActivity asks what GKE is doing to the cluster. Its answer is an Activity.
type ListActivity struct{}

// Activity is GKE's operations on the cluster; none if they could not be listed.
type Activity struct{ Operations []*containerpb.Operation }

func (Read) effect()         {}
func (ReserveSlot) effect()  {}
func (Write) effect()        {}
func (Poll) effect()         {}
func (Search) effect()       {}
func (ListActivity) effect() {}

func (Reading) answer()  {}
func (Slot) answer()     {}
func (Reply) answer()    {}
func (Polled) answer()   {}
func (Found) answer()    {}
func (Activity) answer() {}

// A GKEOperation is work that Google Cloud does for one write.
type GKEOperation struct {
	// Name is what Poll takes. It is empty if the write needed no operation.
	Name string
	// Start is by Google's clock; zero if it does not say.
	Start time.Time
	Done  bool
	// Err is set if it is done, and failed.
	Err *CallError
}

// A CallError is a call to Google Cloud that failed, or an operation that did.
type CallError struct {
	Kind ErrorKind
	// Reason is what to tell the user, if this ends their operation.
	Reason fault.Reason
	// Internal is whether Google blamed itself. That is usually brief, but it is
	// also how some requests are refused for good.
	Internal bool
	// TimedOut is whether the call's deadline passed, here or at Google.
	TimedOut bool
	// Denied is whether Google said PERMISSION_DENIED, other than for a rate limit.
	Denied bool
	// Message is Google's own words.
	Message string
}

func (e *CallError) Error() string { return e.Message }

// Lasting reports whether the same call is likely to fail again.
func (e *CallError) Lasting() bool { return e.Kind == Refused || e.Kind == NotFound }

// An ErrorKind says what to do about a CallError.
type ErrorKind int

// The kinds. After all but Unanswered, a write is known not to have happened.
const (
	// Unanswered: Google was not reached, or its reply was lost. Look before repeating.
	Unanswered ErrorKind = iota
	// Busy: another operation is running, or we call too often. Wait.
	Busy
	// Stale: the cluster changed since it was read. Read and plan again.
	Stale
	// NodesOutdated: the change must wait until GKE has recreated the nodes.
	NodesOutdated
	// NotFound: there is no such resource.
	NotFound
	// AlreadyExists: there is one of that name.
	AlreadyExists
	// Refused: the same call will fail again.
	Refused
)
