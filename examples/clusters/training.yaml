# yaml-language-server: $schema=../../internal/service/console/static/cluster.schema.json
#
# A cluster for training models, with GPUs from a reservation and a slice of TPUs.
# docs/gke-fields.md lists what `gke` can hold.
name: projects/ml-prod/locations/us-central1/clusters/training
team: ml
spec:
  nodeLocations: [us-central1-a]
  networking:
    dataplane: V2
  addons:
    gcsFuseCsi: true
  gke:
    # Idle accelerators are dear, so give nodes back quickly.
    autoscaling:
      autoscalingProfile: OPTIMIZE_UTILIZATION
    addonsConfig:
      rayOperatorConfig:
        enabled: true
  nodePools:
    - name: system
      machineType: e2-standard-4
      nodeCount: 2
    - name: h100
      machineType: a3-highgpu-8g
      nodeCount: 2
      diskType: pd-balanced
      accelerators:
        - type: nvidia-h100-80gb
          count: 8
      gke:
        placementPolicy:
          type: COMPACT
        config:
          gvnic:
            enabled: true
          fastSocket:
            enabled: true
          ephemeralStorageLocalSsdConfig:
            localSsdCount: 16
          # A reservation can be another project's, so this takes an admin or a class.
          reservationAffinity:
            consumeReservationType: SPECIFIC_RESERVATION
            key: compute.googleapis.com/reservation-name
            values: [h100-block]
          linuxNodeConfig:
            sysctls:
              net.core.rmem_max: "16777216"
              net.core.wmem_max: "16777216"
    # 16 chips, four to a node.
    - name: v5e
      machineType: ct5lp-hightpu-4t
      nodeCount: 4
      spot: true
      gke:
        placementPolicy:
          type: COMPACT
          tpuTopology: 4x4
