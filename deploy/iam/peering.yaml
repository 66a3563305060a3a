# Only for clusters that set controlPlane.peeringRoutes. Grant it on the network's project.
title: Slipway peering routes
description: Choose which routes a control plane's peering exchanges.
stage: GA
includedPermissions:
  - compute.networks.get # GetNetwork
  - compute.networks.updatePeering # UpdatePeering
  - compute.globalOperations.get # GetGlobalOperation
