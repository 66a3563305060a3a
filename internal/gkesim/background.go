package gkesim

import (
	"cmp"
	"fmt"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/slipway/slipway/internal/gkesim/model"
)

// followUp sets going what GKE does by itself after an operation.
func (s *Sim) followUp(c *cluster, ended pb.Operation_Type, failure error) {
	if c.gone {
		return
	}
	switch {
	case failure != nil && ended == pb.Operation_CREATE_CLUSTER:
		s.deleteLater(c, model.WreckLifetime)
	case failure != nil && ended == pb.Operation_DELETE_CLUSTER:
		s.deleteLater(c, retryDelay)
	case status.Code(failure) == codes.Canceled:
		s.clock.after(retryDelay, func() { s.recreateStaleNodes(c) })
	default:
		s.recreateStaleNodes(c)
	}
	s.countLater(c)
}

func (s *Sim) deleteLater(c *cluster, d time.Duration) {
	s.clock.after(d, func() {
		if c.gone || c.state.Status != pb.Cluster_ERROR {
			return
		}
		if _, err := s.startOwn(c, model.Delete()); err != nil {
			s.deleteLater(c, retryDelay)
		}
	})
}

func (s *Sim) countLater(c *cluster) {
	if c.censusDue {
		return
	}
	c.censusDue = true
	s.clock.after(censusDelay, func() {
		if c.censusDue = false; !c.gone {
			s.store(c, model.Census(c.state))
		}
	})
}

// recreateStaleNodes recreates the pools that are waiting for it if maintenance is allowed now, and
// otherwise comes back when it is.
func (s *Sim) recreateStaleNodes(c *cluster) {
	if c.gone || len(c.state.Stale) == 0 {
		return
	}
	now := s.clock.now
	opens, ever := c.state.NextMaintenance(now)
	switch {
	case !ever:
	case !opens.After(now):
		for _, p := range c.state.NodePools {
			if len(c.state.Stale[p.Name]) > 0 {
				// If another operation is in the way, its end brings us back here.
				_, _ = s.startOwn(c, model.Recreate(p.Name))
			}
		}
	case !opens.Equal(c.nextWindow):
		c.nextWindow = opens
		s.clock.after(opens.Sub(now), func() { s.recreateStaleNodes(c) })
	}
}

// startOwn starts an operation that no call asked for.
func (s *Sim) startOwn(c *cluster, change model.Change) (*operation, error) {
	op, err := s.startEndless(c, change)
	if err == nil {
		s.endAfter(op, s.opTime)
	}
	return op, err
}

func (s *Sim) startEndless(c *cluster, change model.Change) (*operation, error) {
	accepted, err := s.accept(c, change)
	if err != nil {
		return nil, err
	}
	op := s.start(c, accepted)
	op.ByGKE = true
	return op, nil
}

func (s *Sim) unasked(name string, change model.Change) error {
	defer s.enter()()
	c, _, err := s.find(model.ClusterName, name)
	if err != nil {
		return err
	}
	_, err = s.startOwn(c, change)
	return err
}

// AutoUpgradeControlPlane has GKE start an upgrade to a version or alias; with "", to the channel's
// newest that is at most one minor ahead. Like the controls below, it fails if the cluster is busy.
func (s *Sim) AutoUpgradeControlPlane(cluster, version string) error {
	return s.unasked(cluster, model.UpgradeControlPlane(version))
}

// AutoUpgradePool has GKE start an upgrade of a pool; with version "", to the control plane's.
func (s *Sim) AutoUpgradePool(cluster, pool, version string) error {
	return s.unasked(cluster, model.UpgradePool(pool, version))
}

// AddAutoprovisionedPool has GKE start to create a pool of its own. Real ones are named "nap-...".
func (s *Sim) AddAutoprovisionedPool(cluster, pool string) error {
	return s.unasked(cluster, model.ProvisionPool(pool))
}

// RemoveAutoprovisionedPool has GKE start to delete a pool of its own.
func (s *Sim) RemoveAutoprovisionedPool(cluster, pool string) error {
	return s.unasked(cluster, model.RetirePool(pool))
}

// OwnOperation is work of GKE's own that changes nothing but takes the lock.
type OwnOperation struct {
	Cluster string
	// Pool, if set, is locked in place of the whole cluster.
	Pool string
	// Type is REPAIR_CLUSTER by default. As on GKE, AUTO_REPAIR_NODES stands in the way of deletes only.
	Type pb.Operation_Type
	// Duration is how long it runs. With 0 it runs until FinishOperation.
	Duration time.Duration
}

// StartOperation starts one of GKE's own operations and returns its name.
func (s *Sim) StartOperation(own OwnOperation) (name string, err error) {
	defer s.enter()()
	c, _, err := s.find(model.ClusterName, own.Cluster)
	if err != nil {
		return "", err
	}
	change, err := model.Chore(c.state, cmp.Or(own.Type, pb.Operation_REPAIR_CLUSTER), own.Pool)
	if err != nil {
		return "", err
	}
	op, err := s.startEndless(c, change)
	if err != nil {
		return "", err
	}
	if own.Duration > 0 {
		s.endAfter(op, own.Duration)
	}
	return op.Name, nil
}

// FinishOperation ends the named operation now, even a held one.
func (s *Sim) FinishOperation(name string) error {
	defer s.enter()()
	op := s.operations[name]
	if op == nil {
		return fmt.Errorf("there is no operation %q", name)
	}
	s.end(op)
	return nil
}
