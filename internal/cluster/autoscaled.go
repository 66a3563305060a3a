package cluster

import (
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
)

// A Sighting is what a sweep's lists show of one cluster.
type Sighting struct {
	// Fingerprint is a hash of the cluster, a slash, and a hash of its GroupSizes.
	Fingerprint string
	GroupSizes  map[string]int32
	// At is when the lists were asked for.
	At time.Time
}

// OnlyResizes reports whether it differs from an earlier fingerprint in the sizes of groups at most.
func (s Sighting) OnlyResizes(fingerprint string) bool {
	was, _, _ := strings.Cut(fingerprint, "/")
	is, _, _ := strings.Cut(s.Fingerprint, "/")
	return was == is
}

// Autoscaled returns the record with the sizes in a sighting, if only GKE's autoscaler
// has moved since the last read. That is no drift and no news, so it needs no read.
// It returns nil if there is anything else for the cluster's job to look at.
func (r *Record) Autoscaled(seen Sighting) *Record {
	atRest := r.Presence == Ours && len(r.Queue) == 0 && r.ReadError == "" && r.Wake == r.ObservedWake
	if !atRest || !seen.OnlyResizes(r.Fingerprint) || r.Status.GetObserveTime().AsTime().After(seen.At) {
		return nil
	}
	for _, pool := range r.Live.Cluster.GetNodePools() {
		if !autoscalerExplains(pool, r.Live.GroupSizes, seen.GroupSizes) {
			return nil
		}
	}
	scaled := r.Clone()
	scaled.Live.GroupSizes, scaled.Fingerprint = seen.GroupSizes, seen.Fingerprint
	scaled.notePoolSizes()
	scaled.Status = field.ShallowCopy(r.Status)
	scaled.Status.NodePools = plan.Pools(scaled.Live, r.Owned)
	return scaled
}

func autoscalerExplains(pool *containerpb.NodePool, before, after map[string]int32) bool {
	for _, group := range pool.GetInstanceGroupUrls() {
		was, wasThere := before[group]
		is, isThere := after[group]
		if wasThere != isThere || was != is && !pool.GetAutoscaling().GetEnabled() {
			return false
		}
	}
	return true
}
