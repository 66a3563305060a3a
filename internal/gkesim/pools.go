package gkesim

import (
	"cmp"
	"context"
	"slices"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/slipway/slipway/internal/gkesim/model"
)

// findPools is find for the node pool calls, all of which Autopilot refuses.
func (m clusterManager) findPools(kind model.Kind, name string) (c *cluster, pool string, err error) {
	if c, pool, err = m.sim.find(kind, name); err != nil {
		return nil, "", err
	}
	if err = model.CheckPoolAccess(c.state); err == nil && pool != "" {
		_, err = c.state.FindPool(pool)
	}
	return c, pool, err
}

func (m clusterManager) changePool(name string, change func(pool string) model.Change) (*pb.Operation, error) {
	c, pool, err := m.findPools(model.PoolName, name)
	if err != nil {
		return nil, err
	}
	return m.sim.request(c, change(pool))
}

func (m clusterManager) ListNodePools(_ context.Context, req *pb.ListNodePoolsRequest) (*pb.ListNodePoolsResponse, error) {
	c, _, err := m.findPools(model.ClusterName, req.Parent)
	if err != nil {
		return nil, err
	}
	return &pb.ListNodePoolsResponse{NodePools: c.view.NodePools}, nil
}

func (m clusterManager) GetNodePool(_ context.Context, req *pb.GetNodePoolRequest) (*pb.NodePool, error) {
	c, pool, err := m.findPools(model.PoolName, req.Name)
	if err != nil {
		return nil, err
	}
	return c.view.NodePools[slices.Index(c.state.NodePools, c.state.Pool(pool))], nil
}

func (m clusterManager) CreateNodePool(_ context.Context, req *pb.CreateNodePoolRequest) (*pb.Operation, error) {
	change, err := model.CreatePool(req.NodePool)
	if err != nil {
		return nil, err
	}
	return m.change(req.Parent, change)
}

func (m clusterManager) UpdateNodePool(_ context.Context, req *pb.UpdateNodePoolRequest) (*pb.Operation, error) {
	c, pool, err := m.findPools(model.PoolName, req.Name)
	if err != nil {
		return nil, err
	}
	change, err := model.UpdatePool(pool, req)
	if err != nil {
		return nil, err
	}
	return m.sim.request(c, change)
}

func (m clusterManager) DeleteNodePool(_ context.Context, req *pb.DeleteNodePoolRequest) (*pb.Operation, error) {
	return m.changePool(req.Name, model.DeletePool)
}

func (m clusterManager) SetNodePoolSize(_ context.Context, req *pb.SetNodePoolSizeRequest) (*pb.Operation, error) {
	return m.changePool(req.Name, func(pool string) model.Change { return model.SetPoolSize(pool, req.NodeCount) })
}

func (m clusterManager) SetNodePoolAutoscaling(_ context.Context, req *pb.SetNodePoolAutoscalingRequest) (*pb.Operation, error) {
	return m.changePool(req.Name, func(pool string) model.Change { return model.SetPoolAutoscaling(pool, req.Autoscaling) })
}

func (m clusterManager) SetNodePoolManagement(_ context.Context, req *pb.SetNodePoolManagementRequest) (*pb.Operation, error) {
	return m.changePool(req.Name, func(pool string) model.Change { return model.SetPoolManagement(pool, req.Management) })
}

func (m clusterManager) RollbackNodePoolUpgrade(_ context.Context, req *pb.RollbackNodePoolUpgradeRequest) (*pb.Operation, error) {
	return m.changePool(req.Name, model.RollBackPool)
}

func (m clusterManager) CompleteNodePoolUpgrade(_ context.Context, req *pb.CompleteNodePoolUpgradeRequest) (*emptypb.Empty, error) {
	_, _, err := m.findPools(model.PoolName, req.Name)
	return nil, cmp.Or(err, model.ErrNotSoaking)
}
