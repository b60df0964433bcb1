import { parseServerId } from "../../policy/names.ts";
import { WITHHELD_NAME } from "../../policy/match/secrets.ts";
import { counted } from "../terminal.ts";
import type { HostUse, ToolUse, Usage } from "./usage.ts";

const MAX_GLOB_LENGTH = 256;
const MAX_NAME_LENGTH = 253;
const MAX_LIST_LENGTH = 128;
const NOT_TEXT = /^(?:y|n|yes|no|on|off|true|false|null|e\d+)$/i;

/** Text in YAML 1.1, which kubectl reads, and in 1.2. Nothing invisible is left unescaped. */
function scalar(text: string): string {
  if (/^[A-Za-z][\w-]*$/.test(text) && !NOT_TEXT.test(text)) return text;
  const escaped = (character: string): string => `\\U${character.codePointAt(0)?.toString(16).padStart(8, "0")}`;
  return `"${text.replace(/["\\]/g, "\\$&").replace(/(?! )[\p{C}\p{Z}]/gu, escaped)}"`;
}

/** The glob that matches this name and no other. */
function globOf(name: string): string {
  return name.replace(/[*?[]/g, "[$&]");
}

/** Why no rule can name the tool, if none can. */
export function obstacleTo(tool: string): string | undefined {
  if (tool === WITHHELD_NAME) return "the log withholds its name";
  if (tool === "" || !tool.isWellFormed()) return "its name is empty, or is not Unicode text";
  return globOf(tool).length > MAX_GLOB_LENGTH ? `a glob holds at most ${MAX_GLOB_LENGTH} characters` : undefined;
}

function* upstreamLines(tools: [string, ToolUse][], number: number): Generator<string> {
  yield `    - name: learned${number > 1 ? `-${number}` : ""}`;
  yield "      tools:";
  for (const list of ["allow", "requireApproval"]) {
    const listed = tools.filter(([, { isAlwaysHeld }]) => isAlwaysHeld === (list === "requireApproval"));
    if (listed.length > 0) yield `        ${list}:`;
    for (const [name, { calls }] of listed) yield `          - ${scalar(globOf(name))} # ${counted(calls, "call")}`;
  }
}

function* hostLines(host: string, { connections, ports }: HostUse): Generator<string> {
  yield `    - name: ${scalar(`host-${host}`.slice(0, MAX_NAME_LENGTH))} # ${counted(connections, "connection")}`;
  yield `      match: {host: ${scalar(host)}, ports: [${[...ports].sort((a, b) => a - b).join(", ")}]}`;
}

function byName<T>(uses: Map<string, T> | undefined): [string, T][] {
  return [...(uses ?? [])].sort(([a], [b]) => (a < b ? -1 : 1));
}

/** What the MCPServer's spec needs, for the prompts and resources in use to stay open under this policy. */
export function accessLines({ prompts, usesResources }: Usage): string[] {
  const globs = byName(prompts).flatMap(([name]) => (obstacleTo(name) ? [] : scalar(globOf(name))));
  return [
    ...(prompts ? [`promptAccess: {allow: [${globs.join(", ")}]}`] : []),
    ...(usesResources ? ["resourceAccess: {allow: []} # The log holds no URIs: list them here."] : []),
  ];
}

export function policyText(server: string, usage: Usage, mode: string): string {
  const { name, namespace } = parseServerId(server, "default");
  const [tools, hosts] = [byName(usage.tools), byName(usage.hosts)];
  const learned = [usage.tools && "tools", usage.hosts && "hosts"].filter(Boolean).join(" and ");
  const access = accessLines(usage).map((line) => `#   ${line}`);
  const lines = [
    `# Allows the ${learned} that the log shows in use, and no others.`,
    ...(access.length > 0
      ? ["# In Enforce it closes prompts and resources, unless the MCPServer's spec has:", ...access]
      : []),
    "apiVersion: mcp-hangar.io/v1alpha2",
    "kind: MCPEgressPolicy",
    "metadata:",
    `  name: ${scalar(`${name}-learned`)}`,
    `  namespace: ${scalar(namespace)}`,
    "spec:",
    `  mode: ${mode}`,
    "  targetRef:",
    "    kind: MCPServer",
    `    name: ${scalar(name)}`,
    "  defaultAction: Deny",
  ];
  if (tools.length + hosts.length > 0) lines.push("  upstreams:");
  if (!usage.tools) lines.push("    - name: any-tool # The log has no calls.", '      tools: {allow: ["*"]}');
  for (let at = 0; at < tools.length; at += MAX_LIST_LENGTH)
    lines.push(...upstreamLines(tools.slice(at, at + MAX_LIST_LENGTH), at / MAX_LIST_LENGTH + 1));
  for (const [host, use] of hosts) lines.push(...hostLines(host, use));
  return lines.join("\n");
}
