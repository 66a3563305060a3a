# One or more of every kind that the rules read, each with something to find. The test adds pods behind the policy.
- {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {kubernetes.io/metadata.name: shop}}}
- {apiVersion: v1, kind: Node, metadata: {name: node-1, labels: {cloud.google.com/gke-nodepool: web, topology.kubernetes.io/zone: europe-west1-b}}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: shop}}
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: only-the-database, namespace: shop}
  spec: {podSelector: {matchLabels: {tier: web}}, policyTypes: [Egress], egress: [{ports: [{protocol: TCP, port: 5432}]}]}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: keep-all, namespace: shop}
  spec: {maxUnavailable: 0, selector: {matchLabels: {tier: web}}}
  status: {expectedPods: 1, currentHealthy: 1, desiredHealthy: 1, disruptionsAllowed: 0}
- apiVersion: v1
  kind: Service
  metadata: {name: front, namespace: shop}
  spec: {type: LoadBalancer, selector: {tier: web}, ports: [{port: 443}]}
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata: {name: front-1, namespace: shop, labels: {kubernetes.io/service-name: front}}
  addressType: IPv4
  endpoints: [{addresses: [10.64.0.5], conditions: {ready: true}}]
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: orders}
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: pd.csi.storage.gke.io, volumeHandle: orders}
    claimRef: {namespace: shop, name: orders}
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [europe-west1-b]}]}]}}
  status: {phase: Bound}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: tracer, namespace: shop}
  spec:
    selector: {matchLabels: {app: tracer}}
    template:
      metadata: {labels: {app: tracer}}
      spec:
        containers: [{name: tracer, image: tracer, volumeMounts: [{name: bpf, mountPath: /sys/fs/bpf}]}]
        volumes: [{name: bpf, hostPath: {path: /sys/fs/bpf}}]
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: check-nodes}
  webhooks:
    - name: check.example.com
      admissionReviewVersions: [v1]
      sideEffects: None
      failurePolicy: Fail
      clientConfig: {service: {namespace: shop, name: front}}
      rules: [{operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [nodes]}] # which the test never does, so it is never called
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata: {name: amend-nodes}
  webhooks:
    - name: amend.example.com
      admissionReviewVersions: [v1]
      sideEffects: None
      failurePolicy: Fail
      clientConfig: {service: {namespace: shop, name: front}}
      rules: [{operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [nodes]}]
