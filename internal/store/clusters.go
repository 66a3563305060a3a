package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/db"
)

// Counters is what moves when a record does.
type Counters db.ClusterCountersRow

// Record returns the named record as it was at one moment, or nil. It takes no lock.
func (s Reader) Record(ctx context.Context, name spec.Name) (*cluster.Record, error) {
	for {
		row, err := s.q.ClusterByName(ctx, name.String())
		if err != nil {
			return nil, ignoreNoRows(err)
		}
		open, err := s.q.OpenOperations(ctx, row.UID)
		if err != nil {
			return nil, err
		}
		// The operations came from a later snapshot, and belong to the row only if it has not been saved since.
		switch now, err := s.q.ClusterCounters(ctx, row.UID); {
		case err != nil:
			return nil, ignoreNoRows(err)
		case now.Saves == row.Saves:
			return decodeRecord(row, open)
		}
	}
}

// BeginPass starts a pass over a cluster, and so fences off every earlier one.
func (s Reader) BeginPass(ctx context.Context, uid string) (*cluster.Record, error) {
	row, err := s.q.BeginPass(ctx, db.BeginPassParams{UID: uid, Format: format})
	if errors.Is(err, pgx.ErrNoRows) { // it is gone, or of a newer format, which decoding reports
		row, err = s.q.ClusterByUID(ctx, uid)
	}
	if err != nil {
		return nil, notFound(err)
	}
	return s.withQueue(ctx, row)
}

// LockName orders the requests for one name, whether or not it has a record, and
// locks the record. Its counters are zero if there is none.
func (t *Tx) LockName(ctx context.Context, name spec.Name) (Counters, error) {
	if err := t.later.LockKey(ctx, name.String()); err != nil {
		return Counters{}, err
	}
	row, err := t.q.LockClusterByName(ctx, name.String())
	return Counters(row), ignoreNoRows(err)
}

// Lock locks a record until the transaction ends.
func (t *Tx) Lock(ctx context.Context, uid string) (Counters, error) {
	row, err := t.q.LockCluster(ctx, uid)
	return Counters(row), notFound(err)
}

// LockedRecord returns a record that the transaction has locked.
func (t *Tx) LockedRecord(ctx context.Context, uid string) (*cluster.Record, error) {
	row, err := t.q.ClusterByUID(ctx, uid)
	if err != nil {
		return nil, notFound(err)
	}
	return t.withQueue(ctx, row)
}

func (s Reader) withQueue(ctx context.Context, row db.Cluster) (*cluster.Record, error) {
	open, err := s.q.OpenOperations(ctx, row.UID)
	if err != nil {
		return nil, err
	}
	return decodeRecord(row, open)
}

func decodeRecord(row db.Cluster, open []db.Operation) (*cluster.Record, error) {
	var x codec
	if row.Format > format {
		x.note(fmt.Errorf("%w: its format is %d", ErrNewerFormat, row.Format))
	}
	name, err := spec.ParseName(row.Name)
	x.note(err)
	memory := decodeJSON[storedMemory](&x, row.Memory)
	r := &cluster.Record{
		Name: name, Resource: decode[slipwayv1.Cluster](&x, row.Resource), ClassSpec: decode[slipwayv1.ClusterSpec](&x, row.ClassSpec),
		Wake: row.Wake, Saves: row.Saves, Pass: row.Pass,
		Actual: cluster.Actual{
			Status:      x.decodeStatus(row.Status, row.Observed),
			Applied:     decode[slipwayv1.ClusterSpec](&x, row.Applied),
			Owned:       decode[slipwayv1.ClusterSpec](&x, row.Owned),
			Predecessor: x.decodeLive(row.Predecessor),
			Fingerprint: row.Fingerprint, ObservedWake: row.ObservedWake, Memory: memory.Memory,
		},
	}
	if live := x.decodeLive(row.Observation); live != nil {
		r.Live = *live
	}
	if groups := slices.Sorted(maps.Keys(r.Live.GroupSizes)); len(groups) == len(memory.GroupSizes) {
		for i, group := range groups {
			r.Live.GroupSizes[group] = memory.GroupSizes[i]
		}
	}
	for _, opRow := range open {
		op, work := x.operation(opRow), decodeJSON[storedWork](&x, opRow.Work)
		if op.Want, op.Work = decode[slipwayv1.ClusterSpec](&x, opRow.Want), work.Work; op.Phase == "" {
			r.UpgradeOperation(op, work.Format2Work)
		}
		r.Queue = append(r.Queue, op)
	}
	if r.Phase == "" {
		r.Upgrade(memory.Format2Memory)
	}
	if x.note(checkUnderstood(r)); x.err != nil {
		return nil, fmt.Errorf("read the record of %s: %w", row.Name, x.err)
	}
	return r, nil
}

// A LastRead is the latest attempt to read a cluster from GKE.
type LastRead = db.LastReadRow

// LastRead returns which wake the cluster's job has answered, and with what error.
func (s *Store) LastRead(ctx context.Context, uid string) (LastRead, error) {
	read, err := s.q.LastRead(ctx, uid)
	return read, notFound(err)
}

