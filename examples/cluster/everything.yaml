# The MCP "everything" server behind a policy. Build its image from the npm package
# @modelcontextprotocol/server-everything, with a numeric, non-root USER.
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata:
  name: everything
spec:
  image: registry.example/server-everything:2026.8.31
  command: [mcp-server-everything, streamableHttp]
  env:
    - {name: PORT, value: "3001"}
  transport: {port: 3001}
  # Every call is denied until this policy applies, so the order of applying does not matter.
  requiredPolicies: [everything]
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPEgressPolicy
metadata:
  name: everything
spec:
  mode: Enforce
  targetRef: {kind: MCPServer, name: everything}
  defaultAction: Deny
  upstreams:
    - name: tools
      tools:
        allow: [echo, get-*]
        deny: [get-env]
      arguments:
        deny:
          secretPatterns: [aws-keys, github-tokens, pem-blocks]
