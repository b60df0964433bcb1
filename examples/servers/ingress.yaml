# A server for clients outside the cluster. It has no `auth`, so it serves whoever reaches it.
# Before you apply this, add `auth` as in authenticated.yaml, or have the ingress controller authenticate.
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: handbook}
spec:
  image: registry.example/handbook-mcp:2.1.0
  listener:
    publicURL: https://handbook.mcp.example/mcp
  requiredPolicies: [handbook]
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPEgressPolicy
metadata: {name: handbook}
spec:
  mode: Enforce
  targetRef: {kind: MCPServer, name: handbook}
  defaultAction: Deny
  upstreams:
    - name: pages
      tools:
        allow: [search, get_page]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: handbook}
spec:
  ingressClassName: internal
  tls:
    - {hosts: [handbook.mcp.example], secretName: handbook-tls}
  rules:
    - host: handbook.mcp.example
      http:
        paths:
          - path: /mcp
            pathType: Exact
            backend: {service: {name: mcp-handbook, port: {number: 8931}}}
---
# The operator's own NetworkPolicy admits only the server's namespace. This adds the ingress controller's.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: handbook-from-ingress}
spec:
  podSelector:
    matchLabels: {mcp-hangar.io/provider: handbook}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: ingress}
      ports: [{port: 8931, protocol: TCP}]
