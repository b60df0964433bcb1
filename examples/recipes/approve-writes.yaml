# Reading is free, and each write waits for a person. They decide in the console, or with `hangar approvals`.
#
# An approval is for one call by one caller, with exactly those arguments. With no `auth`, all callers count as the
# same one, so add it before you share the server: ../servers/approvals.yaml does, and also posts to Slack.
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: notes}
spec:
  package: {npm: "@modelcontextprotocol/server-filesystem@2026.8.31"}
  # Under `hangar run`, name a folder of yours. In a cluster, name a claim to keep the files.
  args: [/notes]
  volumes: [{name: notes, emptyDir: {}}]
  volumeMounts: [{name: notes, mountPath: /notes}]
  resourceAccess: {allow: []}
  promptAccess: {allow: []}
  requiredPolicies: [notes]
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPEgressPolicy
metadata: {name: notes}
spec:
  mode: Enforce
  targetRef: {kind: MCPServer, name: notes}
  upstreams:
    - name: files
      # By name, since a server's own readOnlyHint may be wrong. A tool that is in neither list is denied.
      tools:
        allow: [read_*, list_*, directory_tree, get_file_info, search_files]
        requireApproval: [write_file, edit_file, create_directory, move_file]
      # Nobody is asked about these: a denial wins over an approval.
      arguments:
        deny: {secretPatterns: [aws-keys, github-tokens, pem-blocks]}
  approvals:
    # Below the minute after which most clients give up. The caller is then told to repeat the call.
    hold: 45s
    timeout: 1h
