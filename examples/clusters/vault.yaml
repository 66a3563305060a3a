# yaml-language-server: $schema=../../internal/service/console/static/cluster.schema.json
#
# A hardened cluster. Most of its `gke` fields decide who gets in, so it takes an
# admin to apply this file. To give teams the same, put its spec in a class.
name: projects/pay-prod/locations/europe-west4/clusters/vault
team: payments
driftPolicy: ENFORCE
spec:
  releaseChannel: STABLE
  networking:
    dataplane: V2
    networkPolicy: true
    privateNodes: true
  controlPlane:
    privateEndpointOnly: true
    authorizedNetworks:
      ranges:
        - name: bastion
          cidr: 10.20.0.0/24
  security:
    workloadIdentity: true
    shieldedNodes: true
  gke:
    confidentialNodes:
      enabled: true
    anonymousAuthenticationConfig:
      mode: LIMITED
    legacyAbac:
      enabled: false
    rbacBindingConfig:
      enableInsecureBindingSystemAuthenticated: false
      enableInsecureBindingSystemUnauthenticated: false
    networkConfig:
      inTransitEncryptionConfig: IN_TRANSIT_ENCRYPTION_INTER_NODE_TRANSPARENT
      serviceExternalIpsConfig:
        enabled: false
    controlPlaneEndpointsConfig:
      ipEndpointsConfig:
        authorizedNetworksConfig:
          privateEndpointEnforcementEnabled: true
  nodePools:
    - name: main
      machineType: n2d-standard-4
      secureBoot: true
      autoscaling:
        minNodes: 1
        maxNodes: 3
      gke:
        config:
          kubeletConfig:
            insecureKubeletReadonlyPortEnabled: false
            podPidsLimit: 4096
          linuxNodeConfig:
            nodeKernelModuleLoading:
              policy: ENFORCE_SIGNED_MODULES
