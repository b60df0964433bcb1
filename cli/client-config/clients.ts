import { stringify } from "smol-toml";

/** The one that test/compat runs. */
export const MCP_REMOTE = "mcp-remote@0.18.3";
const KEY_HEADER = "X-API-Key";
const KEY_VARIABLE = "HANGAR_API_KEY";

export interface Connection {
  name: string;
  url: URL;
  /** An API key, or the name of the environment variable that holds one. */
  key?: { value: string } | { variable: string };
}

interface Client {
  /** Where the text goes. */
  file: string;
  text(connection: Connection): string;
  /** What the person must do for the client to see the variable, if setting it is not enough. */
  variableAdvice?: string;
}

const json = (value: object): string => JSON.stringify(value, null, 2);

/** `prefix` is what the client wants before a variable's name. */
function httpEntry({ url, key }: Connection, prefix: string): object {
  const headers = key && { [KEY_HEADER]: "value" in key ? key.value : `\${${prefix}${key.variable}}` };
  return { url: url.href, headers };
}

/** The key stays out of the arguments, which other users of the machine can see. mcp-remote fills the variable in. */
function mcpRemoteEntry({ url, key }: Connection): object {
  const args = ["-y", MCP_REMOTE, url.href];
  if (url.protocol === "http:") args.push("--allow-http");
  // With no space, since Claude Desktop on Windows splits an argument there.
  if (key) args.push("--header", `${KEY_HEADER}:\${${"value" in key ? KEY_VARIABLE : key.variable}}`);
  return { command: "npx", args, env: key && "value" in key ? { [KEY_VARIABLE]: key.value } : undefined };
}

function codexEntry({ url, key }: Connection): object {
  if (!key) return { url: url.href };
  return "value" in key
    ? { url: url.href, http_headers: { [KEY_HEADER]: key.value } }
    : { url: url.href, env_http_headers: { [KEY_HEADER]: key.variable } };
}

export const CLIENTS: Record<string, Client> = {
  "claude-code": {
    file: "~/.claude.json, or .mcp.json for one project",
    text: (to) => json({ mcpServers: { [to.name]: { type: "http", ...httpEntry(to, "") } } }),
  },
  "claude-desktop": {
    file: "claude_desktop_config.json (Settings, Developer, Edit Config)",
    text: (to) => json({ mcpServers: { [to.name]: mcpRemoteEntry(to) } }),
    variableAdvice: `Claude Desktop does not pass your variables on to a server, so set it in the entry's "env", or use --key-file`,
  },
  cursor: {
    file: "~/.cursor/mcp.json, or .cursor/mcp.json for one project",
    text: (to) => json({ mcpServers: { [to.name]: httpEntry(to, "env:") } }),
  },
  vscode: {
    file: 'the file that "MCP: Open User Configuration" opens, or .vscode/mcp.json for one project',
    text: (to) => json({ servers: { [to.name]: { type: "http", ...httpEntry(to, "env:") } } }),
    variableAdvice: "some versions of VS Code do not fill in a variable in a header; if it gets 401, use --key-file",
  },
  codex: {
    file: "~/.codex/config.toml",
    text: (to) => stringify({ mcp_servers: { [to.name]: codexEntry(to) } }).trim(),
  },
};
