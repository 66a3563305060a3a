# A budget that allows no eviction, which holds up every drain.
- {apiVersion: v1, kind: Node, metadata: {name: node-1, labels: {cloud.google.com/gke-nodepool: main, topology.kubernetes.io/zone: europe-west1-b}}}
- apiVersion: v1
  kind: Pod
  metadata:
    name: checkout-0
    namespace: shop
    labels: {app: checkout}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: checkout, uid: checkout, controller: true}]
  spec: {nodeName: node-1, containers: [{name: checkout, image: checkout}]}
  status: {phase: Running}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: keep-checkout, namespace: shop}
  spec: {minAvailable: 1, selector: {matchLabels: {app: checkout}}}
  status: {expectedPods: 1, currentHealthy: 1, desiredHealthy: 1, disruptionsAllowed: 0}
