# Only for projects with `inspect: true`. It lists objects inside their clusters, but no Secret or ConfigMap, and changes nothing.
# The first permission is for the DNS endpoint.
title: Slipway inspection
description: Read what a change would break inside a cluster.
stage: GA
includedPermissions:
  - container.clusters.connect
  - container.daemonSets.list
  - container.endpointSlices.list
  - container.mutatingWebhookConfigurations.list
  - container.namespaces.list
  - container.networkPolicies.list
  - container.nodes.list
  - container.persistentVolumes.list
  - container.podDisruptionBudgets.list
  - container.pods.list
  - container.serviceAccounts.list
  - container.services.list
  - container.validatingWebhookConfigurations.list
