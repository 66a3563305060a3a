package gkesim

import (
	"cmp"
	"context"
	"slices"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/slipway/slipway/internal/gkesim/model"
)

// clusterManager is the Container API. Its methods run inside exchange, which holds the lock.
type clusterManager struct {
	pb.UnimplementedClusterManagerServer
	sim *Sim
}

func (m clusterManager) CreateCluster(_ context.Context, req *pb.CreateClusterRequest) (*pb.Operation, error) {
	s := m.sim
	ref, err := model.Parse(model.LocationName, req.Parent)
	if err = cmp.Or(err, model.CheckLocation(ref.Location)); err != nil {
		return nil, err
	}
	ref.Cluster = req.GetCluster().GetName()
	if s.project(ref.Project).clusters[ref] != nil {
		return nil, model.AlreadyExists(ref)
	}
	accepted, err := model.Create(s.env(), ref, cmp.Or(req.Cluster, &pb.Cluster{}))
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(s.checkClusterCount(ref), s.checkCPUs(nil, accepted.After)); err != nil {
		return nil, err
	}
	op := s.start(&cluster{}, accepted)
	s.endAfter(op, s.opTime)
	return op.api, nil
}

func (m clusterManager) GetCluster(_ context.Context, req *pb.GetClusterRequest) (*pb.Cluster, error) {
	c, _, err := m.sim.find(model.ClusterName, req.Name)
	if err != nil {
		return nil, err
	}
	return c.view, nil
}

func (m clusterManager) ListClusters(_ context.Context, req *pb.ListClustersRequest) (*pb.ListClustersResponse, error) {
	parent, err := model.Parse(model.LocationName, req.Parent)
	if err != nil {
		return nil, err
	}
	reply := &pb.ListClustersResponse{MissingZones: m.sim.missingFrom(parent.Location)}
	for ref, c := range m.sim.project(parent.Project).clusters {
		if m.sim.listed(parent.Location, ref.Location) {
			reply.Clusters = append(reply.Clusters, c.view)
		}
	}
	slices.SortFunc(reply.Clusters, func(a, b *pb.Cluster) int {
		return cmp.Or(cmp.Compare(a.Location, b.Location), cmp.Compare(a.Name, b.Name))
	})
	return reply, nil
}

// missingFrom returns the unreachable zones that make a list of this location partial.
func (s *Sim) missingFrom(location string) (zones []string) {
	for _, zone := range s.missingZones {
		if location == model.AnyLocation || location == zone || location == model.Region(zone) {
			zones = append(zones, zone)
		}
	}
	return zones
}

func (s *Sim) listed(asked, location string) bool {
	return (asked == model.AnyLocation || asked == location) && len(s.missingFrom(location)) == 0
}

func (m clusterManager) UpdateCluster(_ context.Context, req *pb.UpdateClusterRequest) (*pb.Operation, error) {
	return m.update(req.Name, req.Update)
}

func (m clusterManager) update(name string, update *pb.ClusterUpdate) (*pb.Operation, error) {
	c, _, err := m.sim.find(model.ClusterName, name)
	if err != nil {
		return nil, err
	}
	change, err := model.Update(c.state, update)
	if err != nil {
		return nil, err
	}
	return m.sim.request(c, change)
}

func (m clusterManager) change(name string, change model.Change) (*pb.Operation, error) {
	c, _, err := m.sim.find(model.ClusterName, name)
	if err != nil {
		return nil, err
	}
	return m.sim.request(c, change)
}

func (m clusterManager) DeleteCluster(_ context.Context, req *pb.DeleteClusterRequest) (*pb.Operation, error) {
	return m.change(req.Name, model.Delete())
}

func (m clusterManager) SetLabels(_ context.Context, req *pb.SetLabelsRequest) (*pb.Operation, error) {
	return m.change(req.Name, model.SetLabels(req))
}

func (m clusterManager) SetMaintenancePolicy(_ context.Context, req *pb.SetMaintenancePolicyRequest) (*pb.Operation, error) {
	return m.change(req.Name, model.SetMaintenancePolicy(req.MaintenancePolicy))
}

func (m clusterManager) SetNetworkPolicy(_ context.Context, req *pb.SetNetworkPolicyRequest) (*pb.Operation, error) {
	return m.change(req.Name, model.SetNetworkPolicy(req.NetworkPolicy))
}

