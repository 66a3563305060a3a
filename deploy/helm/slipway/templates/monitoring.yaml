{{- $labels := merge (include "slipway.labels" . | fromYaml) .Values.monitoring.labels | toYaml }}
{{- if .Values.monitoring.podMonitor }}
{{- range $role := list "api" "worker" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "slipway.name" $ }}-{{ $role }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "slipway.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
  podMetricsEndpoints:
    - port: http
      {{- if and (eq $role "api") $.Values.tlsSecretName }}
      scheme: https
      # Pods are scraped by address, which no certificate names. Nothing secret is sent.
      tlsConfig: {insecureSkipVerify: true}
      {{- end }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "slipway.name" $ }}
  labels: {{- $labels | nindent 4 }}
spec: {{- nindent 2 . }}
{{- end }}
