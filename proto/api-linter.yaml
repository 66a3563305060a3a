# Where the API leaves Google's API Improvement Proposals, and why.
- disabled_rules:
    # These serve Google's client generators, which we do not use.
    - core::0131::method-signature
    - core::0132::method-signature
    - core::0133::method-signature
    - core::0134::method-signature
    - core::0135::method-signature
    - core::0151::lro-metadata-reachable
    - core::0191::java-multiple-files
    - core::0191::java-outer-classname
    - core::0191::java-package
    # Every field is optional unless it is marked otherwise.
    - core::0133::request-resource-behavior
    - core::0134::update-mask-optional-behavior
    - core::0203::field-behavior-required
    # Only clusters and rollouts are resources. Pools, classes and teams have plain names.
    - core::0123::resource-annotation
    # Requests, responses and plain enum values need no comment.
    - core::0192::has-comments

- included_paths: [slipway/v1/cluster_service.proto]
  disabled_rules:
    # Changes carry consent: maxImpact, planDigest, abandon and the like.
    - core::0133::request-unknown-fields
    - core::0134::request-unknown-fields
    - core::0135::request-unknown-fields
    # A request id is any text, as portals have ids of their own.
    - core::0155::request-id-format
    # notBefore and inWindow say when a change is made.
    - core::0142::time-field-names
    # A revision has a number, not an id.
    - core::0162::rollback-request-revision-id-field
    # The kubeconfig and Backstage's catalog are files, and PlanCluster returns a Plan.
    - core::0127::http-template-syntax
    - core::0131::http-uri-name
    - core::0131::request-name-required
    - core::0131::request-unknown-fields
    - core::0131::response-message-name
    - core::0136::response-message-name
    # The feed of events has no last page, so it takes a cursor, `after`, and no page token.
    - core::0132::request-unknown-fields
    - core::0140::prepositions
    # Menus, and GKE's own list of a project, are short and come whole.
    - core::0132::response-unknown-fields
    - core::0158::request-page-size-field
    - core::0158::request-page-token-field
    - core::0158::response-next-page-token-field

- included_paths: [slipway/v1/rollout_service.proto, slipway/v1/rollout.proto]
  disabled_rules:
    - core::0132::response-unknown-fields # a target is no resource of its own
    - core::0140::prepositions # inWindow and waitingFor, as for operations
    - core::0155::request-id-format # any text, as above

- included_paths: [slipway/v1/cluster.proto, slipway/v1/spec.proto]
  disabled_rules:
    # These follow Kubernetes and GKE: class, uid, a condition's status, the CA in base64, dailyStartTime, dnsName.
    - core::0122::name-suffix
    - core::0140::base64
    - core::0140::reserved-words
    - core::0142::time-field-type
    - core::0148::uid-format
    - core::0216::synonyms

# Only the server writes these messages.
- included_paths: [slipway/v1/operation.proto, slipway/v1/plan.proto, slipway/v1/finding.proto, slipway/v1/error.proto]
  disabled_rules:
    - core::0140::prepositions # waitingFor
    - core::0142::time-field-names # notBefore, as in the requests
    - core::0146::any # details, as in google.rpc.Status
    - core::0216::state-field-output-only
