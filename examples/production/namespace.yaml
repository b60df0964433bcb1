# A namespace that the guardrail selects, and a server that meets it: its image is named by digest.
apiVersion: v1
kind: Namespace
metadata:
  name: production
  labels: {tier: production}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: orders, namespace: production}
spec:
  image: registry.example/orders-mcp@sha256:0000000000000000000000000000000000000000000000000000000000000000
  requiredPolicies: [orders]
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPEgressPolicy
metadata: {name: orders, namespace: production}
spec:
  mode: Enforce
  targetRef: {kind: MCPServer, name: orders}
  upstreams:
    - name: orders
      tools:
        allow: [get_*, list_*]
