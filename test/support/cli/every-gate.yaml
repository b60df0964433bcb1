apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: files}
spec:
  mode: container
  image: registry.example/files:1
  command: [mcp-server-filesystem, /workspace]
  transport: {type: Stdio}
  replicas: 2
  gateway: {resources: {}, maxStaleness: 1h, maxRequestBytes: 4194304, callTimeout: 10m, maxSessions: 64}
  requiredPolicies: [files]
  auth:
    issuers:
      - {issuer: https://id.example, audiences: [mcp], jwksUri: https://id.example/keys, scopes: [],
         subjectClaim: sub, groupsClaim: groups, tenantClaim: tenant_id}
    serviceAccounts: {namespaces: [agents]}
    apiKeys:
      - principal: ci
        tenant: acme
        groups: [bots]
        sha256: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
        expiresAt: 2099-01-31T18:00:00Z
    roleAssignments: [{principal: "group:sre", role: developer}]
    allowAnonymous: false
  toolAccess:
    allow: ["*"]
    deny: [move_*]
    requireApproval: []
    tenants: {acme: {deny: [write_*]}}
    grants: [{subjects: ["group:dba", "user:ci"], allow: [read_*]}]
  promptAccess: {deny: [admin_*]}
  resourceAccess: {allow: ["file:///workspace/*"]}
  toolProjection:
    withdrawn: [old_tool]
    pins:
      read_file: bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb
      write_file: full:cccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccc
    digestEnforcement: Block
    unpinned: Ignore
    tenantOverrides: {acme: {withdrawn: [], pins: {}}}
  schemaValidation: {arguments: Warn, results: Ignore}
  headers:
    paramValidation: {required: false}
    exposure: {denyAnnotated: ["*token*"], onViolation: Warn}
  rateLimits: [{tools: ["*"], per: Caller, requestsPerMinute: 600, burst: 60}]
  capabilities: {enforcementMode: quarantine, tools: {maxCount: 20}}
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
      tools: {allow: [read_*, write_file], deny: [], requireApproval: []}
      headers: {deny: [{name: Mcp-Param-Region, values: [us-*]}]}
      arguments: {deny: {secretPatterns: [aws-keys], maxPayloadBytes: 65536}}
  rules:
    - name: stay-in-drafts
      tools: [write_file]
      when: "!pathWithin(args.path, '/workspace/drafts')"
      action: Deny
      message: Write only under /workspace/drafts.
  results: {secretPatterns: [pem-blocks], action: Redact, exceptTools: []}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPClusterEgressPolicy
metadata: {name: floor}
spec: {mode: Audit, namespaceSelector: {}, serverSelector: {}, require: {pinnedImage: false}}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPBlock
metadata: {name: stop, namespace: hangar-system}
spec:
  servers: [files.default]
  tools: ["*"]
  reason: under review
  expiresAt: 2099-01-31T18:00:00Z
