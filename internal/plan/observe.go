package plan

import (
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// Observe returns the live cluster in the shape of a spec, or nil if there is
// none. It leaves out what changes by itself: the sizes of autoscaled pools,
// and Autopilot's pools.
func (c *Catalog) Observe(live Live) *slipwayv1.ClusterSpec {
	if live.Cluster == nil {
		return nil
	}
	if live.observedOf == live.Cluster {
		return field.Clone(live.observed)
	}
	s := &slipwayv1.ClusterSpec{}
	read(c.cluster, live, live.Cluster, s)
	for _, g := range live.Pools() {
		pool := &slipwayv1.NodePool{Name: g.GetName()}
		read(c.pool, live, g, pool)
		s.NodePools = append(s.NodePools, pool)
	}
	return c.Normalize(s)
}

// WithObservation returns a read that remembers what Observe makes of it. That is a third
// of the cost of a plan, and a worker needs it for the plan, the status and the drift.
func (c *Catalog) WithObservation(live Live) Live {
	live.observedOf = nil
	live.observed, live.observedOf = c.Observe(live), live.Cluster
	return live
}

func read[S, G proto.Message](settings []*Setting[S, G], live Live, g G, s S) {
	for _, set := range settings {
		if set.legible(g) {
			set.Read(live, g, s)
		}
	}
}

// Illegible returns the fields for which GKE reports a value that our client does not know.
func (c *Catalog) Illegible(live Live) field.Set {
	unknown := illegible(c.cluster, "", live.Cluster)
	for _, g := range live.Pools() {
		unknown = append(unknown, illegible(c.pool, g.GetName(), g)...)
	}
	return unknown
}

func illegible[S, G proto.Message](settings []*Setting[S, G], pool string, g G) field.Set {
	return fieldsWhere(settings, pool, func(set *Setting[S, G]) []*spec.Field {
		if set.legible(g) {
			return nil
		}
		return set.Fields
	})
}

// A Derivation is the cluster or one pool, on its way to a spec to adopt it by.
type Derivation[S, G proto.Message] struct {
	Live Live
	GKE  G
	// Spec starts as what was read. ClusterSpec is the cluster's so far, and Observed what that started as.
	Spec                  S
	ClusterSpec, Observed *slipwayv1.ClusterSpec
}

// Drop leaves the fields out of the spec.
func (d *Derivation[S, G]) Drop(fields ...*spec.Field) { spec.Clear(d.Spec, fields...) }

func (d *Derivation[S, G]) run(settings []*Setting[S, G]) {
	for _, set := range settings {
		if set.Derive != nil {
			set.Derive(d)
		}
	}
}

// Derive returns a valid spec that the live cluster already matches, to adopt
// it by. It leaves out what GKE and other tools own, what is over in time
// (versions, exclusions), and whatever a spec could not say.
func (c *Catalog) Derive(name spec.Name, live Live) *slipwayv1.ClusterSpec {
	observed := c.Observe(live)
	if observed == nil {
		return nil
	}
	s, livePools := field.Clone(observed), livePoolsByName(live.Cluster)
	(&Derivation[*slipwayv1.ClusterSpec, *containerpb.Cluster]{live, live.Cluster, s, s, observed}).run(c.cluster)
	s.NodePools = where(s.GetNodePools(), func(pool *slipwayv1.NodePool) bool {
		return !livePools[pool.GetName()].GetAutoscaling().GetAutoprovisioned()
	})
	for _, pool := range s.GetNodePools() {
		(&Derivation[*slipwayv1.NodePool, *containerpb.NodePool]{live, livePools[pool.GetName()], pool, s, observed}).run(c.pool)
	}
	return c.withoutInvalid(name, c.WithoutAutopilotsOwn(s))
}

// withoutInvalid drops the settings that GKE allows, or once did, and we refuse.
// It drops each whole: authorized networks without their ranges would revoke them.
func (c *Catalog) withoutInvalid(name spec.Name, s *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	s = c.Normalize(s)
	for {
		violations, _ := c.Validate(name, s, time.Time{})
		if len(violations) == 0 {
			return s
		}
		invalid := mapped(violations, func(v fault.Violation) field.Path { return c.unitOf(v.Field) })
		valid := field.Overlay(s, nil, wholeEntries(invalid))
		if len(field.Diff(s, valid)) == 0 {
			return s
		}
		s = valid
	}
}

// unitOf returns the part of a spec that stands or falls with the path.
func (c *Catalog) unitOf(path field.Path) field.Path {
	for _, set := range c.cluster {
		if unit, ok := set.unit(field.Spec, path); ok {
			return unit
		}
	}
	pool, _ := path.PoolName()
	for _, set := range c.pool {
		if unit, ok := set.unit(field.Pool(pool), path); ok {
			return unit
		}
	}
	return path
}
