# Grant this on every project that holds clusters. Beside each permission are the calls that need it.
#
# Creating a cluster or a pool also needs roles/iam.serviceAccountUser on the nodes' service account.
# Grant that on the account itself: on the project it would let Slipway act as every account there.
title: Slipway clusters
description: Create, change, read and delete GKE clusters.
stage: GA
includedPermissions:
  - container.clusters.create # CreateCluster
  - container.clusters.delete # DeleteCluster
  - container.clusters.get # GetCluster
  - container.clusters.list # ListClusters GetServerConfig
  # UpdateCluster SetLabels SetLegacyAbac SetNetworkPolicy SetMaintenancePolicy CreateNodePool DeleteNodePool
  # UpdateNodePool SetNodePoolSize SetNodePoolAutoscaling SetNodePoolManagement
  - container.clusters.update
  - container.operations.get # GetOperation
  - container.operations.list # ListOperations
  - compute.instanceGroupManagers.get # GetInstanceGroupManager
  - compute.instanceGroupManagers.list # ListInstanceGroupManagers
