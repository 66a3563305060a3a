# A webhook that fails closed and covers everything, which can stall an upgrade.
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: audit-all}
  webhooks:
    - name: audit.example.com
      admissionReviewVersions: [v1]
      sideEffects: None
      failurePolicy: Fail
      clientConfig: {service: {namespace: audit, name: audit}}
      rules: [{operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}]
