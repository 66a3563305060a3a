# Messages and gRPC stubs. Run `make generate`.
version: v2
inputs:
  - directory: proto
plugins:
  - local: [go, tool, protoc-gen-go]
    out: gen
    opt: paths=source_relative
  - local: [go, tool, protoc-gen-go-grpc]
    out: gen
    opt: paths=source_relative
  - local: [go, tool, protoc-gen-grpc-gateway]
    out: gen
    # The service derives a missing mask itself, so that gRPC and REST agree.
    opt: [paths=source_relative, allow_patch_feature=false]
