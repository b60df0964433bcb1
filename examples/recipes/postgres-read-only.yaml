# Read-only PostgreSQL. A database role makes it so, because no rule on the text of a statement can.
#
# This statement starts with SELECT and has none of the words that a regular expression would look for. It also ends
# the read-only transaction that the server puts around it, and then empties a table:
#
#     SELECT 1; COMMIT; DO $$ BEGIN EXECUTE 'DEL' || 'ETE FROM orders'; END $$
#
# Run these in the database, as its administrator. PUBLIC is every role, so first grant your applications what they
# have only through it. A table that you add later needs its own GRANT, and a function its own REVOKE.
#
#   CREATE ROLE mcp_reader LOGIN PASSWORD 'replace-me' CONNECTION LIMIT 20;
#   GRANT SELECT ON ALL TABLES IN SCHEMA public TO mcp_reader;
#   REVOKE CREATE ON SCHEMA public FROM PUBLIC;
#   REVOKE TEMPORARY ON DATABASE shop FROM PUBLIC;
#   -- A SECURITY DEFINER function writes with its owner's rights, and anyone may store a large object.
#   REVOKE EXECUTE ON ALL ROUTINES IN SCHEMA public FROM PUBLIC;
#   REVOKE EXECUTE ON FUNCTION lo_create, lo_creat, lo_from_bytea FROM PUBLIC;
#
# The role can still run slow queries, and change its own password and settings. Point it at a replica to stop writes
# of every kind. Keep the password out of Git. For `hangar run`, add `--dry-run=client -o yaml` and save the output:
#
#     kubectl create secret generic postgres --from-literal=PGPASSWORD=replace-me
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: postgres}
spec:
  # This package is no longer maintained. The role works the same under any other.
  package: {npm: "@modelcontextprotocol/server-postgres@0.6.2"}
  args: ["postgresql://mcp_reader@postgres.data.svc:5432/shop"]
  envFrom: [{secretRef: {name: postgres}}]
  # Its resources are the columns of the tables that the role may read.
  resourceAccess: {allow: ["*"]}
  promptAccess: {allow: []}
  requiredPolicies: [postgres]
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPEgressPolicy
metadata: {name: postgres}
spec:
  mode: Enforce
  targetRef: {kind: MCPServer, name: postgres}
  # In a cluster, the server can connect to the database and to nothing else.
  networkBackstop: {}
  upstreams:
    - name: database
      match: {service: {name: postgres, namespace: data}, ports: [5432]}
      tools: {allow: [query]}
      arguments:
        deny: {maxPayloadBytes: 16384}
  # A credential that someone stored in a row does not reach the model.
  results:
    secretPatterns: [aws-keys, github-tokens, pem-blocks]
