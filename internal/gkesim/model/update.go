package model

import (
	"slices"
	"strings"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

type clusterEdit func(Env, *Cluster, *pb.ClusterUpdate) error

// clusterUpdates holds every field of ClusterUpdate that is modelled and changes the cluster itself.
var clusterUpdates = map[string]clusterEdit{
	"additional_pod_ranges_config":              updatePodRanges,
	"removed_additional_pod_ranges_config":      updatePodRanges,
	"desired_additional_ip_ranges_config":       updateAdditionalSubnets,
	"desired_addons_config":                     updateAddons,
	"desired_cluster_autoscaling":               updateAutoscaling,
	"desired_control_plane_endpoints_config":    updateEndpoints,
	"desired_database_encryption":               updateEncryption,
	"desired_datapath_provider":                 updateDatapath,
	"desired_default_enable_private_nodes":      updateEndpoints,
	"desired_enable_private_endpoint":           updateEndpoints,
	"desired_fleet":                             updateFleet,
	"desired_locations":                         updateLocations,
	"desired_logging_config":                    updateComponents,
	"desired_logging_service":                   updateServices,
	"desired_master_authorized_networks_config": updateEndpoints,
	"desired_master_version":                    updateMasterVersion,
	"desired_monitoring_config":                 updateComponents,
	"desired_monitoring_service":                updateServices,
	"desired_private_cluster_config":            updateEndpoints,
	"desired_release_channel":                   updateChannel,
	"desired_resource_usage_export_config":      updateUsageExport,
	"desired_security_posture_config":           updateSecurityPosture,
	"desired_workload_identity_config":          updateWorkloadIdentity,
	"desired_authenticator_groups_config": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		c.AuthenticatorGroupsConfig = u.DesiredAuthenticatorGroupsConfig
	}),
	"desired_binary_authorization": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		c.BinaryAuthorization = u.DesiredBinaryAuthorization
	}),
	"desired_cost_management_config": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		c.CostManagementConfig = u.DesiredCostManagementConfig
	}),
	"desired_default_snat_status": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		ensure(&c.NetworkConfig).DefaultSnatStatus = u.DesiredDefaultSnatStatus
	}),
	"desired_dns_config": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		ensure(&c.NetworkConfig).DnsConfig = u.DesiredDnsConfig
	}),
	"desired_enable_cilium_clusterwide_network_policy": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		ensure(&c.NetworkConfig).EnableCiliumClusterwideNetworkPolicy = u.DesiredEnableCiliumClusterwideNetworkPolicy
	}),
	"desired_enable_fqdn_network_policy": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		ensure(&c.NetworkConfig).EnableFqdnNetworkPolicy = u.DesiredEnableFqdnNetworkPolicy
	}),
	"desired_gateway_api_config": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		ensure(&c.NetworkConfig).GatewayApiConfig = u.DesiredGatewayApiConfig
	}),
	"desired_gcfs_config": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		ensure(&ensure(&c.NodePoolDefaults).NodeConfigDefaults).GcfsConfig = u.DesiredGcfsConfig
	}),
	"desired_in_transit_encryption_config": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		ensure(&c.NetworkConfig).InTransitEncryptionConfig = u.DesiredInTransitEncryptionConfig
	}),
	"desired_intra_node_visibility_config": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		ensure(&c.NetworkConfig).EnableIntraNodeVisibility = u.DesiredIntraNodeVisibilityConfig.Enabled
	}),
	"desired_l4ilb_subsetting_config": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		ensure(&c.NetworkConfig).EnableL4IlbSubsetting = u.DesiredL4IlbSubsettingConfig.Enabled
	}),
	"desired_node_pool_auto_config_network_tags": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		ensure(&c.NodePoolAutoConfig).NetworkTags = u.DesiredNodePoolAutoConfigNetworkTags
	}),
	"desired_notification_config": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		c.NotificationConfig = u.DesiredNotificationConfig
		ensure(&c.NotificationConfig.Pubsub)
	}),
	"desired_secret_manager_config": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		c.SecretManagerConfig = u.DesiredSecretManagerConfig
	}),
	"desired_shielded_nodes": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		c.ShieldedNodes = u.DesiredShieldedNodes
	}),
	"desired_stack_type": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		ensure(&c.IpAllocationPolicy).StackType = u.DesiredStackType
	}),
	"desired_vertical_pod_autoscaling": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		c.VerticalPodAutoscaling = u.DesiredVerticalPodAutoscaling
	}),
}

// nodeLevelUpdates are the fields of ClusterUpdate that change the pool in desired_node_pool_id.
var nodeLevelUpdates = []string{"desired_image_type", "desired_node_pool_autoscaling", "desired_node_version"}

// updatePairs are the only fields that may share an update, in alphabetical order.
var updatePairs = [][]string{
	{"additional_pod_ranges_config", "removed_additional_pod_ranges_config"},
	{"desired_image_type", "desired_node_version"},
	{"desired_logging_config", "desired_monitoring_config"},
	{"desired_logging_service", "desired_monitoring_service"},
}

// plain makes an edit of an assignment, which only the state rules can refuse.
func plain(assign func(*Cluster, *pb.ClusterUpdate)) clusterEdit {
	return func(_ Env, c *Cluster, u *pb.ClusterUpdate) error {
		assign(c, u)
		return nil
	}
}

// Update returns the change that a ClusterUpdate asks for.
func Update(c *Cluster, u *pb.ClusterUpdate) (Change, error) {
	if u == nil {
		return Change{}, observed("empty-cluster-update", "Must provide an update.")
	}
	fields := setFields(u, "etag", "desired_node_pool_id")
	for _, field := range fields {
		if clusterUpdates[field] == nil && !slices.Contains(nodeLevelUpdates, field) {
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
		edit:  func(env Env, c *Cluster) error { return clusterUpdates[fields[0]](env, c, proto.CloneOf(u)) },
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

// setFields returns the sorted names of the fields that a message carries, less the given ones.
// A field newer than this build's API appears as "(unknown field)".
func setFields(m proto.Message, except ...string) []string {
	var names []string
	m.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
		if name := string(field.Name()); !slices.Contains(except, name) {
			names = append(names, name)
		}
		return true
	})
	if len(m.ProtoReflect().GetUnknown()) > 0 {
		names = append(names, "(unknown field)")
	}
	slices.Sort(names)
	return names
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
