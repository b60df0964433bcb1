import { isRecord } from "../../../crds/schema.ts";
import { attempt, type Entry, LeftOut, newEntry, SSE_ONLY, type ToolSettings } from "../entry.ts";
import { shownName } from "../sensitive.ts";
import { commandWords } from "../unwrap/words.ts";
import { Fields } from "./fields.ts";

type Json = Record<string, unknown>;

const URL_KEYS = ["httpUrl", "serverUrl", "url"] as const;
/** They mean nothing outside the client. */
const COSMETIC = ["name", "description", "gallery", "version", "source", "$comment", "comment"];
const SIGN_IN = "for each person's own sign-in, add upstream.userOAuth";
const TIMEOUT = "a call may take 10 minutes, or gateway.callTimeout";
const ASKS = "your client decides when to ask; to hold calls for everyone, add tools.requireApproval to the policy";
const ADVICE = new Map<string, string>([
  ...["oauth", "auth", "scopes", "oauth_resource"].map((key) => [key, SIGN_IN] as const),
  ...["timeout", "tool_timeout_sec"].map((key) => [key, TIMEOUT] as const),
  ...["alwaysAllow", "autoApprove", "trust"].map((key) => [key, ASKS] as const),
  ["headersHelper", "put the headers in upstream.headers, or use upstream.clientCredentials"],
  ["sandboxEnabled", "in a cluster, name the hosts that it may reach in its policy"],
]);

function isServer(value: unknown): value is Json {
  return isRecord(value) && ["command", ...URL_KEYS].some((key) => key in value);
}

function toolSettingsOf(fields: Fields, tools: unknown): ToolSettings {
  // Copilot lists the allowed tools where Codex has each tool's settings.
  const listed = Array.isArray(tools) ? fields.list("tools") : undefined;
  const modes = Object.entries(fields.object("tools")).flatMap(([tool, settings]) => {
    const mode = isRecord(settings) ? new Fields(settings).text("approval_mode") : undefined;
    return mode === undefined ? [] : [[tool, mode] as const];
  });
  return {
    enabled: fields.list("enabled_tools", "includeTools") ?? (listed?.includes("*") ? undefined : listed),
    disabled: fields.list("disabled_tools", "disabledTools", "excludeTools"),
    defaultMode: fields.text("default_tools_approval_mode"),
    modes: Object.fromEntries(modes),
  };
}

/** Codex names the variables to pass on or to send, where other clients write `${NAME}`. */
function readCodexVariables(entry: Entry, fields: Fields): void {
  const reference = (name: unknown): string => {
    if (typeof name === "string" && /^\w+$/.test(shownName(name))) return `\${${name}}`;
    throw new LeftOut("env_vars, env_http_headers and bearer_token_env_var take names of variables, not their values");
  };
  for (const item of [fields.take("env_vars") ?? []].flat()) {
    const name = String(isRecord(item) ? item.name : item);
    entry.env[name] ??= reference(name);
    entry.optional.push(name);
  }
  for (const [header, name] of Object.entries(fields.texts("env_http_headers")))
    entry.headers[header] = reference(name);
  const bearer = fields.text("bearer_token_env_var");
  const token = bearer === undefined ? fields.text("bearer_token") : reference(bearer);
  if (token !== undefined) entry.headers.Authorization = `Bearer ${token}`;
}

function readServer(entry: Entry, value: unknown): void {
  if (!isRecord(value)) throw new LeftOut("it must be an object with a command or a url");
  // Some READMEs put the connection in an object of its own.
  const { transport, ...outer } = value;
  const fields = new Fields(isRecord(transport) ? { ...outer, ...transport } : value);
  if (fields.text("disabled") === "true" || fields.text("enabled") === "false") throw new LeftOut("it is disabled");
  if (fields.text("type", "transport", "transportType")?.toLowerCase() === "sse") throw new LeftOut(SSE_ONLY);

  const command = Array.isArray(value.command) ? fields.list("command") : fields.text("command");
  const args = fields.list("args") ?? [];
  if (command?.length) entry.words = [...(Array.isArray(command) ? command : commandWords(command, args)), ...args];
  else entry.url = fields.text(...URL_KEYS);
  if (!entry.url && !entry.words[0]) throw new LeftOut("it has neither a command nor a url");
  entry.env = fields.texts("env", "environment");
  entry.envFile = fields.text("envFile");
  entry.headers = fields.texts("headers", "http_headers");
  entry.cwd = fields.text("cwd");
  entry.tools = toolSettingsOf(fields, value.tools);
  readCodexVariables(entry, fields);

  const unread = fields.unread().filter((key) => !COSMETIC.includes(key));
  for (const [advice, keys] of Map.groupBy(unread, (key) => ADVICE.get(key) ?? "an MCPServer has no such setting"))
    entry.notes.push(`not carried over: ${keys.map(shownName).join(", ")}; ${advice}`);
}

/** The servers by name, wherever a client or a README puts them. */
function serversIn(config: Json): Json {
  const inSettings = isRecord(config.mcp) ? config.mcp.servers : config["mcp.servers"];
  const lists = [config.mcpServers, config.mcp_servers, config.servers, config.context_servers, inSettings];
  return Object.fromEntries(lists.filter(isRecord).flatMap((list) => Object.entries(list)));
}

/** VS Code uses an input's default when the person types nothing. */
function withInputDefaults(server: unknown, config: Json): unknown {
  const { inputs } = isRecord(config.mcp) ? config.mcp : config;
  if (!Array.isArray(inputs)) return server;
  const defaults = new Map(inputs.filter(isRecord).map((input) => [input.id, input.default]));
  const fill = (whole: string, id: string): string => {
    const fallback = defaults.get(id);
    return typeof fallback === "string" && /^[^}]+$/.test(fallback) ? `\${input:${id}:-${fallback}}` : whole;
  };
  return JSON.parse(JSON.stringify(server), (_key, value: unknown) =>
    typeof value === "string" ? value.replace(/\$\{input:([\w.-]+)\}/g, fill) : value,
  );
}

/** The servers of a client's file or a README's snippet. Claude Code keeps more of them under `projects`. */
export async function clientEntries(config: Json, folder: string): Promise<Entry[]> {
  const projects = Object.entries(isRecord(config.projects) ? config.projects : {});
  const found = [[folder, config] as const, ...projects].flatMap(([path, scope]) =>
    isRecord(scope) ? Object.entries(serversIn(scope)).map(([name, value]) => ({ name, value, path, scope })) : [],
  );
  if (found.length === 0) {
    const bare = isServer(config) ? [["", config] as const] : Object.entries(config).filter(([, one]) => isServer(one));
    for (const [name, value] of bare) found.push({ name, value, path: folder, scope: {} });
  }
  const entries: Entry[] = [];
  for (const { name, value, path, scope } of found) {
    const entry = newEntry(name, path);
    if (Array.isArray(scope.disabledMcpServers) && scope.disabledMcpServers.includes(name))
      entry.leftOut = "it is disabled";
    await attempt(entry, () => readServer(entry, withInputDefaults(value, config)));
    entries.push(entry);
  }
  return entries;
}
