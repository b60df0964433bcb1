// Manifests that are valid in form and would open something. The CLI and the API server are tried on the same ones.

const manifest = (kind: string, spec: string, name = "files") =>
  `apiVersion: mcp-hangar.io/v1alpha2\nkind: ${kind}\nmetadata: {name: ${name}}\nspec:\n  ${spec}\n`;

export const server = (spec: string) => manifest("MCPServer", `mode: container\n  image: files:1\n  ${spec}`);
export const policy = (spec: string) =>
  manifest("MCPEgressPolicy", `mode: Enforce\n  targetRef: {kind: MCPServer, name: files}\n  ${spec}`);
export const guardrail = (spec: string) => manifest("MCPClusterEgressPolicy", `mode: Enforce\n  ${spec}`);
export const gateway = (spec: string) => manifest("MCPGateway", spec);
export const group = (spec: string) => manifest("MCPServerGroup", spec);

const rule = (condition: string) => policy(`rules:\n  - name: r\n    ${condition}`);
const denying = (glob: string) => policy(`upstreams: [{name: a, tools: {deny: ['${glob}']}}]`);
const BARE = /begins with a bare pathWithin or hostWithin.*write require.*== true/;
const REGEX = /is read as a glob, not a regular expression/;
const NULL = /has no value.*give it one, or delete the line/;
const ISSUER = "issuer: https://id.example, audiences: [a]";

/** A manifest, the field at fault, and the advice. */
export type Mistake = [text: string, field: string, advice: RegExp];

/** The API server refuses these, if it is sent them as they are written. */
export const REFUSED: Mistake[] = [
  [rule("when: pathWithin(args.path, '/data')"), "rules[0].when", BARE],
  [rule("when: hostWithin(args.url, ['a.test']) && args.n == 1"), "rules[0].when", BARE],
  [rule("when: (pathWithin(args.a, '/a) ==') || pathWithin(args.a, '/b') == true)"), "rules[0].when", BARE],
  [rule(`require: " !has(args.force)"`), "rules[0].require", /begins with !.*write when/],
  [rule("require: 'true'\n    when: 'true'"), "rules[0]", /exactly one of require, when/],
  [rule("action: Deny"), "rules[0]", /exactly one of require, when/],
  ...["^read_.*", "read_.*", ".*delete.*", "drop$", "drop|delete", "(a)", "a\\d", "[^r]*", "read_[a-z]+"].map(
    (glob): Mistake => [denying(glob), "upstreams[0].tools.deny[0]", REGEX],
  ),
  [denying("write_file, delete_all"), "upstreams[0].tools.deny[0]", /is one item/],
  [denying("“drop”"), "upstreams[0].tools.deny[0]", /curly quote/],
  [policy("upstreams: [{name: a, tools: {allow: ['[^d]*']}}]"), "upstreams[0].tools.allow[0]", /write \[!a-z\]/],
  [policy("rules: [{name: r, tools: ['^write'], when: 'true'}]"), "rules[0].tools[0]", REGEX],
  [
    guardrail("upstreams: [{name: a, tools: {requireApproval: [pay_.+]}}]"),
    "upstreams[0].tools.requireApproval[0]",
    REGEX,
  ],
  [server("toolAccess: {deny: ['^write_.*$']}"), "toolAccess.deny[0]", REGEX],
  [server("toolAccess:\n    deny:\n    - write_file\n      - delete_all"), "toolAccess.deny[0]", /is one item/],
  [server("toolAccess: {deny: [drop\u00a0]}"), "toolAccess.deny[0]", /unseen space/],
  [server("resourceAccess: {deny: ['^file:///etc/.*']}"), "resourceAccess.deny[0]", REGEX],
  [server("resourceAccess:\n    deny:\n    - a://b\n      - a://c"), "resourceAccess.deny[0]", /is one item/],
  [server("rateLimits: [{tools: [send_.*], requestsPerMinute: 1}]"), "rateLimits[0].tools[0]", REGEX],
  [server("toolProjection: {withdrawn: [old_*]}"), "toolProjection.withdrawn[0]", /put a glob in toolAccess.deny/],
  [server("toolProjection: {withdrawnResources: ['a://*']}"), "toolProjection.withdrawnResources[0]", /put a glob in/],
  [gateway("toolAccess: {deny: [files/.*]}"), "toolAccess.deny[0]", REGEX],
  [guardrail("namespaceSelector: {matchLabels: {env: prod-*}}"), "namespaceSelector.matchLabels", /takes no glob/],
  [guardrail("networkBackstop: {flavor: Auto}"), "networkBackstop", /contains nothing; write defaultAction: Deny/],
  [policy("defaultAction: Allow\n  upstreams: [{name: a, match: {host: a.test}}]"), "upstreams", /contains nothing/],
  [server("auth:\n  #  apiKeys: []"), "auth", NULL],
  [server(`auth: {issuers: [{${ISSUER}, scopes: }]}`), "auth.issuers[0].scopes", NULL],
  [server("toolAccess:\n    allow:\n    # - echo"), "toolAccess.allow", NULL],
  [server("toolAccess:\n    grants:"), "toolAccess.grants", NULL],
  [server("toolAccess:\n    tenants:\n      acme:"), "toolAccess.tenants", NULL],
  [server("promptAccess: {tenants: {acme: {allow: }}}"), "promptAccess.tenants", NULL],
  [server("requiredPolicies:"), "requiredPolicies", NULL],
  [server("gatewayRefs:"), "gatewayRefs", NULL],
  [server("listener: {tls: }"), "listener.tls", NULL],
  [server("capabilities: {network: }"), "capabilities.network", NULL],
  [server("capabilities: {enforcementMode: }"), "capabilities.enforcementMode", /has no value|null: supported values/],
  [gateway("auth:"), "auth", NULL],
  [gateway("toolAccess: {grants: }"), "toolAccess.grants", NULL],
  [
    gateway("allowedServers: {namespaceSelector: {matchLabels: }}"),
    "allowedServers.namespaceSelector.matchLabels",
    NULL,
  ],
  [policy("rules:"), "rules", NULL],
  [policy("approvals: {approvers: }"), "approvals.approvers", NULL],
  [guardrail("require:"), "require", NULL],
  [group("selector: {matchLabels: }"), "selector.matchLabels", NULL],
];

