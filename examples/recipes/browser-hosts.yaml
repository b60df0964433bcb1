# A browser that is held to these hosts. That takes two parts, so change the hosts in `args`, `match` and the rule.
#
# The policy judges the URLs that an agent asks for, and gives it no tool that runs code or uploads a file. It never
# sees a redirect, a clicked link or what a page loads. For those, the browser gets a proxy for all other hosts:
#
# - Under `hangar run`, that proxy does not exist, so those requests fail. Nothing but the browser enforces this: it
#   leaves no record, and does not cover WebRTC or a browser that a page has broken into. The package brings no
#   browser. It starts the Chrome on your machine, or the Chromium that you name with --executable-path.
# - In a cluster, it is the egress proxy, which records each connection, and a NetworkPolicy closes every other way
#   out. The base image for packages has no browser, so replace `package` and `args` with an image that has one:
#
#       image: registry.example/playwright-mcp:0.0.88  # the package, Chromium, and a numeric USER
#       command: [playwright-mcp, --headless, --isolated, --no-webmcp, --no-sandbox, --executable-path=/usr/bin/chromium]
#       args: ["--proxy-server=$(HTTPS_PROXY)"]
#       workingDir: /tmp
#       env: [{name: HOME, value: /tmp}]
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPServer
metadata: {name: browser}
spec:
  package: {npm: "@playwright/mcp@0.0.88"}
  args:
    - --headless
    # Each session has its own profile, and a page cannot add tools.
    - --isolated
    - --no-webmcp
    - --proxy-server=http://proxy.invalid
    - --proxy-bypass=docs.example.com,status.example.com
  transport: {type: Stdio}
  # Each session is a browser.
  gateway: {maxSessions: 4}
  resourceAccess: {allow: []}
  promptAccess: {allow: []}
  requiredPolicies: [browser]
---
apiVersion: mcp-hangar.io/v1alpha2
kind: MCPEgressPolicy
metadata: {name: browser}
spec:
  mode: Enforce
  targetRef: {kind: MCPServer, name: browser}
  networkBackstop: {flavor: Proxy}
  upstreams:
    - {name: docs, match: {host: docs.example.com}}
    - {name: status, match: {host: status.example.com}}
    # Left out, and so denied: browser_evaluate, browser_run_code_unsafe, browser_file_upload and browser_drop.
    - name: pages
      tools:
        allow:
          - browser_navigate
          - browser_navigate_back
          - browser_tabs
          - browser_close
          - browser_snapshot
          - browser_find
          - browser_take_screenshot
          - browser_click
          - browser_hover
          - browser_type
          - browser_fill_form
          - browser_select_option
          - browser_press_key
          - browser_handle_dialog
          - browser_wait_for
  rules:
    # On every tool, since browser_tabs takes a URL too. It also denies file:, data: and javascript: URLs.
    - name: these-hosts
      require: "has(args.url) ? hostWithin(args.url, ['docs.example.com', 'status.example.com']) : true"
      message: Stay on docs.example.com and status.example.com.
    - name: no-named-files
      when: has(args.filename)
      message: Leave out filename, which would write over a file of the server's.
