# Code that decodes, copies, compares and measures a cluster without reflection, which is
# several times slower on the maps of a large spec. Encoding is left to Google's
# library, because only that refuses text that is not UTF-8. Run `make generate`.
version: v2
inputs:
  - directory: proto
    paths:
      - proto/slipway/v1/cluster.proto
      - proto/slipway/v1/node_pool.proto
      - proto/slipway/v1/spec.proto
plugins:
  - local: [go, tool, protoc-gen-go-vtproto]
    out: gen
    opt: [paths=source_relative, features=unmarshal+clone+equal+size]
