# What also covers google.longrunning.Operations, whose Go package has no REST
# gateway: that gateway, and the OpenAPI document. Run `make generate`.
version: v2
inputs:
  - directory: .
    paths: [proto/slipway/v1, .protodeps/google/longrunning]
plugins:
  - local: [go, tool, protoc-gen-grpc-gateway]
    out: gen
    types: [google.longrunning.Operations]
    opt: [paths=source_relative, standalone=true]
  - local: [go, tool, protoc-gen-openapiv2]
    out: gen/openapi
    strategy: all
    opt:
      - allow_merge=true
      - disable_default_errors=true
      - merge_file_name=openapi
      - openapi_configuration=proto/openapi.yaml
      - openapi_naming_strategy=package
      - simple_operation_ids=true
      - expand_slashed_path_patterns=true
      - allow_patch_feature=false
      - omit_enum_default_value=true
      - preserve_rpc_order=true
