import assert from "node:assert/strict";
import { test } from "node:test";
import { loadManifests } from "../../../cli/manifests/load.ts";
import { compileAll } from "../../../cli/manifests/compile-all.ts";
import { PastRules } from "../../../cli/replay/past-rules.ts";
import { LoggedRules } from "../../../control/explain/logged-rules.ts";
import { contentId } from "../../../policy/hash.ts";
import { manifestYaml, serverYaml } from "../../support/cli/hangar.ts";
import { AUTH, replayOf } from "../../support/cli/replay-traffic.ts";

const CALLS = 4000;
const EDITS = 200;
const MANIFESTS = [
  manifestYaml("MCPGateway", "hub", { auth: AUTH }),
  serverYaml("db", { mode: "remote", endpoint: "https://db.example/mcp", gatewayRefs: [{ name: "hub" }] }),
];
const { set } = loadManifests({ texts: new Map([["all.yaml", MANIFESTS.join("---\n")]]), findings: [] });
const compiled = [...compileAll(set.resources()).snapshots.values()];
const gateway: any = compiled.find(({ snapshot }) => snapshot.front)!.snapshot;
const server = compiled.find(({ snapshot }) => !snapshot.front)!;

/** Each edit gives the MCPGateway another member, and no two calls are alike. */
function editedLog(): string[] {
  const records: object[] = [];
  for (let call = 0; call < CALLS; call++) {
    if (call % Math.ceil(CALLS / EDITS) === 0) {
      const members = [...gateway.front.members, { ...gateway.front.members[0], id: `s${call}.default` }];
      const snapshot = { ...gateway, front: { ...gateway.front, members } };
      records.push({ event_type: "SnapshotApplied", snapshot_id: contentId(snapshot), snapshot });
    }
    records.push({
      event_type: "ToolCallAllowed",
      occurred_at: "2026-05-04T10:00:00.000Z",
      correlation_id: `call-${call}`,
      server: server.snapshot.server.id,
      gateway: gateway.server.id,
      snapshot_id: server.snapshotId,
      method: "tools/call",
      tool: `tool_${call}`,
      outcome: "allow",
      gate: "l7",
      rule: { source: "default:no-policy" },
      identity_context: { user_id: "dba", issuer: "api-key", tenant_id: "acme", principal_type: "service" },
    });
  }
  return records.map((record, index) => JSON.stringify({ ...record, produced_by: "run/1", seq: index + 1 }));
}

test("replay's work grows as calls plus MCPGateway edits", async () => {
  const counts = { lookups: 0, comparisons: 0 };
  const [{ snapshot }, { compare }] = [LoggedRules.prototype, PastRules.prototype];
  LoggedRules.prototype.snapshot = function (id) {
    counts.lookups++;
    return snapshot.call(this, id);
  };
  PastRules.prototype.compare = function (past) {
    counts.comparisons++;
    return compare.call(this, past);
  };
  assert.equal((await replayOf(MANIFESTS, editedLog())).unchanged, CALLS);
  assert.ok(counts.lookups <= 5 * (CALLS + EDITS), `${counts.lookups} lookups`);
  assert.ok(counts.comparisons > EDITS / 2 && counts.comparisons <= EDITS + 1, `${counts.comparisons} comparisons`);
});

test("an edit of one caller's key casts no doubt on another's", () => {
  const withAuth = (auth: object) => ({ ...gateway, auth });
  const [dba, bot] = AUTH.apiKeys;
  const past = new PastRules(withAuth(AUTH));
  const alike = () => ["dba", "bot", "gone"].filter((id) => past.admitAlike({ id, issuer: "api-key" } as any));
  assert.deepEqual(alike(), []);
  past.compare(withAuth(AUTH));
  assert.deepEqual(alike(), ["dba", "bot", "gone"]);
  past.compare(withAuth({ apiKeys: [dba, { ...bot, sha256: "0" }, { ...bot, principal: "gone" }] }));
  past.compare(withAuth(AUTH));
  assert.deepEqual([alike(), past.areUnchanged], [["dba"], false]);
});
