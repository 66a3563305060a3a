image: {repository: registry.example.com/slipway, tag: v1.0.0}
database: {secretName: slipway-database}
config:
  auth:
    tokens: [{name: ci, sha256: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08}]
    admins: ["token:ci"]
