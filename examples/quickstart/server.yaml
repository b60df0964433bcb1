# The reference filesystem server, over standard input and output.
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata:
  name: files
spec:
  # For a cluster, name an image that holds the command. `hangar run` starts the command itself.
  image: registry.example/mcp-server-filesystem:2026.8.31
  # It serves the directory in which it starts: under `npm start`, a scratch workspace.
  command: [mcp-server-filesystem, .]
  transport:
    type: Stdio
  # Without this policy the server takes no calls at all.
  requiredPolicies: [files]
