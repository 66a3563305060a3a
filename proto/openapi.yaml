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
        responses:
          default:
            description: An error.
            schema:
              jsonSchema:
                ref: .slipway.v1.ErrorResponse
  message:
    - message: google.longrunning.Operation
      option:
        jsonSchema:
          description: A change that Slipway has accepted. Once `done`, it has an `error` or a `response`.
  field:
    - field: google.longrunning.Operation.name
      option:
        description: operations/ID
    - field: google.longrunning.Operation.metadata
      option:
        description: An OperationMetadata, with the steps and their progress.
    - field: google.longrunning.Operation.response
      option:
        description: The Cluster, unless it was deleted.
  method:
    - method: google.longrunning.Operations.GetOperation
      option:
        summary: Gets an operation, with its steps and progress in `metadata`.
        responses:
          # No field names this type, so only this puts it among the definitions.
          x-metadata:
            description: The type of `metadata`.
            schema:
              jsonSchema:
                ref: .slipway.v1.OperationMetadata
    - method: google.longrunning.Operations.ListOperations
      option:
        summary: Lists operations.
    - method: google.longrunning.Operations.WaitOperation
      option:
        summary: Returns an operation once it is done or `timeout` has passed. Check `done`.
    - method: google.longrunning.Operations.CancelOperation
      option:
        summary: Cancels an operation. It starts no more calls to GKE, awaits the current one and undoes nothing.