// Insert stores a new record's name and resource. StartJob must follow.
func (t *Tx) Insert(ctx context.Context, r *cluster.Record) error {
	if err := t.later.EnsureProject(ctx, r.Name.Project); err != nil {
		return err
	}
	p, err := resourceColumns(r)
	if err != nil {
		return err
	}
	return t.later.InsertCluster(ctx, db.InsertClusterParams{
		UID: p.UID, Name: r.Name.String(), Project: r.Name.Project, Location: r.Name.Location, State: p.State,
		Resource: p.Resource, Team: p.Team, Class: p.Class, Labels: p.Labels, Annotations: p.Annotations,
		DeletionProtection: p.DeletionProtection, DriftPolicy: p.DriftPolicy,
		CreateTime: r.Resource.GetCreateTime().AsTime(), UpdateTime: p.UpdateTime, ExpireTime: p.ExpireTime,
		MaxNodes: p.MaxNodes, ClassSpec: p.ClassSpec, ClassDigest: p.ClassDigest, Format: p.Format, DueIn: p.DueIn,
	})
}

// SaveResource stores what was asked for, and the state. StartJob must follow.
func (t *Tx) SaveResource(ctx context.Context, r *cluster.Record) error {
	p, err := resourceColumns(r)
	if err != nil {
		return err
	}
	return t.later.SaveResource(ctx, p)
}

func resourceColumns(r *cluster.Record) (db.SaveResourceParams, error) {
	var x codec
	c := r.Resource
	p := db.SaveResourceParams{
		UID: r.UID(), State: r.State().String(), Resource: x.encode(c), Team: c.GetTeam(), Class: c.GetClass(),
		Labels: encodeJSON(&x, c.GetEffectiveSpec().GetLabels()), Annotations: encodeJSON(&x, c.GetAnnotations()),
		DeletionProtection: c.GetDeletionProtection(), DriftPolicy: c.GetDriftPolicy().String(),
		UpdateTime: c.GetUpdateTime().AsTime(), ExpireTime: optionalTime(c.GetExpireTime()),
		MaxNodes: int64(r.MaxNodes()), ClassSpec: x.encode(r.ClassSpec), Format: format, DueIn: WatchdogDelay,
		ClassDigest: c.GetClassDigest(), PauseEndTime: optionalTime(c.GetPause().GetEndTime()),
	}
	return p, x.err
}

// SaveActual stores what is known of the real cluster, and the state. The
// cluster's job is started at due, unless that is zero.
func (t *Tx) SaveActual(ctx context.Context, r *cluster.Record, verdict cluster.Verdict, due time.Time) error {
	j, err := Judgement{Resource: r.Resource, Status: r.Status, Verdict: verdict}.columns()
	x := codec{err}
	observed := r.Status.GetObserved()
	p := db.SaveActualParams{
		UID: r.UID(), State: r.State().String(), Status: x.encodeBasicStatus(r.Status), Observed: x.encode(observed),
		Applied: x.encode(r.Applied), Owned: x.encode(r.Owned),
		Observation: x.encodeLive(&r.Live), Predecessor: x.encodeLive(r.Predecessor),
		Memory: encodeJSON(&x, storedMemory{Memory: r.Memory, Format2Memory: r.Format2()}), Fingerprint: r.Fingerprint, ObservedWake: r.ObservedWake,
		Mode: observed.GetMode().String(), Dataplane: observed.GetNetworking().GetDataplane().String(),
		ReleaseChannel: observed.GetReleaseChannel().String(), Version: r.Status.GetControlPlaneVersion(),
		Drifted: len(r.Status.GetDrift()) > 0, MaxNodes: int64(r.MaxNodes()),
		ClassDigest: j.ClassDigest, PauseEndTime: j.PauseEndTime, NodeVersion: j.NodeVersion, Conditions: j.Conditions,
		PolicyDigest: j.PolicyDigest, Violations: j.Violations,
	}
	if x.err != nil {
		return x.err
	}
	if !due.IsZero() {
		p.DueIn = new(time.Until(due))
	}
	return t.later.SaveActual(ctx, p)
}

// SaveSizes stores records that cluster.Record.Autoscaled has returned, each in one small write.
func (s *Store) SaveSizes(ctx context.Context, records []*cluster.Record) error {
	return s.Update(ctx, func(tx *Tx) (err error) {
		for _, r := range records {
			err = errors.Join(err, tx.saveSizes(ctx, r))
		}
		return err
	})
}

func (t *Tx) saveSizes(ctx context.Context, r *cluster.Record) error {
	memory := storedMemory{Memory: r.Memory, Format2Memory: r.Format2()}
	for _, group := range slices.Sorted(maps.Keys(r.Live.GroupSizes)) {
		memory.GroupSizes = append(memory.GroupSizes, r.Live.GroupSizes[group])
	}
	var x codec
	p := db.SaveSizesParams{
		UID: r.UID(), Saves: r.Saves, Status: x.encodeBasicStatus(r.Status), Memory: encodeJSON(&x, memory),
		Fingerprint: r.Fingerprint, MaxNodes: int64(r.MaxNodes()),
	}
	if x.err != nil {
		return x.err
	}
	return t.later.SaveSizes(ctx, p)
}

// Drop removes a record and its revisions. Its operations, events and request ids stay.
func (t *Tx) Drop(ctx context.Context, r *cluster.Record) error {
	if err := t.later.OrphanRequests(ctx, r.Name.String()); err != nil {
		return err
	}
	return t.later.DeleteCluster(ctx, r.UID())
}

// UIDs returns the id of every record.
func (s *Store) UIDs(ctx context.Context) ([]string, error) { return s.q.ClusterUIDs(ctx) }
