apiVersion: mcp-hangar.io/v1alpha2
kind: MCPGateway
metadata: {name: main, namespace: team-a}
spec:
  toolAccess: {mode: front_door}
  toolProjection: {flat: ["files.team-a/*"]}
  auth:
    apiKeys:
      - {principal: ci, tenant: acme, groups: [bots], sha256: e9c893f01a06c7a7a151f3217c9f51b0992615a91e173540357ee7a77b934cbd}
      - {principal: dba, tenant: acme, groups: [dba], sha256: 9392c8a7aabbe6a19f5ce2f20f6e4251f66b942f965412887586a3b511629cfd}
      - {principal: guest, tenant: globex, sha256: cf5b59f212650ab2364cd39a7573269714ede441310c8cc2e3903d635ffd6659}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: files, namespace: team-a}
spec:
  mode: remote
  endpoint: http://127.0.0.2:18080/mcp
  requiredPolicies: [files]
  gatewayRefs: [{name: main}]
  audit: {arguments: Redacted}
  auth:
    apiKeys:
      - {principal: ci, tenant: acme, groups: [bots], sha256: e9c893f01a06c7a7a151f3217c9f51b0992615a91e173540357ee7a77b934cbd}
      - {principal: dba, tenant: acme, groups: [dba], sha256: 9392c8a7aabbe6a19f5ce2f20f6e4251f66b942f965412887586a3b511629cfd}
      - {principal: guest, tenant: globex, sha256: cf5b59f212650ab2364cd39a7573269714ede441310c8cc2e3903d635ffd6659}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPEgressPolicy
metadata: {name: files, namespace: team-a}
spec:
  mode: Enforce
  targetRef: {kind: MCPServer, name: files}
  upstreams:
    - name: main
      tools: {allow: ["*"], deny: [delete_*], requireApproval: [write_file]}
  rules:
    - {name: stay-in-data, tools: [read_file], when: "!pathWithin(args.path, '/data')"}
  approvals: {hold: 1s, timeout: 8760h}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPClusterEgressPolicy
metadata: {name: everywhere}
spec:
  mode: Enforce
  upstreams:
    - name: guardrail
      tools: {deny: [drop_*]}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: notes, namespace: team-a}
spec:
  mode: remote
  endpoint: http://127.0.0.2:18080/mcp
  capabilities: {enforcementMode: quarantine, tools: {expectedTools: [echo, read_file, write_file, delete_file]}}
