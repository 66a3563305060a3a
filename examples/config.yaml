# A configuration for `server serve --config`. docs/access.md explains each part.
auth:
  issuers:
    # People, through Backstage. Its user tokens list groups in `ent`, if it is set to include them.
    - url: https://backstage.example.com/api/auth
      jwksUrl: https://backstage.example.com/api/auth/.well-known/jwks.json
      audience: backstage
      groupsClaim: ent
    # Service accounts, with Google ID tokens.
    - {url: "https://accounts.google.com", audience: "https://slipway.example.com", userClaim: email}
  # For people to sign in to the console and with `slipway login`, add your OpenID provider, and serve with --public-url:
  #   - {url: "https://sso.example.com", audience: slipway, userClaim: email, groupsClaim: groups}
  # signIn: {issuer: "https://sso.example.com", clientId: slipway}
  tokens:
    # Replace this with the hash of a token of your own: printf %s "$TOKEN" | sha256sum
    - {name: catalog, sha256: ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff}
  admins: ["group:default/platform"]

teams:
  - name: storefront
    projects: [acme-dev, acme-prod]
    editors: ["group:default/storefront", "user:deploy@acme-prod.iam.gserviceaccount.com"]
    viewers: ["token:catalog"]
    quota: {clusters: 10, nodes: 150}

classes:
  - name: sandbox
    description: One small pool of Spot machines, for trying things out
    spec:
      releaseChannel: RAPID
      networking: {privateNodes: true}
      nodePools:
        - {name: main, spot: true, autoscaling: {totalMinNodes: 1, totalMaxNodes: 3}}
  - name: production
    description: Private nodes on the stable channel, maintained at night
    pinned: true # an edit reaches a cluster only when someone takes it
    spec:
      releaseChannel: STABLE
      networking: {privateNodes: true}
      maintenance: {dailyStartTime: "01:00"}
      observability: {costAllocation: true}
      nodePools:
        - {name: main, machineType: n2-standard-4, autoscaling: {minNodes: 1, maxNodes: 5}}

policies:
  - name: private-nodes
    # If the cluster sets privateNodes, its pools follow unless they set it too, so they are judged
    # as written (effective_spec). Otherwise they stay as GKE has them (spec).
    rule: >-
      cluster.spec.networking.private_nodes &&
      (cluster.effective_spec.networking.private_nodes ? cluster.effective_spec : cluster.spec)
      .node_pools.all(p, !has(p.private_nodes) || p.private_nodes)
    message: Nodes may not have public addresses. Set networking.privateNodes, or use a class, and turn it off in no pool.
  - name: no-spot-in-production
    rule: "!cluster.name.startsWith('projects/acme-prod/') || cluster.spec.node_pools.exists(p, !p.spot) || cluster.spec.mode == ClusterSpec.Mode.AUTOPILOT"
    message: A production cluster needs at least one pool that is not Spot.
  - name: sandboxes-expire
    rule: cluster.class != 'sandbox' || has(cluster.ttl)
    message: Give a sandbox a ttl, so that it is not forgotten.
    action: WARN
  - name: cost-allocation
    rule: cluster.spec.observability.cost_allocation || cluster.class != 'production'
    message: Keep observability.costAllocation on in production.
    action: DENY_NEW # a cluster that lacks it already can still be changed

approvals:
  - name: production
    when: cluster.name.startsWith('projects/acme-prod/') && (request.impact != 'IN_PLACE' || request.destroys)
    approvers: ["group:default/platform"]

ipPools:
  # The default network's own subnets lie in 10.128.0.0/9.
  - {network: projects/acme-dev/global/networks/default, use: PODS, cidr: 10.64.0.0/11, size: 18}
  - {network: projects/acme-dev/global/networks/default, use: CONTROL_PLANE, cidr: 172.20.0.0/22, size: 28}

# examples/chat receives these. Make the secret first: echo "whsec_$(openssl rand -base64 32)" > chat.secret
# webhooks:
#   - name: chat
#     url: http://127.0.0.1:8090/
#     secretFile: chat.secret
#     filter: type = OPERATION_FAILED OR type = DRIFT_DETECTED OR type = WENT_MISSING
