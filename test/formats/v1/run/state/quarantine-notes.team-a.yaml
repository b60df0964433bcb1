apiVersion: "mcp-hangar.io/v1alpha2"
kind: "MCPBlock"
metadata:
  name: "quarantine-notes"
  namespace: "team-a"
  labels:
    mcp-hangar.io/drift: "quarantine"
spec:
  servers:
    - "notes"
  reason: "capability drift: Undeclared runtime tools: ['drop_table']"
