# A team's folder, as Flux or Argo CD syncs it. They set the namespace, so give it to the check too:
#   hangar check --strict -n team-a -f servers
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: memory}
spec:
  package: {npm: "@modelcontextprotocol/server-memory@2026.8.31"}
  env: [{name: MEMORY_FILE_PATH, value: /tmp/memory.jsonl}]
  # A sync applies files in any order. Every call is denied until the policy is there.
  requiredPolicies: [memory]
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPEgressPolicy
metadata: {name: memory}
spec:
  mode: Enforce
  targetRef: {kind: MCPServer, name: memory}
  upstreams:
    - name: graph
      tools:
        allow: [read_graph, search_nodes, open_nodes, create_*, add_observations]
