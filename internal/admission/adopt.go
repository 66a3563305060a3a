package admission

import (
	"cmp"
	"slices"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

// adopt makes a record for a cluster that exists, with an operation that only labels it.
func (d *decider) adopt() error {
	if err := d.requireNoRecord(); err != nil {
		return err
	}
	d.newRecord()
	r, given := d.Record, d.change.GetPatch()
	live, err := d.readToAdopt(given.GetSpec())
	if err != nil {
		return err
	}
	patch := &slipwayv1.Cluster{Team: given.GetTeam(), Spec: given.GetSpec(), DriftPolicy: cmp.Or(given.GetDriftPolicy(), slipwayv1.Cluster_REPORT)}
	if len(field.Leaves(given.GetSpec())) == 0 {
		patch.Spec = settings.All.Derive(d.name, live)
	}
	e, err := parseEdit(patch, nil)
	if err != nil {
		return err
	}
	id := live.Cluster.GetId()
	r.Live, r.Memory = live, cluster.Memory{Phase: cluster.Established, Presence: cluster.Ours, GKEID: id, RanID: id}
	r.Rolls = settings.TrackOutsideCalico(nil, plan.Live{}, live, time.Time{}, d.now)
	r.Status = &slipwayv1.ClusterStatus{Observed: settings.All.Observe(live), NodePools: plan.Pools(live, patch.GetSpec())}
	rev, err := d.revise(e)
	if err != nil {
		return err
	}
	// Taken as applied, so that any difference shows as drift and nothing is written for it.
	r.Applied, r.Owned = r.Resource.GetEffectiveSpec(), r.Resource.GetEffectiveSpec()
	r.Status.Drift = cluster.ShowDrift(r.Drift(nil, d.now))

	d.newOperation(slipwayv1.OperationMetadata_ADOPT, rev.warnings)
	if err := d.schedule(revision{old: r.Resource, next: r.Resource}, field.Set{cluster.OwnerLabelPath}, ""); err != nil {
		return err
	}
	d.Plan.RecordChanges = rev.changes()
	// GKE has these blocks already, so a clash is no reason to refuse.
	d.Reservations = slices.Concat(settings.AddressReservations(d.name, d.placed(r.Resource)), settings.AddressReservations(d.name, r.Status.GetObserved()))
	d.noteAccepted("an existing cluster")
	return d.checkQuota()
}

// readToAdopt returns the cluster, if it can be adopted.
func (d *decider) readToAdopt(given *slipwayv1.ClusterSpec) (plan.Live, error) {
	// The read puts text from the spec into URLs.
	if invalid, _ := settings.All.Validate(d.name, given, d.now); len(invalid) > 0 {
		return plan.Live{}, invalid.Err()
	}
	gke, err := d.askGKE(GKENeed{Read: new(d.Record.ReadFor(given, d.now))})
	if err != nil {
		return plan.Live{}, err
	}
	if gke.Reading == nil { // it is being decided again under a lock, where GKE is never called
		return plan.Live{}, fault.New(fault.Unavailable, "", "the cluster has yet to be read; try again")
	}
	switch live := gke.Reading.Live; {
	case gke.Reading.Err != nil:
		return live, gke.Reading.Err
	case live.Cluster == nil:
		return live, fault.New(fault.NotFound, "name", "GKE has no cluster %s; list the project's unmanaged clusters to find its name", d.name)
	case live.Cluster.GetResourceLabels()[settings.OwnerLabel] != "":
		return live, cluster.ErrClaimed(live.Cluster)
	case !cluster.Runs(live.Cluster):
		return live, fault.New(fault.WrongState, "name", "GKE shows the cluster as %s; only a running one can be adopted", live.Cluster.GetStatus())
	default:
		return live, nil
	}
}
