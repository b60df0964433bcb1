// What `v1/run` and `v1/cluster` must both still do.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { keyOf } from "./callers.ts";
import { jsonLinesIn } from "./json-lines.ts";
import { RawClient, stateless, toolCall } from "./raw-client.ts";
import type { RecordingServer } from "./recording-server.ts";
import { eventually } from "./wait.ts";

export const v1 = (path: string) => join(import.meta.dirname, "../formats/v1", path);
export const readV1 = (path: string) => readFileSync(v1(path), "utf8");

interface Running {
  mock: RecordingServer;
  /** The URLs of the two servers. */
  files: string;
  notes: string;
  admin: string;
  token: string;
  /** The log that format 1 wrote for `files`, and its public key. */
  oldLog: string;
  oldKey: string;
}

export async function assertStateHolds({ mock, files, notes, admin, token, oldLog, oldKey }: Running) {
  const call = async (caller: Parameters<typeof keyOf>[0], tool: string, args = {}, url = files) =>
    (await new RawClient(url).send(...stateless(toolCall(tool, args), keyOf(caller)))).message;
  const api = async (path: string, body?: object): Promise<any> => {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const response = await fetch(admin + path, {
      headers,
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
    assert.equal(response.status, 200, await response.clone().text());
    return response.json();
  };

  // The policy, the fleet-wide block, the withdrawal and the quarantine.
  await eventually(async () => assert.equal((await call("ci", "echo")).result.isError, undefined));
  mock.requests.length = 0;
  const denied = await call("ci", "delete_file");
  await call("guest", "echo");
  await call("dba", "read_file", { path: "/data/a" });
  await call("ci", "echo", {}, notes);
  assert.deepEqual(mock.toolCalls, []);
  const { blocks } = await api("/api/blocks");
  for (const name of ["no-guest", "quarantine-notes", "withdraw-files"])
    assert.ok(
      blocks.some((block) => block.name.startsWith(name)),
      name,
    );

  // The policy keeps its id, and the history keeps the day on which it came into force.
  const stored = jsonLinesIn(oldLog).findLast(
    ({ event_type, source }) => event_type === "EgressPolicySet" && source === "MCPEgressPolicy/team-a/files",
  );
  assert.equal(denied.result._meta["mcp-hangar.io/verdict"].policy_id, stored.policy_id);
  const { rule_set, uses } = await api(`/api/policies/${stored.policy_id}`);
  assert.deepEqual(rule_set, stored.rule_set);
  assert.ok(uses[0].from <= stored.occurred_at, JSON.stringify(uses));
  assert.equal((await api("/api/audit/key")).public_key, oldKey);

  const pending = await api("/api/approvals?state=pending");
  assert.deepEqual(
    pending.map((approval) => approval.arguments),
    [{ path: "pending" }],
  );
  await api(`/api/approvals/${pending[0].approval_id}/resolve`, { decision: "approve" });
  await call("dba", "write_file", { path: "approved" });
  assert.deepEqual(mock.toolCalls, [], "another caller used the approval");
  const paths = ["pending", "approved", "denied", "used"];
  for (const round of [1, 2]) {
    const replies = [];
    for (const path of paths) replies.push(await call("ci", "write_file", { path }));
    assert.deepEqual(
      mock.toolCalls.map((seen) => seen.arguments.path),
      ["pending", "approved"],
      `round ${round}`,
    );
    assert.match(replies[2].result.content[0].text, /was denied/);
  }
}
