image:
  repository: registry.example.com/slipway
  tag: sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
  pullSecrets: [registry]
database: {secretName: slipway-database, secretKey: pooled, pooled: true}
configSecretName: slipway-config
webhooksSecretName: slipway-webhooks
tlsSecretName: slipway-tls
publicUrl: https://slipway.example.com
serviceAccount: {name: clusters, googleServiceAccount: slipway@acme-tools.iam.gserviceaccount.com}
service:
  type: LoadBalancer
  annotations: {networking.gke.io/load-balancer-type: Internal}
env:
  - {name: SLIPWAY_SWEEP_INTERVAL, value: 2m}
initContainers:
  - {name: proxy, image: registry.example.com/proxy, restartPolicy: Always}
api: {replicas: 3}
podAnnotations: {example.com/owner: platform}
nodeSelector: {pool: tools}
tolerations: [{key: tools, operator: Exists}]
monitoring:
  podMonitor: true
  labels: {release: prometheus}
