# yaml-language-server: $schema=../../internal/service/console/static/rollout.schema.json
#
# Enforces network policies wherever they are not. On the legacy dataplane that turns Calico on, which recreates the nodes.
# It halts at a cluster whose pods would lose DNS: mend the policy there and resume, or skip the cluster.
name: network-policy
filter: conditions.NetworkPolicyEnforced != TRUE
change:
  spec:
    networking: {networkPolicy: true}
maxImpact: RECREATE_NODES
waves:
  - {name: canary, filter: labels.env = "dev", count: 1, soak: 3s}
  - {name: dev, filter: labels.env != "prod", soak: 3s}
  - {name: prod, maxParallel: 1}
