# yaml-language-server: $schema=../internal/service/console/static/cluster.schema.json
#
# `make dev` creates this cluster. Change something here, then: bin/slipway apply -f examples/quickstart.yaml
name: projects/demo/locations/europe-west1/clusters/quickstart
spec:
  description: My first cluster
  labels:
    env: dev
  networking:
    networkPolicy: true
  nodePools:
    - name: general
      machineType: e2-standard-4
      autoscaling:
        minNodes: 1
        maxNodes: 3
