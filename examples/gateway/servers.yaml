# With gatewayRefs and no auth, a server takes calls only through its MCPGateways.
# From another namespace, add the MCPGateway's `namespace` to the reference.
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: wiki, labels: {access: read}}
spec:
  mode: remote
  endpoint: https://mcp.wiki.example/mcp
  gatewayRefs: [{name: main}]
  requiredPolicies: [read-only]
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: tickets, labels: {access: read}}
spec:
  mode: remote
  endpoint: https://mcp.tickets.example/mcp
  # Keeps the flat names of its tools apart from the wiki's.
  gatewayRefs: [{name: main, prefix: tickets_}]
  requiredPolicies: [read-only]
