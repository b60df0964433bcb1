# Only these GitHub repositories. A rule on owner and repo is not enough: the server puts `path` and `branch` into
# its URLs as they are, so `path: ../../secret/contents/README.md` would read another repository, and so would a search.
#
# Limit the token to the same repositories too, if you can. For `hangar run`, add `--dry-run=client -o yaml` and save
# the output outside Git:
#
#     kubectl create secret generic github --from-literal=GITHUB_PERSONAL_ACCESS_TOKEN=...
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: github}
spec:
  # This package is no longer maintained. Another server has other tools and arguments, so read those before you switch.
  package: {npm: "@modelcontextprotocol/server-github@2025.4.8"}
  envFrom: [{secretRef: {name: github}}]
  resourceAccess: {allow: []}
  promptAccess: {allow: []}
  requiredPolicies: [github]
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPEgressPolicy
metadata: {name: github}
spec:
  mode: Enforce
  targetRef: {kind: MCPServer, name: github}
  networkBackstop: {}
  upstreams:
    - name: github
      match: {host: api.github.com, ports: [443]}
      tools:
        allow:
          - get_*
          - list_*
          - search_code
          - search_issues
          - add_issue_comment
          - create_branch
          - create_issue
          - create_or_update_file
          - create_pull_request
          - create_pull_request_review
          - merge_pull_request
          - push_files
          - update_issue
          - update_pull_request_branch
        # These name no repository, or copy one elsewhere.
        deny: [create_repository, fork_repository, search_repositories, search_users]
  rules:
    # A call that lacks these arguments is denied. Names are compared as written, so write them in the usual case.
    - name: these-repositories
      require: >-
        (tool.name.startsWith('search_') ? args.q.split(' ')[0] : 'repo:' + args.owner + '/' + args.repo)
        in ['repo:acme/docs', 'repo:acme/site']
      message: Use acme/docs or acme/site. Start a search with repo:acme/docs or repo:acme/site.
    - name: paths-stay-inside
      require: >-
        ['path', 'branch', 'from_branch'].all(k, k in args ? relativePathWithin(args[k], '.') : true) &&
        (has(args.files) ? args.files.all(file, relativePathWithin(file.path, '.')) : true)
      message: Give paths and branches from the top of the repository, with no .. in them.
    # A second repo:, an org: or an OR would widen the search.
    - name: plain-search-words
      tools: [search_*]
      require: >-
        args.q.matches(r'^\S+( (\w+|is:(issue|pull-request|open|closed)))*$') &&
        !args.q.matches(r'(?i) (or|not)\b')
      message: After the repository, use only plain words, is:issue, is:pull-request, is:open and is:closed.
