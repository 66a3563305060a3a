#!/usr/bin/env bash
# A cluster's whole life over REST, with curl and jq. Start `make dev` first.
set -euo pipefail

url=${SLIPWAY_URL:-http://127.0.0.1:8080}/v1
clusters=projects/demo/locations/europe-west1/clusters

# api METHOD PATH [BODY]
api() {
  curl --silent --show-error --fail-with-body --request "$1" "$url/$2" --data "${3:-}" \
    --header 'Content-Type: application/json' ${SLIPWAY_TOKEN:+--header "Authorization: Bearer $SLIPWAY_TOKEN"}
}

# Reads an operation, waits until it is done, and fails if it failed.
await() {
  local operation
  operation=$(cat)
  until jq -e .done <<<"$operation" >/dev/null; do
    jq -e .name <<<"$operation" >/dev/null || { echo "$operation" >&2; return 1; }
    operation=$(api POST "$(jq -r .name <<<"$operation"):wait")
  done
  jq -r 'if .error then error(.error.message) else "\(.metadata.verb) succeeded" end' <<<"$operation"
}

# With a request id, sending this twice creates one cluster.
api POST "$clusters?clusterId=from-curl&requestId=curl-$$" '{"deletionProtection": false}' | await

# Review a change, then make exactly that change.
change='{"spec": {"labels": {"env": "dev"}}}'
plan=$(api POST "$clusters/from-curl:plan" "$change")
jq -r '.steps[] | "\(.impact): \(.description)"' <<<"$plan"
api PATCH "$clusters/from-curl?planDigest=$(jq -r .digest <<<"$plan")" "$change" | await

api GET "$clusters/from-curl" | jq -c '{state, env: .status.observed.labels.env}'
api DELETE "$clusters/from-curl" | await
