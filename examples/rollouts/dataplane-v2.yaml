# yaml-language-server: $schema=../../internal/service/console/static/rollout.schema.json
#
# Migrates legacy clusters to Dataplane V2 in place. GKE does that only from 1.35.3, so the
# filter leaves out older ones; after upgrade.yaml it takes those too.
# It halts at a cluster whose network policy would break its pods: mend that and resume, or skip the cluster.
name: dataplane-v2
filter: dataplane = LEGACY AND version >= "1.35.3" AND nodeVersion >= "1.35.3"
change:
  spec:
    networking: {dataplane: V2, networkPolicy: true}
maxImpact: RECREATE_NODES
allowPreview: true # GKE's migration is a Preview
allowPolicyGap: true # Calico is turned off first, so policies go unenforced until the migration ends
waves:
  - {name: canary, filter: labels.env = "dev", count: 1, soak: 3s}
  - {name: dev, filter: labels.env != "prod", soak: 3s}
  - {name: prod, maxParallel: 2}
