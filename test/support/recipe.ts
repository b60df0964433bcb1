import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { parseAllDocuments } from "yaml";
import { folderOf, ROOT, startRun } from "./cli/hangar.ts";
import { startPackageRegistry } from "./package-registry.ts";

export function readRecipe(name: string) {
  const text = readFileSync(join(ROOT, "examples/recipes", `${name}.yaml`), "utf8");
  const [server, policy] = parseAllDocuments(text).map((document) => document.toJS());
  return { text, server, policy };
}

export const secretOf = (name: string, stringData: object) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData,
});

/** Serves these manifests with `hangar run`. Their packages come from a local registry, at the version installed here. */
export async function runManifests(t: TestContext, manifests: any[]) {
  const registry = await startPackageRegistry();
  t.after(registry.close);
  for (const wanted of new Set<string>(manifests.flatMap(({ spec }) => spec?.package?.npm ?? [])))
    assert.equal(registry.mirror(wanted.replace(/@[^@]+$/, "")), wanted);
  const folder = folderOf(
    Object.fromEntries(manifests.map((manifest, index) => [`${index}.json`, JSON.stringify(manifest)])),
  );
  const run = await startRun(t, ["-f", folder], registry.env());
  async function connect(server: string, headers = {}) {
    const client = new Client({ name: "test", version: "1" });
    const url = new URL(`${run.origin}/servers/${server}/mcp`);
    await client.connect(new StreamableHTTPClientTransport(url, { requestInit: { headers } }));
    t.after(() => client.close());
    /** A protocol error counts as a failed call too. */
    const call = (name: string, args = {}): Promise<{ isError: boolean; text: string }> =>
      client.callTool({ name, arguments: args }).then(
        ({ isError = false, content }: any) => ({ isError, text: content.map(({ text }) => text).join("\n") }),
        (error) => ({ isError: true, text: error.message }),
      );
    return { client, call };
  }
  return { ...run, connect };
}

/** The policy refused it, which is not the same as an error of the server's. */
export function assertRefused({ isError, text }: { isError: boolean; text: string }, what: unknown) {
  assert.ok(isError && /denied/i.test(text), `${JSON.stringify(what)} gave: ${text}`);
}
