{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "slipway.serviceAccount" . }}
  labels: {{- include "slipway.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.googleServiceAccount }}
  annotations:
    iam.gke.io/gcp-service-account: {{ quote . }}
  {{- end }}
{{- end }}
