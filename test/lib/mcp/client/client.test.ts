import assert from "node:assert/strict";
import { test } from "node:test";
import { McpClient } from "../../../../lib/mcp/client/client.ts";
import { clientMeta } from "../../../../lib/mcp/client/negotiate.ts";
import { resultResponse } from "../../../../lib/mcp/message.ts";

const OFFERS = [
  { supportedVersions: ["2025-11-25", "2026-07-28"], isStateless: true },
  { supportedVersions: ["2025-11-25", "2027-01-01"], isStateless: false },
];

for (const { supportedVersions, isStateless } of OFFERS)
  test(`the client speaks only a revision among ${supportedVersions.join(" and ")}`, async () => {
    const transport = async ({ message }: any) => {
      const result = message.method === "server/discover" ? { supportedVersions } : { protocolVersion: "2025-11-25" };
      return { status: 200, response: resultResponse(message.id, result) };
    };
    const connection = await new McpClient({ transport, meta: clientMeta() }).connect();
    assert.equal(connection.isStateless, isStateless);
    assert.ok(supportedVersions.includes(connection.headers.get("mcp-protocol-version")!));
  });
