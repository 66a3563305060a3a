# yaml-language-server: $schema=../../internal/service/console/static/rollout.schema.json
#
# Moves one team's nodes to another machine type. To go back: slipway rollout revert machine-type
name: machine-type
filter: team = "payments"
change:
  spec:
    nodePools:
      - {name: main, machineType: n2-standard-4}
maxImpact: RECREATE_NODES
waves:
  - {name: canary, filter: labels.env = "dev", count: 1, soak: 3s}
  - {name: dev, filter: labels.env != "prod", maxParallel: 20}
  - {name: prod, maxParallel: 3}
