# Merge this into Backstage's app-config.yaml.
auth:
  # Puts the user's groups into their token, where Slipway reads them.
  omitIdentityTokenOwnershipClaim: false

proxy:
  reviveConsumedRequestBodies: true
  endpoints:
    # The template, as the user.
    /slipway:
      target: https://slipway.example.com
      credentials: forward
      allowedMethods: [GET, POST, PATCH, DELETE]
      allowedHeaders: [content-type]

backend:
  reading:
    allow:
      - host: slipway-catalog.example.com

catalog:
  locations:
    # A URL location sends no token. Put something in front that only Backstage can
    # reach and that adds a viewer's, or fetch the file from an entity provider.
    - type: url
      target: https://slipway-catalog.example.com/v1/catalog-info.yaml
      rules:
        - allow: [Resource]

kubernetes:
  serviceLocatorMethod:
    type: multiTenant
  clusterLocatorMethods:
    - type: catalog
      # A cluster at a private address is skipped unless that is listed here. Turning on
      # controlPlane.dnsEndpoint gives it a public name instead.
      # dangerouslyAllowClusterUrls: [10.128.0.2]
