# yaml-language-server: $schema=../../internal/service/console/static/rollout.schema.json
#
# Brings every control plane and node to 1.35, one minor at a time. On a real fleet, soak for hours.
name: upgrade
change:
  spec:
    minVersion: "1.35"
    minNodeVersion: "1.35"
maxImpact: RECREATE_NODES
waves:
  - {name: canary, filter: labels.env = "dev", count: 2, soak: 5s}
  - {name: dev, filter: labels.env != "prod", maxParallel: 20, soak: 3s}
  # It waits here for: slipway rollout advance upgrade
  - {name: prod, gate: true, maxParallel: 10}
