# An HTTP server, at the default of port 8080 and /mcp, with two to six replicas.
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata:
  name: search
  labels: {tier: production}
spec:
  image: registry.example/search-mcp:1.4.0
  # No `replicas`: the autoscaler sets it, and each sync from Git would set it back.
  resources:
    requests: {cpu: 200m, memory: 256Mi}
    limits: {memory: 512Mi}
  gateway: {callTimeout: 2m}
  requiredPolicies: [search]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: search}
spec:
  # The MCPServer, not its Deployment.
  scaleTargetRef: {apiVersion: mcp-hangar.io/v1alpha2, kind: MCPServer, name: search}
  minReplicas: 2
  maxReplicas: 6
  metrics:
    - type: ContainerResource
      containerResource:
        name: cpu
        container: server
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPEgressPolicy
metadata: {name: search}
spec:
  mode: Enforce
  targetRef: {kind: MCPServer, name: search}
  defaultAction: Deny
  upstreams:
    - name: queries
      tools:
        allow: [search, get_*]
