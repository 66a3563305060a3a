{{/* Leaves room for "-worker" within a label's 63 characters. */}}
{{- define "slipway.name" -}}
{{- contains "slipway" .Release.Name | ternary .Release.Name (print .Release.Name "-slipway") | trunc 56 | trimSuffix "-" -}}
{{- end -}}

{{- define "slipway.selector" -}}
app.kubernetes.io/name: slipway
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "slipway.labels" -}}
{{ include "slipway.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end -}}

{{- define "slipway.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "slipway.name" .) -}}
{{- end -}}

{{- define "slipway.image" -}}
{{- $tag := required "set image.tag" .Values.image.tag -}}
{{- required "set image.repository to where you pushed the image of deploy/Dockerfile" .Values.image.repository -}}
{{- hasPrefix "sha256:" $tag | ternary "@" ":" }}{{ $tag -}}
{{- end -}}