/** The API server cannot afford to look for these, so the operator denies every call. */
export const CLOSING: Mistake[] = [
  [server("toolAccess: {tenants: {'*': {deny: [a]}}}"), "toolAccess.tenants.*", /is an exact name/],
  [server("toolAccess: {tenants: {a: {deny: ['^a']}}}"), "toolAccess.tenants.a.deny[0]", REGEX],
  [server("toolAccess: {deny: ['[z-a]']}"), "toolAccess.deny[0]", /can match no name/],
  [server(`toolProjection: {pins: {read_*: ${"a".repeat(64)}}}`), "toolProjection.pins.read_*", /is an exact name/],
  [
    server("toolProjection: {tenantOverrides: {a: {withdrawnResources: ['a://*']}}}"),
    "toolProjection.tenantOverrides.a.withdrawnResources[0]",
    /put a glob in resourceAccess.deny/,
  ],
  [
    policy("upstreams: [{name: a, headers: {deny: [{name: Mcp-Param-A, values: ['^us-.*']}]}}]"),
    "upstreams[0].headers.deny[0].values[0]",
    REGEX,
  ],
];

/** These look like mistakes, and are none or open nothing. */
export const ADMITTED = [
  rule("require: pathWithin(args.path, '/data')"),
  rule("when: pathWithin(args.path, '/etc') == true"),
  rule(`when: "pathWithin(string(args['a']), '/a (old') != false || hostWithin(args.u, 'a.test')"`),
  rule("when: has(args.path) && pathWithin(args.path, '/etc')"),
  rule(`when: "!pathWithin(args.path, '/data')"`),
  denying("github.*"),
  denying("Get[ ]weather[(]old[)][^]"),
  policy("upstreams: [{name: a, tools: {allow: ['^read_.*']}}]"),
  policy("defaultAction: Allow\n  networkBackstop: {generate: false}\n  upstreams: [{name: a, match: {host: a.test}}]"),
  guardrail("defaultAction: Deny\n  networkBackstop: {}"),
  server("toolAccess: {allow: [], tenants: {a: {deny: [b.*]}}}\n  promptAccess: {deny: [Code review]}"),
  server("resourceAccess: {deny: ['file:///home/*/.*', 'a://b|c']}"),
  server("toolProjection: {withdrawnResources: ['a://b{/c*}', 'a://b?c=1,2']}"),
  server("env:\n  args:"),
  gateway("toolAccess: {deny: ['crm.*/drop_*']}"),
];
