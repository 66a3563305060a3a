# What the OpenAPI document says beyond the comments in slipway/v1.
openapiOptions:
  file:
    # The merged document takes its head from the first file in import order.
    - file: google/longrunning/operations.proto
      option:
        info:
          title: Slipway
          version: v1
          description: >-
            GKE clusters through an API. Say what cluster you want; Slipway checks it, records it,
            makes GKE match, and keeps it matching.
        securityDefinitions:
          security:
            bearer:
              type: TYPE_API_KEY
              in: IN_HEADER
              name: Authorization
              description: The word `Bearer`, a space, and a JWT or a static token.
        security:
          - securityRequirement:
              bearer: {}
  method:
    - method: google.longrunning.Operations.GetOperation
      option:
        summary: Gets an operation, with its steps and progress in `metadata`.
    - method: google.longrunning.Operations.ListOperations
      option:
        summary: Lists operations.
    - method: google.longrunning.Operations.WaitOperation
      option:
        summary: Returns an operation once it is done or `timeout` has passed. Check `done`.
    - method: google.longrunning.Operations.CancelOperation
      option:
        summary: Cancels an operation. It starts no more calls to GKE, awaits the current one and undoes nothing.
