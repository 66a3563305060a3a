# yaml-language-server: $schema=../../internal/service/console/static/cluster.schema.json
#
# A private production cluster with two pools.
name: projects/shop-prod/locations/europe-west4/clusters/storefront
team: web
driftPolicy: ENFORCE
spec:
  description: The public shop
  labels:
    env: prod
    budget: "2040"
  releaseChannel: STABLE
  networking:
    dataplane: V2
    networkPolicy: true
    privateNodes: true
  controlPlane:
    authorizedNetworks:
      ranges:
        - name: vpn
          cidr: 203.0.113.0/24
  maintenance:
    dailyStartTime: "02:00"
  nodePools:
    - name: serving
      machineType: n2-standard-4
      autoscaling:
        minNodes: 2
        maxNodes: 10
    - name: thumbnails
      machineType: e2-highcpu-8
      spot: true
      autoscaling:
        minNodes: 0
        maxNodes: 4
      taints:
        - key: interruptible
          value: "true"
          effect: NO_SCHEDULE
