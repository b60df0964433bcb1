import { hash } from "node:crypto";
import type { TestContext } from "node:test";
import { Client as V2Client, StreamableHTTPClientTransport as V2Http } from "@modelcontextprotocol/client";
import { StdioClientTransport as V2Stdio } from "@modelcontextprotocol/client/stdio";
import { Client as V1Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as V1Stdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as V1Http } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CreateMessageRequestSchema, ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { auditLogPath, HANGAR, manifestYaml, serverYaml } from "./hangar.ts";

const KEY = ["test", "key", "of", "ci"].join("-");
export const KEYED = { "x-api-key": KEY };
export const AUTH = {
  apiKeys: [{ principal: "ci", tenant: "acme", sha256: hash("sha256", KEY) }],
  roleAssignments: [{ principal: "ci", role: "developer" }],
};
export const TRUST = ["--trust-network", "127.0.0.0/8"];
export const JOINS = { gatewayRefs: [{ name: "main" }] };
export const PROTOCOLS = ["session", "stateless"] as const;

export const documents = (...texts: string[]) => texts.join("---\n");
export const inNamespace = (namespace: string, text: string) =>
  text.replace("metadata:", `metadata:\n  namespace: ${namespace}`);
export const gatewayYaml = (name: string, spec: object) => manifestYaml("MCPGateway", name, spec);
export const frontDoorYaml = (name: string, flat: string[], spec = {}) =>
  gatewayYaml(name, { toolAccess: { mode: "front_door" }, toolProjection: { flat }, auth: AUTH, ...spec });
export const memberYaml = (name: string, endpoint: string, spec = {}) =>
  serverYaml(name, { mode: "remote", endpoint, ...JOINS, ...spec });

const INFO = { name: "test", version: "1" };
const capabilities = { sampling: {}, elicitation: {} };
const sample = () => ({ role: "assistant", model: "none", content: { type: "text", text: "sampled here" } }) as const;
const fillIn = () => ({ action: "accept", content: { username: "typed here", email: "me@example.com" } }) as const;

/** An official client of that protocol revision, at a URL or in front of `hangar run` with these arguments. */
export async function connect(
  t: TestContext,
  protocol: (typeof PROTOCOLS)[number],
  to: string | string[],
  headers: Record<string, string> = KEYED,
) {
  const isOld = protocol === "session";
  const client: any = isOld
    ? new V1Client(INFO, { capabilities })
    : new V2Client(INFO, { capabilities, versionNegotiation: { mode: { pin: "2026-07-28" } } });
  client.setRequestHandler(isOld ? CreateMessageRequestSchema : "sampling/createMessage", sample);
  client.setRequestHandler(isOld ? ElicitRequestSchema : "elicitation/create", fillIn);
  const notifications: any[] = [];
  client.fallbackNotificationHandler = async (notification) => void notifications.push(notification);
  const transport =
    typeof to === "string"
      ? new (isOld ? V1Http : V2Http)(new URL(to), { requestInit: { headers } })
      : new (isOld ? V1Stdio : V2Stdio)({
          command: process.execPath,
          args: [HANGAR, "run", "--audit-log", auditLogPath(), ...to],
          env: { XDG_STATE_HOME: process.env.XDG_STATE_HOME! },
          stderr: "ignore",
        });
  t.after(() => client.close());
  await client.connect(transport, { timeout: 120_000 });

  const call = (name: string, args = {}, options?: object): Promise<any> =>
    client.callTool({ name, arguments: args }, ...(isOld ? [undefined, options] : [options]));
  const ask = async (name: string, args = {}, options?: object) =>
    JSON.parse((await call(name, args, options)).content[0].text);
  return {
    client,
    call,
    /** Gives the JSON of a `hangar_*` tool. */
    ask,
    /** Gives the one entry of a `hangar_call`. */
    invoke: async (mcp_server: string, tool: string, args = {}, options?: object) =>
      (await ask("hangar_call", { calls: [{ mcp_server, tool, arguments: args }] }, options)).results[0],
    toolNames: async (): Promise<string[]> => (await client.listTools()).tools.map(({ name }) => name),
    heard: (what: string) => notifications.filter(({ method }) => method === `notifications/${what}`),
  };
}
