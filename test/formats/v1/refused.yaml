# Valid in format 1, and refused since. Each server has one such fault.
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: two-issuers, namespace: team-b}
spec:
  mode: container
  image: registry.example/files:1
  auth:
    issuers:
      - {issuer: "https://127.0.0.1/staff", audiences: [mcp]}
      - {issuer: "https://127.0.0.1/partners", audiences: [mcp]}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: bare-when, namespace: team-b}
spec: {mode: container, image: "registry.example/files:1"}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPEgressPolicy
metadata: {name: bare-when, namespace: team-b}
spec:
  mode: Enforce
  targetRef: {kind: MCPServer, name: bare-when}
  defaultAction: Allow
  rules: [{name: not-etc, tools: [read_file], when: "pathWithin(args.path, '/etc')"}]
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: regex, namespace: team-b}
spec: {mode: container, image: "registry.example/files:1"}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPEgressPolicy
metadata: {name: regex, namespace: team-b}
spec:
  mode: Enforce
  targetRef: {kind: MCPServer, name: regex}
  defaultAction: Allow
  upstreams: [{name: main, tools: {deny: ["^read_.*", delete_file]}}]
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: no-mode, namespace: team-b}
spec: {mode: container, image: "registry.example/files:1"}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPEgressPolicy
metadata: {name: no-mode, namespace: team-b}
spec:
  targetRef: {kind: MCPServer, name: no-mode}
  upstreams: [{name: main, tools: {deny: [delete_*]}}]
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPBlock
metadata: {name: matches-nothing, namespace: team-b}
spec: {servers: [no-mode], principals: ["user:"], reason: Under review}
