apiVersion: "mcp-hangar.io/v1alpha2"
kind: "MCPBlock"
metadata:
  name: "withdraw-files-49c297e08e9c923becfe7288"
  namespace: "team-a"
spec:
  servers:
    - "files"
  tools:
    - "read_file"
  tenants:
    - "acme"
  reason: "withdrawn over the REST API"
