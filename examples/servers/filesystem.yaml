# A stdio server on a volume.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: workspace}
spec:
  # A rollout starts the new pod before it stops the old, perhaps on another node.
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata:
  name: workspace
  labels: {tier: production}
spec:
  package: {npm: "@modelcontextprotocol/server-filesystem@2026.8.31"}
  args: [/workspace]
  volumes:
    - {name: workspace, persistentVolumeClaim: {claimName: workspace}}
  volumeMounts:
    - {name: workspace, mountPath: /workspace}
  # Makes the volume writable. Leave it out where the platform assigns ids.
  podSecurityContext: {fsGroup: 65532}
  # Each session is a process, so the two limits go together.
  gateway: {maxSessions: 8}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  requiredPolicies: [workspace]
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPEgressPolicy
metadata: {name: workspace}
spec:
  mode: Enforce
  targetRef: {kind: MCPServer, name: workspace}
  defaultAction: Deny
  upstreams:
    - name: files
      tools:
        allow: [read_*, list_*, search_files, write_file]
  rules:
    - name: write-drafts-only
      tools: [write_file]
      require: pathWithin(args.path, '/workspace/drafts')
      message: Write under /workspace/drafts.
