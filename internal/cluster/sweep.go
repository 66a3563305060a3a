package cluster

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/spec"
)

// Sweeps is how the sweeps of a project have gone.
type Sweeps struct {
	// Complete is the start of the last that saw every cluster, or zero.
	Complete time.Time
	// Partial is the start of the last since then that could not list the Unlisted zones, or zero.
	Partial  time.Time
	Unlisted []string
	// Error is why the last failed altogether, if it did.
	Error string
}

// Show adds to a cluster's status what the sweeps say of it. A sweep writes no
// record that it finds unchanged, yet it has read the cluster; so if current says
// that the status is still what the sweeps compare with, it is as fresh as they are.
func (s Sweeps) Show(status *slipwayv1.ClusterStatus, location string, current bool) {
	seen, trouble := s.Complete, s.Error
	switch {
	case (spec.Name{Location: location}).LiesIn(s.Unlisted):
		if trouble == "" {
			trouble = "GKE could not list " + strings.Join(s.Unlisted, ", ")
		}
	case s.Partial.After(seen):
		seen = s.Partial
	}
	if read := status.GetObserveTime(); read != nil && current && seen.After(read.AsTime()) {
		status.ObserveTime = timestamppb.New(seen)
	}
	if trouble != "" {
		status.Conditions = append(status.Conditions, condition("Swept", isFalse, "SweepFailed", "Changes from outside may go unnoticed: "+trouble))
	}
}
