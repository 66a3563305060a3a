package store

import (
	"context"
	"fmt"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/db"
)

// Cluster returns the named record.
func (s *Store) Cluster(ctx context.Context, name spec.Name) (*Cluster, error) {
	row, err := s.q.ClusterByName(ctx, name.String())
	if err != nil {
		return nil, notFound(err)
	}
	return loadCluster(ctx, s.q, row)
}

// Claim starts a pass over a cluster, and so fences off every earlier one.
func (s *Store) Claim(ctx context.Context, uid string) (*Cluster, error) {
	row, err := s.q.ClaimCluster(ctx, uid)
	if err != nil {
		return nil, notFound(err)
	}
	return loadCluster(ctx, s.q, row)
}

// LockName orders the requests for one name, whether or not it has a record,
// and returns the record, locked, or nil.
func (t *Tx) LockName(ctx context.Context, name spec.Name) (*Cluster, error) {
	if err := t.q.LockKey(ctx, name.String()); err != nil {
		return nil, err
	}
	row, err := t.q.LockClusterByName(ctx, name.String())
	if err != nil {
		return nil, ignoreNoRows(err)
	}
	return loadCluster(ctx, t.q, row)
}

// Lock returns a record, locked until the transaction ends.
func (t *Tx) Lock(ctx context.Context, uid string) (*Cluster, error) {
	row, err := t.q.LockCluster(ctx, uid)
	if err != nil {
		return nil, notFound(err)
	}
	return loadCluster(ctx, t.q, row)
}

func loadCluster(ctx context.Context, q *db.Queries, row db.Cluster) (*Cluster, error) {
	var x codec
	name, err := spec.ParseName(row.Name)
	x.note(err)
	c := &Cluster{
		Name: name, Resource: decode[slipwayv1.Cluster](&x, row.Resource), Wake: row.Wake, Epoch: row.Epoch,
		ClassSpec: decode[slipwayv1.ClusterSpec](&x, row.ClassSpec),
		Actual: Actual{
			Status:      x.decodeStatus(row.Status, row.Observed),
			Applied:     decode[slipwayv1.ClusterSpec](&x, row.Applied),
			Owned:       decode[slipwayv1.ClusterSpec](&x, row.Owned),
			Predecessor: x.decodeLive(row.Predecessor),
			Fingerprint: row.Fingerprint, ObservedWake: row.ObservedWake,
			Memory: decodeJSON[Memory](&x, row.Memory),
		},
	}
	if live := x.decodeLive(row.Observation); live != nil {
		c.Live = *live
	}
	open, err := q.OpenOperations(ctx, row.UID)
	if err != nil {
		return nil, err
	}
	for _, op := range open {
		c.Queue = append(c.Queue, x.operation(op))
	}
	if x.err != nil {
		return nil, fmt.Errorf("read the record of %s: %w", row.Name, x.err)
	}
	return c, nil
}

// Insert stores a new record's name and resource.
func (t *Tx) Insert(ctx context.Context, c *Cluster) error {
	if err := t.q.EnsureProject(ctx, c.Name.Project); err != nil {
		return err
	}
	p, err := resourceColumns(c)
	if err != nil {
		return err
	}
	return t.q.InsertCluster(ctx, db.InsertClusterParams{
		UID: p.UID, Name: c.Name.String(), Project: c.Name.Project, Location: c.Name.Location, State: p.State,
		Resource: p.Resource, Team: p.Team, Class: p.Class, Labels: p.Labels, Annotations: p.Annotations,
		DeletionProtection: p.DeletionProtection, DriftPolicy: p.DriftPolicy,
		CreateTime: c.Resource.GetCreateTime().AsTime(), UpdateTime: p.UpdateTime, ExpireTime: p.ExpireTime, MaxNodes: p.MaxNodes, ClassSpec: p.ClassSpec,
	})
}

// SaveResource stores what was asked for, and the state.
func (t *Tx) SaveResource(ctx context.Context, c *Cluster) error {
	p, err := resourceColumns(c)
	if err != nil {
		return err
	}
	return t.q.SaveResource(ctx, p)
}

func resourceColumns(c *Cluster) (db.SaveResourceParams, error) {
	var x codec
	r := c.Resource
	p := db.SaveResourceParams{
		UID: c.UID(), State: c.State().String(), Resource: x.encode(r), Team: r.GetTeam(), Class: r.GetClass(),
		Labels: encodeJSON(&x, r.GetEffectiveSpec().GetLabels()), Annotations: encodeJSON(&x, r.GetAnnotations()),
		DeletionProtection: r.GetDeletionProtection(), DriftPolicy: r.GetDriftPolicy().String(),
		UpdateTime: r.GetUpdateTime().AsTime(), ExpireTime: optionalTime(r.GetExpireTime()),
		MaxNodes: int64(c.MaxNodes(r)), ClassSpec: x.encode(c.ClassSpec),
	}
	return p, x.err
}

// SaveActual stores what is known of the real cluster, and the state. The
// cluster is woken at due, unless that is zero; while it has open operations,
// soon enough to replace a job that was lost.
func (t *Tx) SaveActual(ctx context.Context, c *Cluster, due time.Time) error {
	var x codec
	observed := c.Status.GetObserved()
	p := db.SaveActualParams{
		UID: c.UID(), State: c.State().String(), Status: x.encodeBasicStatus(c.Status), Observed: x.encode(observed),
		Applied: x.encode(c.Applied), Owned: x.encode(c.Owned),
		Observation: x.encodeLive(&c.Live), Predecessor: x.encodeLive(c.Predecessor),
		Memory: encodeJSON(&x, c.Memory), Fingerprint: c.Fingerprint, ObservedWake: c.ObservedWake,
		Mode: observed.GetMode().String(), Dataplane: observed.GetNetworking().GetDataplane().String(),
		ReleaseChannel: observed.GetReleaseChannel().String(), Version: c.Status.GetControlPlaneVersion(),
		Drifted: len(c.Status.GetDrift()) > 0, MaxNodes: int64(c.MaxNodes(c.Resource)),
	}
	if x.err != nil {
		return x.err
	}
	if watchdog := time.Now().Add(watchdogDelay); len(c.Queue) > 0 && (due.IsZero() || due.After(watchdog)) {
		due = watchdog
	}
	if !due.IsZero() {
		p.DueIn = new(time.Until(due))
	}
	return t.q.SaveActual(ctx, p)
}

// Drop removes a record and its history. Its operations and request ids stay.
func (t *Tx) Drop(ctx context.Context, c *Cluster) error {
	if err := t.q.OrphanRequests(ctx, c.Name.String()); err != nil {
		return err
	}
	return t.q.DeleteCluster(ctx, c.UID())
}

// UIDs returns the id of every record.
func (s *Store) UIDs(ctx context.Context) ([]string, error) { return s.q.ClusterUIDs(ctx) }

// Fence makes any pass that is under way over the cluster fail to commit.
func (t *Tx) Fence(ctx context.Context, c *Cluster) error { return t.q.FenceCluster(ctx, c.UID()) }
