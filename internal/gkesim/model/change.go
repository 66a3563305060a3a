//nolint:staticcheck // GKE still reads and fills its deprecated fields.
package model

import (
	"cmp"
	"slices"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"github.com/google/uuid"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/status"
)

// WreckLifetime is how long GKE keeps a cluster whose creation failed.
const WreckLifetime = 14 * 24 * time.Hour

// A Change is what one operation does to a cluster.
type Change struct {
	Type pb.Operation_Type
	// Pool is the operation's target, or empty if that is the whole cluster.
	Pool string
	// RecreatesNodes says that the target's nodes are replaced at once, whatever the maintenance policy.
	RecreatesNodes bool

	// admit checks what only has to hold when the request arrives, such as its etag.
	admit func(*Cluster) error
	// edit runs on a copy, once to judge the request and again when the operation ends,
	// because operations on other pools may end in between.
	edit func(Env, *Cluster) error
	// spoil leaves what a failure leaves behind.
	spoil func(*Cluster, *status.Status)
}

// Accepted is a change that GKE has agreed to try.
type Accepted struct {
	Change
	// During is the cluster while the operation runs, and After is how it is expected to end.
	During, After *Cluster
	// Doom is the error that the operation will end with, if any.
	Doom error
}

// stateRules hold of every cluster that GKE accepts.
var stateRules = []func(Env, *Cluster) error{
	checkLocations, checkAutopilot, checkDataplane, checkDNS, checkAddons, checkEndpoints, checkLabels,
	checkMetrics, checkNotifications, checkIdentity, checkEncryption, checkAutoscaling, checkRangeSharing,
	checkAuthorizedNetworks, checkLinuxPool, checkExtendedChannel,
}

// transitionRules limit how a live cluster may change.
var transitionRules = []func(before, after *Cluster) error{checkDataplaneChange, checkDNSChange}

// lateRules are those that GKE notices only inside the operation.
var lateRules = []func(Env, *Cluster) error{
	checkReservedNetworks, checkRangeConflicts, checkControlPlaneConflicts, checkAddressCapacity,
}

// Accept judges the change against the cluster as it is now.
func (ch Change) Accept(env Env, c *Cluster) (Accepted, error) {
	if ch.admit != nil {
		if err := ch.admit(c); err != nil {
			return Accepted{}, err
		}
	}
	after, err := ch.apply(env, c)
	if err != nil {
		return Accepted{}, err
	}
	if err := checkState(env, c, after); err != nil {
		return Accepted{}, err
	}
	for _, rule := range transitionRules {
		if err := rule(c, after); err != nil {
			return Accepted{}, err
		}
	}
	ch.RecreatesNodes = ch.RecreatesNodes || recreatesAtOnce(c, after)
	accepted := Accepted{Change: ch, During: c, After: after, Doom: doom(env, c, after)}
	if ch.Type == pb.Operation_CREATE_NODE_POOL {
		accepted.During = after
	}
	return accepted, nil
}

func (ch Change) apply(env Env, before *Cluster) (*Cluster, error) {
	c := before.Clone()
	if ch.edit == nil {
		return c, nil
	}
	if err := ch.edit(env, c); err != nil {
		return nil, err
	}
	if p := c.Pool(ch.Pool); p != nil {
		p.Etag = uuid.NewString()
	} else if ch.Pool == "" {
		c.Etag = uuid.NewString()
	}
	if ch.RecreatesNodes {
		delete(c.Stale, ch.Pool)
	}
	c.deferRecreation(before)
	c.finishMigration(before)
	c.mirrorPools()
	return c, nil
}

func checkState(env Env, before, after *Cluster) error {
	if err := cmp.Or(checkAutopilotFeatures(before, after), newlyBroken(env, before, after, stateRules)); err != nil {
		return err
	}
	for _, p := range after.NodePools {
		for _, rule := range poolRules {
			err := rule(after, p)
			if err == nil {
				continue
			}
			if before == nil || before.Pool(p.Name) == nil || !sameError(err, rule(before, before.Pool(p.Name))) {
				return err
			}
		}
	}
	return nil
}

func doom(env Env, before, after *Cluster) error {
	return cmp.Or(newlyBroken(env, before, after, lateRules), checkStock(env, before, after))
}

// newlyBroken returns the first complaint that the cluster did not deserve already. A cluster that
// was loaded as recorded may break today's rules, and must still take unrelated changes.
func newlyBroken(env Env, before, after *Cluster, rules []func(Env, *Cluster) error) error {
	for _, rule := range rules {
		if err := rule(env, after); err != nil && (before == nil || !sameError(err, rule(env, before))) {
			return err
		}
	}
	return nil
}

