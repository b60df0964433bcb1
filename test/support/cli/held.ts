import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import { startRecordingServer } from "../recording-server.ts";
import { until } from "../wait.ts";
import { AUTH, documents, frontDoorYaml, memberYaml, TRUST } from "./gateways.ts";
import { folderOf, manifestYaml } from "./hangar.ts";

const holding = (name: string, tool: string, approvals: object) =>
  manifestYaml("MCPEgressPolicy", name, {
    mode: "Enforce",
    targetRef: { kind: "MCPServer", name: "files" },
    defaultAction: "Allow",
    upstreams: [{ name: "main", tools: { requireApproval: [tool] } }],
    approvals,
  });

/** The server `files`, also behind the MCPGateway `main`. `write_file` is held for a moment, `delete_file` for long. */
export async function heldServer(t: TestContext, terms = {}, ...more: string[]) {
  const upstream = await startRecordingServer();
  t.after(() => upstream.close());
  const manifests = documents(
    memberYaml("files", upstream.url, { auth: AUTH }),
    frontDoorYaml("main", ["files/*"]),
    holding("brief", "write_file", { hold: "1s", ...terms }),
    holding("patient", "delete_file", { hold: "50s" }),
    ...more,
  );
  return { upstream, args: ["-f", folderOf({ "m.yaml": manifests }), ...TRUST] };
}

export function approverAt({ admin, token }: { admin: string; token: string }) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const list = async (state = "pending"): Promise<any> =>
    (await fetch(`${admin}/api/approvals?state=${state}`, { headers })).json();
  return {
    list,
    /** For `hangar approvals`. */
    env: { HANGAR_API: admin, HANGAR_TOKEN: token },
    onlyPending: (): Promise<string> =>
      until(async () => {
        const pending = await list();
        assert.equal(pending.length, 1);
        return pending[0].approval_id;
      }),
    async approve(id: string) {
      const body = JSON.stringify({ decision: "approve" });
      const response = await fetch(`${admin}/api/approvals/${id}/resolve`, { method: "POST", headers, body });
      assert.equal(response.status, 200, await response.text());
    },
  };
}

export function assertPending(result: any) {
  assert.equal(result.isError, true);
  assert.match(result.content[0].text, /is pending\..*Repeat the identical call/);
}
