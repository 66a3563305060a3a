{{- if and .Values.config .Values.configSecretName }}
{{- fail "set config or configSecretName, not both" }}
{{- else if not .Values.configSecretName }}
{{- if not (or (dig "auth" "issuers" nil .Values.config) (dig "auth" "tokens" nil .Values.config)) }}
{{- fail "nobody could sign in: set config.auth.issuers or config.auth.tokens, or configSecretName" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "slipway.name" . }}
  labels: {{- include "slipway.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
{{- end }}
