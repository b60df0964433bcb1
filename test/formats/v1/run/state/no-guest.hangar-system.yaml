apiVersion: "mcp-hangar.io/v1alpha2"
kind: "MCPBlock"
metadata:
  name: "no-guest"
  namespace: "hangar-system"
spec:
  principals:
    - "guest"
  reason: "Kept from teams"
