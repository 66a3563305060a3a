package model

import pb "cloud.google.com/go/container/apiv1/containerpb"

// This file says what each field of ClusterUpdate does to the cluster itself.

// replacedWhole maps the fields that only take the place of a part of the cluster to that part's path.
var replacedWhole = map[string]string{
	"desired_anonymous_authentication_config":             "anonymous_authentication_config",
	"desired_authenticator_groups_config":                 "authenticator_groups_config",
	"desired_binary_authorization":                        "binary_authorization",
	"desired_control_plane_egress":                        "control_plane_egress",
	"desired_cost_management_config":                      "cost_management_config",
	"desired_identity_service_config":                     "identity_service_config",
	"desired_managed_machine_learning_diagnostics_config": "managed_machine_learning_diagnostics_config",
	"desired_managed_opentelemetry_config":                "managed_opentelemetry_config",
	"desired_mesh_certificates":                           "mesh_certificates",
	"desired_node_creation_config":                        "node_creation_config",
	"desired_pod_autoscaling":                             "pod_autoscaling",
	"desired_secret_manager_config":                       "secret_manager_config",
	"desired_secret_sync_config":                          "secret_sync_config",
	"desired_shielded_nodes":                              "shielded_nodes",
	"desired_user_managed_keys_config":                    "user_managed_keys_config",
	"desired_vertical_pod_autoscaling":                    "vertical_pod_autoscaling",
	"desired_workload_identity_config":                    "workload_identity_config",
	"gke_auto_upgrade_config":                             "gke_auto_upgrade_config",

	"desired_default_snat_status":                      "network_config.default_snat_status",
	"desired_disable_l4_lb_firewall_reconciliation":    "network_config.disable_l4_lb_firewall_reconciliation",
	"desired_dns_config":                               "network_config.dns_config",
	"desired_enable_cilium_clusterwide_network_policy": "network_config.enable_cilium_clusterwide_network_policy",
	"desired_enable_fqdn_network_policy":               "network_config.enable_fqdn_network_policy",
	"desired_enable_multi_networking":                  "network_config.enable_multi_networking",
	"desired_gateway_api_config":                       "network_config.gateway_api_config",
	"desired_in_transit_encryption_config":             "network_config.in_transit_encryption_config",
	"desired_network_performance_config":               "network_config.network_performance_config",
	"desired_private_ipv6_google_access":               "network_config.private_ipv6_google_access",
	"desired_service_external_ips_config":              "network_config.service_external_ips_config",

	"desired_auto_ipam_config":                "ip_allocation_policy.auto_ipam_config",
	"desired_stack_type":                      "ip_allocation_policy.stack_type",
	"desired_autopilot_cluster_policy_config": "autopilot.cluster_policy_config",
	"desired_privileged_admission_config":     "autopilot.privileged_admission_config",

	"desired_containerd_config":        "node_pool_defaults.node_config_defaults.containerd_config",
	"desired_gcfs_config":              "node_pool_defaults.node_config_defaults.gcfs_config",
	"desired_node_pool_logging_config": "node_pool_defaults.node_config_defaults.logging_config",

	"desired_node_pool_auto_config_kubelet_config":        "node_pool_auto_config.node_kubelet_config",
	"desired_node_pool_auto_config_linux_node_config":     "node_pool_auto_config.linux_node_config",
	"desired_node_pool_auto_config_network_tags":          "node_pool_auto_config.network_tags",
	"desired_node_pool_auto_config_resource_manager_tags": "node_pool_auto_config.resource_manager_tags",
}

type clusterEdit func(Env, *Cluster, *pb.ClusterUpdate) error

// clusterEdits holds the fields that merge, have another shape in the cluster, or have rules of their own.
var clusterEdits = map[string]clusterEdit{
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
	"desired_k8s_beta_apis":                     addBetaAPIs,
	"desired_locations":                         updateLocations,
	"desired_logging_config":                    updateComponents,
	"desired_logging_service":                   updateServices,
	"desired_master_authorized_networks_config": updateEndpoints,
	"desired_master_version":                    updateMasterVersion,
	"desired_monitoring_config":                 updateComponents,
	"desired_monitoring_service":                updateServices,
	"desired_node_kubelet_config":               updateKubeletDefaults,
	"desired_private_cluster_config":            updateEndpoints,
	"desired_release_channel":                   updateChannel,
	"desired_resource_usage_export_config":      updateUsageExport,
	"desired_autopilot_workload_policy_config": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		mergeFields(ensure(&ensure(&c.Autopilot).WorkloadPolicyConfig), u.DesiredAutopilotWorkloadPolicyConfig)
	}),
	"desired_intra_node_visibility_config": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		ensure(&c.NetworkConfig).EnableIntraNodeVisibility = u.DesiredIntraNodeVisibilityConfig.Enabled
	}),
	"desired_l4ilb_subsetting_config": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		ensure(&c.NetworkConfig).EnableL4IlbSubsetting = u.DesiredL4IlbSubsettingConfig.Enabled
	}),
	"desired_network_tier_config": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		if u.DesiredNetworkTierConfig.NetworkTier != pb.NetworkTierConfig_NETWORK_TIER_UNSPECIFIED {
			ensure(&c.IpAllocationPolicy).NetworkTierConfig = u.DesiredNetworkTierConfig
		}
	}),
	"desired_notification_config": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		c.NotificationConfig = u.DesiredNotificationConfig
		ensure(&c.NotificationConfig.Pubsub)
	}),
	"desired_rbac_binding_config": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		mergeFields(ensure(&c.RbacBindingConfig), u.DesiredRbacBindingConfig)
	}),
	// It is an option of one upgrade, and never shows in the cluster.
	"desired_rollback_safe_upgrade": plain(func(*Cluster, *pb.ClusterUpdate) {}),
	"desired_security_posture_config": plain(func(c *Cluster, u *pb.ClusterUpdate) {
		mergeFields(ensure(&c.SecurityPostureConfig), u.DesiredSecurityPostureConfig)
	}),
}

// plain makes an edit of an assignment, which only the state rules can refuse.
func plain(assign func(*Cluster, *pb.ClusterUpdate)) clusterEdit {
	return func(_ Env, c *Cluster, u *pb.ClusterUpdate) error {
		assign(c, u)
		return nil
	}
}

// editOf returns what a field of ClusterUpdate does, or nil if it is in neither table.
func editOf(field string) clusterEdit {
	path, whole := replacedWhole[field]
	if !whole {
		return clusterEdits[field]
	}
	return plain(func(c *Cluster, u *pb.ClusterUpdate) {
		copyField(c.Cluster, path, u, field)
		respell(c.Cluster, path)
	})
}
