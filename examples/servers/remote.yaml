# A vendor's server. The sidecar adds the credential, so clients never hold it. Keep the Secret out of Git:
#   kubectl create secret generic tracker --from-literal=header="Bearer $TOKEN"
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata:
  name: tracker
  labels: {tier: production}
spec:
  mode: remote
  endpoint: https://mcp.tracker.example/mcp
  upstream:
    headers:
      - name: Authorization
        valueFrom: {secretKeyRef: {name: tracker, key: header}}
  # Deny every call after an hour without word from the operator.
  gateway: {maxStaleness: 1h}
  requiredPolicies: [tracker]
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPEgressPolicy
metadata: {name: tracker}
spec:
  mode: Enforce
  targetRef: {kind: MCPServer, name: tracker}
  defaultAction: Deny
  upstreams:
    - name: issues
      tools:
        allow: [get_*, list_*, create_issue]
      arguments:
        deny: {maxPayloadBytes: 65536}
