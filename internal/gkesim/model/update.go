package model

import (
	"slices"
	"strings"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
)

// nodeLevelUpdates are the fields of ClusterUpdate that change the pool in desired_node_pool_id.
var nodeLevelUpdates = []string{"desired_image_type", "desired_node_pool_autoscaling", "desired_node_version"}

// updatePairs are the only fields that may share an update, in alphabetical order.
var updatePairs = [][]string{
	{"additional_pod_ranges_config", "removed_additional_pod_ranges_config"},
	{"desired_image_type", "desired_node_version"},
	{"desired_logging_config", "desired_monitoring_config"},
	{"desired_logging_service", "desired_monitoring_service"},
	{"desired_master_version", "desired_rollback_safe_upgrade"},
}

// Update returns the change that a ClusterUpdate asks for.
func Update(c *Cluster, u *pb.ClusterUpdate) (Change, error) {
	if u == nil {
		return Change{}, observed("empty-cluster-update", "Must provide an update.")
	}
	fields := setFields(u, "etag", "desired_node_pool_id")
	for _, field := range fields {
		if editOf(field) == nil && !slices.Contains(nodeLevelUpdates, field) {
			return Change{}, Unmodelled("ClusterUpdate." + field)
		}
	}
	if err := checkUpdateShape(u, fields); err != nil {
		return Change{}, err
	}
	if slices.Contains(nodeLevelUpdates, fields[0]) {
		return updateNodeLevel(c, u)
	}
	ch := Change{
		Type:  pb.Operation_UPDATE_CLUSTER,
		admit: func(c *Cluster) error { return checkEtag(u.Etag, c.Etag) },
		edit:  func(env Env, c *Cluster) error { return editOf(fields[0])(env, c, proto.CloneOf(u)) },
	}
	if u.DesiredMasterVersion != "" {
		ch.Type = pb.Operation_UPGRADE_MASTER
	}
	if u.DesiredDatabaseEncryption != nil {
		ch.spoil = spoilEncryption(u.DesiredDatabaseEncryption)
	}
	return ch, nil
}

func checkUpdateShape(u *pb.ClusterUpdate, fields []string) error {
	if err := checkServicesOrConfigs(u.DesiredLoggingService+u.DesiredMonitoringService,
		u.DesiredLoggingConfig, u.DesiredMonitoringConfig); err != nil {
		return err
	}
	paired := slices.ContainsFunc(updatePairs, func(pair []string) bool { return slices.Equal(pair, fields) })
	switch {
	case len(fields) == 0:
		return observed("empty-cluster-update", "Must specify a field to update.")
	case len(fields) > 1 && !paired:
		return invented("one-field-per-update", "Only one field can be updated at a time, but got %s.", strings.Join(fields, ", "))
	}
	return nil
}

func updateNodeLevel(c *Cluster, u *pb.ClusterUpdate) (Change, error) {
	pool := u.DesiredNodePoolId
	if pool == "" {
		if len(c.NodePools) != 1 {
			return Change{}, observed("pool-id-required", "Node pool id must be specified.")
		}
		pool = c.NodePools[0].Name
	}
	ch := SetPoolAutoscaling(pool, u.DesiredNodePoolAutoscaling)
	if u.DesiredNodePoolAutoscaling == nil {
		var err error
		ch, err = UpdatePool(pool, &pb.UpdateNodePoolRequest{NodeVersion: u.DesiredNodeVersion, ImageType: u.DesiredImageType})
		if err != nil {
			return Change{}, err
		}
	}
	ch.admit = func(c *Cluster) error {
		if err := CheckPoolAccess(c); err != nil {
			return err
		}
		return checkEtag(u.Etag, c.Etag)
	}
	return ch, nil
}

func checkEtag(sent, current string) error {
	if sent != "" && sent != current {
		return Invented.Refuse(codes.Aborted, "etag-aborted", "The etag %q does not match the current etag %q.", sent, current)
	}
	return nil
}

func clusterChange(edit func(Env, *Cluster) error) Change {
	return Change{Type: pb.Operation_UPDATE_CLUSTER, edit: edit}
}

// Delete returns the change that removes a cluster.
func Delete() Change { return Change{Type: pb.Operation_DELETE_CLUSTER} }

// SetLegacyAbac returns the change that switches attribute-based access control.
func SetLegacyAbac(enabled bool) Change {
	return clusterChange(func(_ Env, c *Cluster) error {
		c.LegacyAbac = &pb.LegacyAbac{Enabled: enabled}
		return nil
	})
}
