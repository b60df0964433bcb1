import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import type { Definitions } from "../../../cli/manifests/known-tools.ts";
import { loadManifests } from "../../../cli/manifests/load.ts";
import { replay } from "../../../cli/replay/replay.ts";
import { sha256 } from "../../../policy/hash.ts";
import { folderOf, manifestYaml, startRun } from "./hangar.ts";

export const keyOf = (principal: string) => `key-of-${principal}-0123456789abcdef0123456789abcdef`;
export const AUTH = {
  apiKeys: [
    { principal: "dba", groups: ["dba"], tenant: "acme", sha256: sha256(keyOf("dba")) },
    { principal: "bot", sha256: sha256(keyOf("bot")) },
  ],
};

/** A tool's name, or else a prompt or a resource. */
type Subject = string | { prompt: string } | { uri: string };
export type Request = [server: string, subject: Subject, args?: object, principal?: string];

function messageFor(subject: Subject, args: object) {
  if (typeof subject === "string") return { method: "tools/call", params: { name: subject, arguments: args } };
  if ("uri" in subject) return { method: "resources/read", params: subject };
  return { method: "prompts/get", params: { name: subject.prompt, arguments: args } };
}

export const policyOf = (server: string, spec: object, name = server) =>
  manifestYaml("MCPEgressPolicy", name, {
    mode: "Enforce",
    defaultAction: "Allow",
    targetRef: { kind: "MCPServer", name: server },
    ...spec,
  });

/** The lines that a real `hangar run` logs for these calls. Each server gets its own in order. */
export async function logOf(t: TestContext, manifests: string[], requests: Request[]): Promise<string[]> {
  const folder = folderOf({ "all.yaml": manifests.join("---\n") });
  const log = join(folder, "verdicts.log");
  const run = await startRun(t, ["-f", folder, "--trust-network", "127.0.0.0/8", "--audit-log", log]);
  const send = async ([server, subject, args = {}, principal]: Request) => {
    const { method, params } = messageFor(subject, args);
    const name = "uri" in params ? params.uri : params.name;
    const response = await fetch(`${run.origin}/${server.includes("/") ? server : `servers/${server}`}/mcp`, {
      method: "POST",
      headers: {
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": method,
        "mcp-name": /^[\w-]+$/.test(name) ? name : `=?base64?${Buffer.from(name).toString("base64")}?=`,
        ...(principal && { "x-api-key": keyOf(principal) }),
      },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, _meta } }),
    });
    await response.text();
  };
  const lanes = Map.groupBy(requests, ([server]) => server).values();
  await Promise.all(
    lanes.map(async (lane) => {
      for (const request of lane) await send(request);
    }),
  );
  await run.stop();
  return readFileSync(log, "utf8").trim().split("\n");
}

const _meta = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientInfo": { name: "test", version: "1" },
  "io.modelcontextprotocol/clientCapabilities": {},
};

export const fileOf = (lines: string[]) => join(folderOf({ log: `${lines.join("\n")}\n` }), "log");

export function replayOf(manifests: string[], lines: string[], asEnforced = false, definitions?: Definitions) {
  const { set, findings } = loadManifests({ texts: new Map([["all.yaml", manifests.join("---\n")]]), findings: [] });
  const error = findings.find(({ severity }) => severity === "error");
  if (error) throw new Error(JSON.stringify(error));
  return replay(set, [fileOf(lines)], asEnforced, definitions);
}

/** Each group of a report, as one line. */
export const brief = ({ groups }) =>
  groups.map(({ tool, prompt, method, caller, was, wouldBe, calls, lacks }) =>
    [tool ?? prompt ?? method, caller?.id, was, wouldBe, calls, lacks].filter(Boolean).join(" "),
  );
