# A chart brought two policies along, which nothing enforces. One would cut the loader off from DNS.
- {apiVersion: v1, kind: Namespace, metadata: {name: etl, labels: {kubernetes.io/metadata.name: etl}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: kube-system, labels: {kubernetes.io/metadata.name: kube-system}}}
- apiVersion: v1
  kind: Pod
  metadata:
    name: loader-7c9d8-x2k4p
    namespace: etl
    labels: {app: loader}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: loader-7c9d8, uid: loader, controller: true}]
  spec: {containers: [{name: loader, image: loader}]}
  status: {phase: Running}
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: only-the-warehouse, namespace: etl}
  spec:
    podSelector: {matchLabels: {app: loader}}
    policyTypes: [Egress]
    egress:
      - ports: [{protocol: TCP, port: 5432}, {protocol: TCP, port: 443}]
      - to: [{ipBlock: {cidr: 169.254.169.252/32}}]
        ports: [{protocol: TCP, port: 988}, {protocol: TCP, port: 987}]
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: nothing-comes-in, namespace: etl}
  spec: {podSelector: {}, policyTypes: [Ingress]}