func (m clusterManager) SetLegacyAbac(_ context.Context, req *pb.SetLegacyAbacRequest) (*pb.Operation, error) {
	return m.change(req.Name, model.SetLegacyAbac(req.Enabled))
}

func (m clusterManager) StartIPRotation(_ context.Context, req *pb.StartIPRotationRequest) (*pb.Operation, error) {
	if req.RotateCredentials {
		return nil, model.Unmodelled("StartIPRotationRequest.rotate_credentials")
	}
	return m.change(req.Name, model.StartIPRotation())
}

func (m clusterManager) CompleteIPRotation(_ context.Context, req *pb.CompleteIPRotationRequest) (*pb.Operation, error) {
	return m.change(req.Name, model.CompleteIPRotation())
}

func (m clusterManager) SetMasterAuth(_ context.Context, req *pb.SetMasterAuthRequest) (*pb.Operation, error) {
	_, _, err := m.sim.find(model.ClusterName, req.Name)
	return nil, cmp.Or(err, model.ErrBasicAuth)
}

func (m clusterManager) SetAddonsConfig(_ context.Context, req *pb.SetAddonsConfigRequest) (*pb.Operation, error) {
	return m.update(req.Name, &pb.ClusterUpdate{DesiredAddonsConfig: req.AddonsConfig})
}

func (m clusterManager) SetLocations(_ context.Context, req *pb.SetLocationsRequest) (*pb.Operation, error) {
	return m.update(req.Name, &pb.ClusterUpdate{DesiredLocations: req.Locations})
}

func (m clusterManager) UpdateMaster(_ context.Context, req *pb.UpdateMasterRequest) (*pb.Operation, error) {
	return m.update(req.Name, &pb.ClusterUpdate{DesiredMasterVersion: req.MasterVersion})
}

func (m clusterManager) SetLoggingService(_ context.Context, req *pb.SetLoggingServiceRequest) (*pb.Operation, error) {
	return m.change(req.Name, model.SetServices(req.LoggingService, ""))
}

func (m clusterManager) SetMonitoringService(_ context.Context, req *pb.SetMonitoringServiceRequest) (*pb.Operation, error) {
	return m.change(req.Name, model.SetServices("", req.MonitoringService))
}

func (m clusterManager) GetServerConfig(_ context.Context, req *pb.GetServerConfigRequest) (*pb.ServerConfig, error) {
	ref, err := model.Parse(model.LocationName, req.Name)
	if err = cmp.Or(err, model.CheckLocation(ref.Location)); err != nil {
		return nil, err
	}
	return m.sim.world.Versions, nil
}

func (m clusterManager) findOperation(name string) (*operation, error) {
	ref, err := model.Parse(model.OperationName, name)
	if err != nil {
		return nil, err
	}
	if op := m.sim.operations[ref.Operation]; op != nil && op.ref == ref {
		return op, nil
	}
	return nil, ref.NotFound()
}

func (m clusterManager) GetOperation(_ context.Context, req *pb.GetOperationRequest) (*pb.Operation, error) {
	op, err := m.findOperation(req.Name)
	if err != nil {
		return nil, err
	}
	return op.api, nil
}

func (m clusterManager) ListOperations(_ context.Context, req *pb.ListOperationsRequest) (*pb.ListOperationsResponse, error) {
	parent, err := model.Parse(model.LocationName, req.Parent)
	if err != nil {
		return nil, err
	}
	reply := &pb.ListOperationsResponse{MissingZones: m.sim.missingFrom(parent.Location)}
	for _, op := range m.sim.project(parent.Project).operations {
		if m.sim.listed(parent.Location, op.ref.Location) {
			reply.Operations = append(reply.Operations, op.api)
		}
	}
	return reply, nil
}

func (m clusterManager) CancelOperation(_ context.Context, req *pb.CancelOperationRequest) (*emptypb.Empty, error) {
	op, err := m.findOperation(req.Name)
	if err != nil {
		return nil, err
	}
	if op.Done || op.Type != pb.Operation_UPGRADE_NODES {
		return nil, model.Invented.Refuse(codes.FailedPrecondition, "cancel-upgrades-only", "Only a running node upgrade can be cancelled.")
	}
	op.fault, op.doom = Fault{}, status.Error(codes.Canceled, "Operation was aborted.")
	m.sim.end(op)
	return &emptypb.Empty{}, nil
}
