# One policy for both servers. It names each server's own tools, with no prefix.
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServerGroup
metadata: {name: read-only}
spec:
  selector:
    matchLabels: {access: read}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPEgressPolicy
metadata: {name: read-only}
spec:
  mode: Enforce
  targetRef: {kind: MCPServerGroup, name: read-only}
  upstreams:
    - name: reading
      tools:
        allow: [search_*, get_*, list_*]
