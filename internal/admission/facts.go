package admission

import (
	"net/netip"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
)

// Facts is what a decision depends on beside the record. Only the ids and Rehearsal
// must be there from the start. Decide asks for each of the others with a *Need, and only
// after the change has passed the checks that make it safe to look them up.
type Facts struct {
	// UID and OperationID are unused ids, for a record and an operation.
	UID, OperationID string
	// Rehearsal is whether the decision is only to be shown, and not stored.
	Rehearsal bool
	GKE       *GKEFacts
	// Blocks holds the reservations that overlap each range that was asked about.
	Blocks map[AddressRange][]ReservedBlock
	// Usage holds, by team, what its other clusters take of its quota.
	Usage map[string]Usage
	// Revisions holds those that were asked for; nil for one that is not kept.
	Revisions map[RevisionKey]*slipwayv1.Cluster
	// Operations holds those that were asked for, by id, each with its hold; nil for one that is not known.
	Operations map[string]*cluster.Operation
	Held       *HeldCounts
	Inspected  *cluster.Inspected
}

// GKEFacts is what GKE said. Either field is nil if it was not asked for, and
// Versions also if GKE did not answer.
type GKEFacts struct {
	Reading  *cluster.Reading
	Versions *containerpb.ServerConfig
}

// An AddressRange is a part of a network.
type AddressRange struct {
	Network string
	Prefix  netip.Prefix
}

// A ReservedBlock is a block of addresses, and the name of the cluster that holds it.
type ReservedBlock struct {
	Prefix netip.Prefix
	Holder string
}

// Usage is how much of its quota a team has taken.
type Usage struct{ Clusters, Nodes int }

// HeldCounts is how many operations are held for the cluster, and for the caller.
type HeldCounts struct{ OfCluster, OfCaller int }

// A Need is the error of a decision that lacks facts. Add them, and decide again.
type Need struct {
	GKE    *GKENeed
	Blocks []AddressRange
	// Usage, if not empty, is a team.
	Usage    string
	Revision *RevisionKey
	// Operation, if not empty, is an id.
	Operation string
	Held      bool
	Inspect   *cluster.Inspect
}

func (*Need) Error() string { return "the decision needs more facts" }

// A GKENeed asks for the cluster as GKE has it now, or if Read is nil, just for the versions on offer.
type GKENeed struct {
	Read *cluster.Read
	// Optional says that the decision will do without. The worker checks
	// everything again, so an answer only lets a change be refused sooner.
	Optional bool
}

// askGKE returns the facts from GKE, or the need for them.
func (d *decider) askGKE(need GKENeed) (GKEFacts, error) {
	if d.facts.GKE == nil {
		return GKEFacts{}, &Need{GKE: &need}
	}
	return *d.facts.GKE, nil
}

// askBlocks returns the need for those of the ranges that the facts lack, or nil.
func (d *decider) askBlocks(ranges ...AddressRange) error {
	var need Need
	for _, r := range ranges {
		if _, known := d.facts.Blocks[r]; !known {
			need.Blocks = append(need.Blocks, r)
		}
	}
	if need.Blocks == nil {
		return nil
	}
	return &need
}
