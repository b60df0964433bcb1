apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: files}
spec:
  mode: container
  image: registry.example/files@sha256:1111111111111111111111111111111111111111111111111111111111111abc
  command: [mcp-server-filesystem, /workspace]
  transport: {type: Stdio}
  replicas: 2
  podMetadata: {labels: {team: a}, annotations: {note: b}}
  gateway: {resources: {}, maxStaleness: 1h, maxRequestBytes: 4194304, callTimeout: 10m, maxSessions: 64}
  listener:
    publicURL: https://files.example/mcp
    allowedOrigins: []
    tls: {secretName: files-tls}
    service: {type: ClusterIP, annotations: {}}
  requiredPolicies: [files]
  gatewayRefs: [{name: main, namespace: platform, prefix: fs_}]
  auth:
    issuers:
      - issuer: https://id.example
        audiences: [mcp]
        jwksUri: https://id.example/keys
        scopes: []
        subjectClaim: sub
        groupsClaim: groups
        tenantClaim: tenant_id
      - {issuer: https://id.acme.example, audiences: [mcp], tenant: acme}
    serviceAccounts: {namespaces: [agents]}
    apiKeys:
      - principal: ci
        tenant: acme
        groups: [bots]
        sha256: 2222222222222222222222222222222222222222222222222222222222222abc
        expiresAt: 2099-01-01T00:00:00Z
    roleAssignments: [{principal: "group:sre", role: developer}]
    allowAnonymous: false
  toolAccess:
    allow: ["*"]
    deny: [move_*]
    requireApproval: []
    tenants: {acme: {deny: [write_*]}}
    grants: [{subjects: ["group:dba", "user:ci"], allow: [read_*]}]
    approvals:
      approvers: ["group:managers"]
      allowSelf: false
      hold: 45s
      timeout: 1h
      notify:
        - webhook: {secretRef: {name: chat}, format: Slack}
        - webhook: {secretRef: {name: pager}, format: JSON}
  promptAccess: &access
    allow: ["*"]
    deny: ["*secret*"]
    tenants: {acme: {deny: ["*draft*"]}}
    grants: [{subjects: ["group:dba"], allow: ["*"]}]
  resourceAccess: *access
  toolProjection:
    withdrawn: [old_tool]
    pins:
      read_file: 3333333333333333333333333333333333333333333333333333333333333abc
      write_file: "full:4444444444444444444444444444444444444444444444444444444444444abc"
    digestEnforcement: Block
    unpinned: Ignore
    tenantOverrides: {acme: {withdrawn: [], pins: {}}}
  schemaValidation: {arguments: Warn, results: Ignore}
  headers:
    paramValidation: {required: false}
    exposure: {denyAnnotated: ["*token*"], onViolation: Warn}
  rateLimits: [{tools: ["*"], per: Caller, requestsPerMinute: 600, burst: 60}]
  audit: {arguments: Hash}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: vendor}
spec:
  mode: remote
  endpoint: https://mcp.vendor.example/mcp
  upstream:
    headers: [{name: Authorization, valueFrom: {secretKeyRef: {name: gh, key: header}}}]
    caBundleRef: {name: corp-ca, key: ca.crt}
  audit: {arguments: Redacted}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: pg, namespace: data}
spec:
  mode: container
  image: registry.example/pg:1
  transport: {type: HTTP, port: 8080, path: /mcp}
  gatewayRefs: [{name: main, namespace: platform}]
  upstream:
    clientCredentials: {tokenURL: https://id.vendor.example/token, secretRef: {name: vendor}, scopes: []}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPEgressPolicy
metadata: {name: files}
spec:
  mode: Enforce
  targetRef: {kind: MCPServer, name: files}
  defaultAction: Deny
  upstreams:
    - name: workspace
      match: {host: api.example.com, ports: [443]}
      tools: {allow: [read_*, write_file], deny: [], requireApproval: []}
      headers: {deny: [{name: Mcp-Param-Region, values: [us-*]}]}
      arguments: {deny: {secretPatterns: [aws-keys], maxPayloadBytes: 65536}}
    - name: database
      match: {service: {name: postgres, namespace: data}}
  rules:
    - name: stay-in-drafts
      tools: [write_file]
      when: "!pathWithin(args.path, '/workspace/drafts')"
      action: Deny
      message: Write only under /workspace/drafts.
    - name: every-variable
      when: >-
        tool.name == 'edit' && !tool.annotations.readOnlyHint && !('staff' in caller.groups)
        && caller.id != 'ci' && caller.tenant != 'acme' && caller.issuer != 'stdio'
      action: RequireApproval
  results: {secretPatterns: [pem-blocks], action: Redact, exceptTools: []}
  approvals:
    approvers: ["group:managers"]
    allowSelf: false
    hold: 45s
    timeout: 1h
    notify: [{webhook: {secretRef: {name: chat}, format: Slack}}]
  networkBackstop: {generate: true, flavor: Auto}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPClusterEgressPolicy
metadata: {name: everywhere}
spec:
  mode: Enforce
  namespaceSelector: {}
  serverSelector: {}
  require: {gatewayOnly: false, pinnedImage: false}
  upstreams:
    - name: guardrail
      tools: {deny: [delete_*], requireApproval: [drop_*]}
  rules: [{name: no-anonymous, when: "!has(caller.id)"}]
  results: {secretPatterns: [aws-keys], action: Deny}
  approvals: {approvers: ["group:security"]}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPGateway
metadata: {name: main, namespace: platform}
spec:
  replicas: 2
  gateway: {callTimeout: 5m}
  listener: {publicURL: https://mcp.example/mcp}
  auth:
    issuers: [{issuer: https://id.example, audiences: [mcp]}]
  allowedServers: {namespaceSelector: {}}
  toolAccess:
    mode: front_door
    grants: [{subjects: ["group:dba"], allow: ["pg.data/*"]}]
  toolProjection: {flat: ["files.default/read_*"]}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPBlock
metadata: {name: stop}
spec: {servers: [files], tools: ["*"], tenants: [], principals: [], reason: Under review, expiresAt: 2099-01-01T00:00:00Z}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServerGroup
metadata: {name: all}
spec: {selector: {}}
