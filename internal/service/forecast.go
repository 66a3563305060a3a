package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

// terms is what a request allows, and what was learnt from GKE for judging it.
type terms struct {
	maxImpact                  slipwayv1.Plan_Impact
	allowPreview, ignoreFreeze bool
	digest                     string
	// preview shows a plan whatever consent it would need.
	preview bool
	// upsert asks for the cluster to exist, whichever fields are named.
	upsert bool

	// Either is nil if it was not needed or GKE did not answer in time. The
	// worker checks everything again, so acceptance can do without.
	fresh    *plan.Live
	versions *containerpb.ServerConfig
}

type consentingRequest interface {
	GetMaxImpact() slipwayv1.Plan_Impact
	GetAllowPreview() bool
	GetIgnoreFreeze() bool
	GetPlanDigest() string
}

func termsOf(r consentingRequest) terms {
	return terms{maxImpact: r.GetMaxImpact(), allowPreview: r.GetAllowPreview(), ignoreFreeze: r.GetIgnoreFreeze(), digest: r.GetPlanDigest()}
}

// patience is how long acceptance waits for what it can do without.
const patience = 2 * time.Second

// consultGKE learns what lets a request be refused at once rather than in its
// operation: the cluster, if a reviewed plan is to be compared; the versions on
// offer, if the request may depend on them.
func (s *Service) consultGKE(ctx context.Context, name spec.Name, patch *slipwayv1.Cluster, t *terms) {
	want := patch.GetSpec()
	switch {
	case t.digest != "":
		s.tryGKE(ctx, name, want, t)
	case patch.GetClass() != "" || want.GetMinVersion() != "" || want.GetReleaseChannel() != 0 ||
		slices.ContainsFunc(want.GetNodePools(), func(p *slipwayv1.NodePool) bool { return p.GetMinVersion()+p.GetImageType() != "" }):
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		t.versions, _ = s.GKE.Versions(ctx, name.Project, name.Location)
	}
}

func (s *Service) tryGKE(ctx context.Context, name spec.Name, want *slipwayv1.ClusterSpec, t *terms) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_ = s.readGKE(ctx, name, want, t)
}

// readGKE reads the cluster and the versions on offer. It runs before the
// transaction, since no lock may be held across a call.
func (s *Service) readGKE(ctx context.Context, name spec.Name, want *slipwayv1.ClusterSpec, t *terms) error {
	current, err := s.Store.View(ctx, name)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	live, err := s.GKE.Read(ctx, name, field.Merge(current.GetEffectiveSpec(), want))
	if err != nil {
		return err
	}
	if t.versions, err = s.GKE.Versions(ctx, name.Project, name.Location); err == nil {
		t.fresh = &live
	}
	return err
}

var errPlanChanged = fault.New(fault.PlanChanged, "planDigest", "this is not the plan that was reviewed; review a new plan and send its digest")

// schedule queues m.op to apply the named fields of the record, unless its plan
// is more than the request allows. The record's resource was old before.
func (m *mutation) schedule(old *slipwayv1.Cluster, named field.Set, t terms) error {
	op, want := m.op, m.c.Resource.GetEffectiveSpec()
	forecast, err := m.forecast(old, want, named, t)
	if err != nil {
		return err
	}
	if err := m.checkSuccessors(forecast, named); err != nil {
		return err
	}
	op.Want, op.Fields = want, named
	op.MaxImpact, op.AllowPreview, op.IgnoreFreeze, op.PlanDigest = t.maxImpact, t.allowPreview, t.ignoreFreeze, t.digest
	op.WasProtected, op.LeftProtected = old.GetDeletionProtection(), m.c.Resource.GetDeletionProtection()
	op.Accept(forecast)
	// The forecast cannot see what the operations ahead will do to these pools.
	for _, path := range field.Diff(m.c.Applied, want).Union(field.Diff(old.GetEffectiveSpec(), want)) {
		if pool, ok := path.PoolName(); ok && !slices.Contains(op.Pools, pool) {
			op.Pools = append(op.Pools, pool)
		}
	}
	m.plan = forecast.Proto()
	m.plan.Warnings = op.Metadata.GetWarnings()
	if len(m.allocated) > 0 {
		// A plan reserves nothing, so which free blocks it showed is no part of the review.
		unallocated, _ := m.forecast(old, field.Overlay(want, nil, m.allocated), named, t) // it fails only where the first did
		m.plan.Digest, op.PlanDigest = unallocated.Proto().GetDigest(), ""
	}

	switch {
	case t.preview && forecast.Replaces && op.WasProtected:
		m.plan.Warnings = append(m.plan.Warnings, &slipwayv1.Warning{
			Field: "deletionProtection", Message: "the cluster is protected; set this to false in a request of its own before replacing it",
		})
		fallthrough
	case t.preview:
		return forecast.Refusals.Err()
	case t.digest != "" && t.fresh != nil && t.digest != m.plan.GetDigest():
		return errPlanChanged
	}
	if err := forecast.Check(plan.Consent{MaxImpact: t.maxImpact, IgnoreFreeze: t.ignoreFreeze, Protected: op.WasProtected}); err != nil {
		return err
	}
	return m.enqueue()
}

