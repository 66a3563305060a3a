# Build the image from deploy/Dockerfile. Both fields are required.
image:
  repository: ""
  tag: "" # or a digest: sha256:...
  pullSecrets: []

database:
  # Required: a Secret of yours that holds PostgreSQL's URL under this key.
  secretName: ""
  secretKey: url
  # Whether that URL leads through a pooler in transaction mode, such as PgBouncer.
  pooled: false

# The server's configuration file (docs/access.md). It must have an issuer or a token.
# Running pods pick up a change.
config: {}
# Or else a Secret of yours that holds that file as config.yaml.
configSecretName: ""

# A Secret with a key for each webhook's secret. In the configuration, its secretFile is /etc/slipway/webhooks/KEY.
webhooksSecretName: ""

# A Secret of type kubernetes.io/tls, for both of the API's ports. Without one, end TLS in front of them.
tlsSecretName: ""

# Where people reach the console, for links and for auth.signIn, which needs it to be https.
publicUrl: ""

# How long Google Cloud may take to answer. The pods' grace period grows with these.
gkeReadTimeoutSeconds: 20
gkeWriteTimeoutSeconds: 45

serviceAccount:
  # The default is the release's name.
  name: ""
  create: true
  # The Google service account to act as through Workload Identity.
  # Leave it empty if you grant the roles to the Kubernetes account itself.
  googleServiceAccount: ""

service:
  type: ClusterIP
  annotations: {}

# Added to both roles: any SLIPWAY_* or OTEL_* variable, with `value` or `valueFrom`.
env: []
# Added to both roles, such as the Cloud SQL proxy with `restartPolicy: Always`.
initContainers: []

api:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 512Mi}
worker:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 512Mi}

podAnnotations: {}
nodeSelector: {}
tolerations: []

# Objects for the Prometheus Operator. The pods carry prometheus.io annotations in any case.
monitoring:
  podMonitor: false
  # For a PrometheusRule: --set-file monitoring.rules=deploy/monitoring/alerts.yaml
  rules: ""
  # What your Prometheus selects those objects by.
  labels: {}
