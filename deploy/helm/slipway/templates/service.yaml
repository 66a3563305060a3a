apiVersion: v1
kind: Service
metadata:
  name: {{ include "slipway.name" . }}
  labels: {{- include "slipway.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "slipway.selector" . | nindent 4 }}
    app.kubernetes.io/component: api
  ports:
    - name: http
      port: 8080
      targetPort: http
      appProtocol: {{ empty .Values.tlsSecretName | ternary "HTTP" "HTTPS" }}
    - name: grpc
      port: 9090
      targetPort: grpc
      appProtocol: {{ empty .Values.tlsSecretName | ternary "kubernetes.io/h2c" "HTTP2" }}