// forecast plans against the latest read, as the worker will against its own.
func (m *mutation) forecast(old *slipwayv1.Cluster, want *slipwayv1.ClusterSpec, named field.Set, t terms) (plan.Plan, error) {
	c := *m.c
	if t.fresh != nil {
		c.Presence, c.Live = c.PresenceOf(t.fresh.Cluster), *t.fresh
	}
	ahead := len(c.Queue) > 0
	switch {
	case ahead:
		named = lookPastQueue(&c, old.GetEffectiveSpec(), want, named)
	case t.fresh != nil && c.Presence == store.Foreign:
		return plan.Plan{}, store.ErrNameTaken(c.Name)
	case t.fresh != nil && c.Presence == store.Claimed:
		return plan.Plan{}, store.ErrClaimed(c.Live.Cluster)
	case c.Missing() && m.op.Verb() != slipwayv1.OperationMetadata_RECONCILE:
		return plan.Plan{}, store.ErrMissing
	}
	in := c.Input(want, named, m.now)
	in.Versions, in.AllowPreview = t.versions, t.allowPreview
	if ahead {
		in.UID = "" // the label is their business
	}
	return plan.Compute(in), nil
}

// lookPastQueue makes c what it will be once its open operations have
// succeeded, and returns the named fields that they do not already answer for.
func lookPastQueue(c *store.Cluster, before, want *slipwayv1.ClusterSpec, named field.Set) field.Set {
	var pending field.Set
	remade := !c.EverRan || c.Live.Cluster == nil
	for _, op := range c.Queue {
		if op.Verb() == slipwayv1.OperationMetadata_CORRECT {
			pending = pending.Union(op.Fields)
		}
		pending, remade = pending.Union(field.Diff(c.Applied, op.Want).Within(op.Fields)), remade || op.MayReplace
	}
	changed := field.Diff(before, want)
	c.Owned = field.Combine(c.Owned, before)
	if remade || len(changed.Within(pending)) > 0 {
		c.Applied, c.Live, c.EverRan = before, plan.Projected(c.Name, before), true
		return changed
	}
	untouched := field.Leaves(want).Union(field.Diff(c.Applied, want)).Within(named).Without(pending)
	c.Applied = field.Overlay(c.Applied, before, pending)
	return untouched.Union(changed)
}

// checkSuccessors refuses to delete a pool while another, which may be meant to
// take over its work, was never made and is not on its way.
func (m *mutation) checkSuccessors(forecast plan.Plan, named field.Set) error {
	if forecast.Impact() != slipwayv1.Plan_DELETE_NODE_POOL {
		return nil
	}
	for _, op := range m.c.Queue {
		named = named.Union(op.Fields)
	}
	missing := m.c.Unapplied().Without(named)
	for _, pool := range m.c.Resource.GetEffectiveSpec().GetNodePools() {
		if path := field.Pool(pool.GetName()); missing.Covers(path) {
			return fault.New(fault.WrongState, path, "this pool was never made, and new pools come before old ones go; reconcile first, or name it in this request too")
		}
	}
	return nil
}