func sameError(a, b error) bool { return b != nil && a.Error() == b.Error() }

// Succeed returns the cluster as the operation leaves it: nil if it is gone.
func (ch Change) Succeed(env Env, c *Cluster) (*Cluster, error) {
	switch ch.Type {
	case pb.Operation_DELETE_CLUSTER:
		return nil, nil
	case pb.Operation_CREATE_CLUSTER, pb.Operation_CREATE_NODE_POOL:
		return c, nil
	default:
		return ch.apply(env, c)
	}
}

// Ignore returns the cluster as it would be had the operation never started: nil if there was none.
func (ch Change) Ignore(c *Cluster) *Cluster {
	switch ch.Type {
	case pb.Operation_CREATE_CLUSTER:
		return nil
	case pb.Operation_CREATE_NODE_POOL:
		c = c.Clone()
		c.removePool(ch.Pool)
		c.mirrorPools()
		return c
	default:
		return c
	}
}

// Fail returns the cluster as a failed operation leaves it. What was being created stays, in ERROR.
func (ch Change) Fail(env Env, before *Cluster, failure *status.Status) *Cluster {
	c := before.Clone()
	switch ch.Type {
	case pb.Operation_CREATE_CLUSTER:
		c.ExpireTime = env.Now.Add(WreckLifetime).UTC().Format(createTimeLayout)
		for _, p := range c.NodePools {
			breakPool(p, failure)
		}
		fallthrough
	case pb.Operation_DELETE_CLUSTER:
		c.Status, c.StatusMessage, c.Conditions = pb.Cluster_ERROR, failure.Message(), Conditions(failure)
	case pb.Operation_CREATE_NODE_POOL:
		if p := c.Pool(ch.Pool); p != nil {
			breakPool(p, failure)
		}
	default:
		if ch.spoil != nil {
			ch.spoil(c, failure)
		}
	}
	return c
}

// Conditions reports a failure as GKE does: with a canonical code and none of its own.
func Conditions(failure *status.Status) []*pb.StatusCondition {
	return []*pb.StatusCondition{{CanonicalCode: code.Code(failure.Proto().GetCode()), Message: failure.Message()}}
}

func breakPool(p *pb.NodePool, failure *status.Status) {
	p.Status, p.StatusMessage, p.Conditions = pb.NodePool_ERROR, failure.Message(), Conditions(failure)
}

func healPool(p *pb.NodePool) {
	p.Status, p.StatusMessage, p.Conditions = pb.NodePool_RUNNING, "", nil
}

// Conflicts reports whether two operations on one cluster exclude each other. The cluster has one
// lock and each pool another; management changes and auto-repairs take neither.
func (ch Change) Conflicts(other Change) bool {
	either := func(types ...pb.Operation_Type) bool {
		return slices.Contains(types, ch.Type) || slices.Contains(types, other.Type)
	}
	switch {
	case either(pb.Operation_CREATE_CLUSTER, pb.Operation_DELETE_CLUSTER):
		return true
	case ch.Pool == other.Pool && either(pb.Operation_CREATE_NODE_POOL, pb.Operation_DELETE_NODE_POOL):
		return true
	case either(pb.Operation_SET_NODE_POOL_MANAGEMENT, pb.Operation_AUTO_REPAIR_NODES):
		return false
	}
	return ch.Pool == "" || other.Pool == "" || ch.Pool == other.Pool
}

// Show marks a copy of the cluster with the status that it has while the operation runs.
// A pool's operation leaves the cluster RUNNING, although it holds a lock.
func (ch Change) Show(c *Cluster) {
	whole, pool := pb.Cluster_RECONCILING, pb.NodePool_RECONCILING
	switch ch.Type {
	case pb.Operation_CREATE_CLUSTER, pb.Operation_CREATE_NODE_POOL:
		whole, pool = pb.Cluster_PROVISIONING, pb.NodePool_PROVISIONING
	case pb.Operation_DELETE_CLUSTER, pb.Operation_DELETE_NODE_POOL:
		whole, pool = pb.Cluster_STOPPING, pb.NodePool_STOPPING
	default:
		if ch.Pool == "" {
			if c.Status == pb.Cluster_RUNNING {
				c.Status = whole
			}
			return
		}
	}
	for _, p := range c.NodePools {
		if ch.Pool == "" || ch.Pool == p.Name {
			p.Status = pool
		}
	}
	if ch.Pool == "" {
		c.Status = whole
	}
	if ch.Type == pb.Operation_CREATE_CLUSTER {
		c.Endpoint = ""
	}
}
