# yaml-language-server: $schema=../../internal/service/console/static/cluster.schema.json
#
# A throwaway Autopilot cluster, deleted three days after it is created.
name: projects/shop-dev/locations/europe-west4/clusters/preview
team: web
ttl: 72h
spec:
  mode: AUTOPILOT
  releaseChannel: RAPID
