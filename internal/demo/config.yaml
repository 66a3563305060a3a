# The demo's configuration. Save a change, and the server takes it within seconds.
# docs/access.md explains each part.
teams:
  - {name: storefront, projects: [storefront-dev, storefront-staging, storefront-prod]}
  - {name: payments, projects: [payments-dev, payments-staging, payments-prod]}
  - {name: data, projects: [data-dev, data-staging, data-prod]}

classes:
  - name: standard
    description: Private nodes in one autoscaled pool
    pinned: true # an edit reaches a cluster only when it takes the class
    spec:
      networking: {privateNodes: true}
      # Added after the clusters were made. examples/rollouts/take-class.yaml brings it to them.
      observability: {costAllocation: true}
      nodePools:
        - {name: main, machineType: e2-standard-4, autoscaling: {minNodes: 1, maxNodes: 5}}
  - name: batch
    description: Spot machines that scale to nothing, beside a small pool that stays
    spec:
      networking: {privateNodes: true}
      nodePools:
        - {name: main, machineType: e2-standard-2, nodeCount: 1}
        - {name: jobs, machineType: n2-highmem-8, spot: true, autoscaling: {minNodes: 0, maxNodes: 20}}

# These too came after the clusters, so some of those do not comply.
policies:
  - name: private-nodes
    rule: cluster.spec.networking.private_nodes
    message: Nodes may not have public addresses. Set networking.privateNodes.
    action: DENY_NEW
  - name: network-policy-in-production
    rule: cluster.spec.networking.network_policy || !cluster.name.contains('-prod/')
    message: Production enforces network policies. Set networking.networkPolicy.
    action: DENY_NEW

# An approval takes two people. To try one, uncomment the rest while no rollout is open. Every
# caller then needs a token: start a rollout with --token operator, and approve it with --token lead.
# auth:
#   tokens:
#     - {name: operator, sha256: 06e55b633481f7bb072957eabcf110c972e86691c3cfedabe088024bffe42f23}
#     - {name: lead, sha256: e3456bc1f4d270f4a97933758645fdc21e39642b31ca343c1818f7972ac27906}
#   admins: ["token:operator"]
# approvals:
#   - name: production
#     when: cluster.name.contains('-prod/') && (request.impact != 'IN_PLACE' || request.destroys)
#     approvers: ["token:lead"]
