import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { parseAllDocuments } from "yaml";
import { convert } from "../../../cli/import/convert.ts";
import { Lookups } from "../../../cli/import/lookup/lookups.ts";
import { gatewayText, secretsText, serversText } from "../../../cli/import/output/manifests.ts";
import { noteLines } from "../../../cli/import/output/report.ts";
import { readEntries } from "../../../cli/import/read/files.ts";
import { loadManifests } from "../../../cli/manifests/load.ts";
import { launchOf } from "../../../cli/run/plan/environment.ts";
import { folderOf } from "./hangar.ts";

/** As kubectl reads them. */
export const documentsIn = (text: string): any[] =>
  parseAllDocuments(text, { version: "1.1" }).map((document) => document.toJS());

/** Imports one file in this process, and checks the result. Versions must be exact, and images on loopback. */
export async function importFile(
  name: string,
  content: string | object,
  { environment = {}, beside = {}, keepsDocker = false } = {},
) {
  const folder = folderOf({ ...beside, [name]: typeof content === "string" ? content : JSON.stringify(content) });
  const outcomes = await convert(await readEntries([join(folder, name)]), {
    keepsDocker,
    environment,
    lookups: new Lookups({}),
  });
  const servers = outcomes.flatMap(({ imported }) => imported ?? []);
  const [text, secrets] = [serversText(servers), secretsText(servers, undefined)];
  const texts = new Map(Object.entries({ text, secrets, gateway: gatewayText(undefined, "key") }));
  const { set, findings } = loadManifests({ texts, findings: [] });
  if (servers.length > 0) assert.deepEqual(findings, []);
  const specsOf = (kind: string): Record<string, any> =>
    Object.fromEntries(documentsIn(text).flatMap((one) => (one.kind === kind ? [[one.metadata.name, one.spec]] : [])));
  return {
    folder,
    text,
    notes: noteLines(outcomes, "secrets.yaml").join("\n"),
    specs: specsOf("MCPServer"),
    policies: specsOf("MCPEgressPolicy"),
    secretOf: (server: string) => Object.fromEntries(set.valuesOf("Secret", "default", `${server}-credentials`) ?? []),
    /** The words and variables that the server is started with. */
    launch: (server: string) => launchOf(set.find("MCPServer", "default", server)!.resource, set).launch,
  };
}

/** Imports a file with this one server, named `s`. */
export async function importServer(server: object, options?: Parameters<typeof importFile>[2]) {
  const result = await importFile("mcp.json", { mcpServers: { s: server } }, options);
  return { ...result, spec: result.specs.s };
}

export const GATEWAY_PATH = "/gateways/main.default/mcp";

export async function clientOf(t: TestContext, url: string, key?: string) {
  const client = new Client({ name: "test", version: "1" });
  t.after(() => client.close());
  const headers: Record<string, string> = key ? { "x-api-key": key } : {};
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  return {
    client,
    call: async (name: string, args = {}) => JSON.stringify(await client.callTool({ name, arguments: args })),
  };
}

export const keyIn = (folder: string) => readFileSync(join(folder, "api-key"), "utf8").trim();
