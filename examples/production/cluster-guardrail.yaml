# A cluster administrator applies this. It stacks on the policies of every server in the labelled namespaces.
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPClusterEgressPolicy
metadata: {name: production}
spec:
  mode: Enforce
  namespaceSelector:
    matchLabels: {tier: production}
  require: {pinnedImage: true}
  upstreams:
    - name: floor
      tools:
        deny: [drop_*]
      arguments:
        deny:
          secretPatterns: [aws-keys, pem-blocks]
