auth:
  tokens: # each is the hash of its name
    - {name: editor, sha256: 1553cc62ff246044c683a61e203e65541990e7fcd4af9443d22b9557ecc9ac54}
    - {name: colleague, sha256: 7fdbbefdb4a4607cd42ae8e5fe81b951aa3cd19273a35ef207e36d7cc8339e8d}
    - {name: viewer, sha256: d35ca5051b82ffc326a3b0b6574a9a3161dee16b9478a199ee39cd803ce5b799}
    - {name: approver, sha256: 7a023df6bf29324d9c2dd30086dc8aca140029e59a353152e05480d132d6ed85}

teams:
  - name: storefront
    projects: [acme-dev]
    editors: ["token:editor", "token:colleague"]
    viewers: ["token:viewer"]

classes:
  - name: sandbox
    spec: {labels: {tier: sandbox}}

approvals:
  - name: production
    when: "'env' in cluster.spec.labels && cluster.spec.labels.env == 'prod'"
    approvers: ["token:approver"]
