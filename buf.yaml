version: v2
modules:
  - path: proto
    lint:
      use: [STANDARD]
      # Google's API Improvement Proposals return resources and operations
      # directly, and nest enums so that their values are short.
      except: [RPC_REQUEST_RESPONSE_UNIQUE, RPC_RESPONSE_STANDARD_NAME, ENUM_VALUE_PREFIX]
    breaking:
      use: [FILE]
  # Our imports, printed by `make .protodeps` from the Go modules that we link.
  - path: .protodeps
    lint:
      ignore: [.protodeps]
    breaking:
      ignore: [.protodeps]
