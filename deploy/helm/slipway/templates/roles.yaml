{{- /* The defaults are repeated for `helm upgrade --reuse-values`, which takes no new ones. */}}
{{- $read := .Values.gkeReadTimeoutSeconds | default 20 | int }}
{{- $write := .Values.gkeWriteTimeoutSeconds | default 45 | int }}
{{- range $role := list "api" "worker" }}
{{- $own := get $.Values $role }}
{{- $api := eq $role "api" }}
{{- $tls := and $api (not (empty $.Values.tlsSecretName)) }}
{{- $scheme := ternary "HTTPS" "HTTP" $tls }}
{{- $component := print "app.kubernetes.io/component: " $role }}
{{- $selector := print (include "slipway.selector" $) "\n" $component }}
{{- $labels := print (include "slipway.labels" $) "\n" $component }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "slipway.name" $ }}-{{ $role }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations:
        {{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" "8080" "prometheus.io/scheme" (lower $scheme) }}
        {{- merge (dict) $.Values.podAnnotations $scrape | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "slipway.serviceAccount" $ }}
      # Slipway never calls the cluster that it runs in, and Workload Identity needs no mounted token.
      automountServiceAccountToken: false
      # A Service named slipway would otherwise set variables that look like flags.
      enableServiceLinks: false
      # A job under way gets one write or two reads and 10 seconds more. The rest is for shutting down.
      terminationGracePeriodSeconds: {{ max $write (mul 2 $read) | add 25 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with $.Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $.Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
        {{- end }}
      {{- with $.Values.initContainers }}
      initContainers: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: slipway
          image: {{ include "slipway.image" $ | quote }}
          args:
            - serve
            - --roles={{ $role }}
            - --config=/etc/slipway/config/config.yaml
            - --http-addr=:8080
            {{- if $api }}
            - --grpc-addr=:9090
            {{- end }}
            {{- if and $api $.Values.publicUrl }}
            - {{ print "--public-url=" $.Values.publicUrl | quote }}
            {{- end }}
            {{- if $tls }}
            - --tls-cert=/etc/slipway/tls/tls.crt
            - --tls-key=/etc/slipway/tls/tls.key
            {{- end }}
            {{- if $.Values.database.pooled }}
            - --pooled
            {{- end }}
          env:
            - name: SLIPWAY_DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: {{ required "set database.secretName to a Secret that holds PostgreSQL's URL" $.Values.database.secretName | quote }}
                  key: {{ quote $.Values.database.secretKey }}
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory}
            # Variables, not flags, so that the chart still runs an image from before they existed.
            - {name: SLIPWAY_GKE_READ_TIMEOUT, value: {{ $read }}s}
            - {name: SLIPWAY_GKE_WRITE_TIMEOUT, value: {{ $write }}s}
            {{- with $.Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            {{- if $api }}
            - {name: grpc, containerPort: 9090}
            {{- end }}
          # Nothing listens until the database has answered and is migrated.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 3
          {{- if $api }}
          # Keeps serving until the pod has left the Service's endpoints.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          resources: {{- toYaml $own.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # Whole folders, as Kubernetes never updates a file that is mounted alone.
          volumeMounts:
            - {name: config, mountPath: /etc/slipway/config, readOnly: true}
            {{- if $.Values.webhooksSecretName }}
            - {name: webhooks, mountPath: /etc/slipway/webhooks, readOnly: true}
            {{- end }}
            {{- if $tls }}
            - {name: tls, mountPath: /etc/slipway/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          {{- if $.Values.configSecretName }}
          secret: {secretName: {{ quote $.Values.configSecretName }}}
          {{- else }}
          configMap: {name: {{ include "slipway.name" $ }}}
          {{- end }}
        {{- if $.Values.webhooksSecretName }}
        - name: webhooks
          secret: {secretName: {{ quote $.Values.webhooksSecretName }}}
        {{- end }}
        {{- if $tls }}
        - name: tls
          secret: {secretName: {{ quote $.Values.tlsSecretName }}}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "slipway.name" $ }}-{{ $role }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  # An outage of the database makes every pod unready, and must not block a node's upgrade too.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
