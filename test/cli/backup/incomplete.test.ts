import assert from "node:assert/strict";
import { chmodSync, existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import { MAX_SHARED_BYTES } from "../../../cli/backup/shares.ts";
import { folderOf, hangarAsync } from "../../support/cli/hangar.ts";

/** An API server stores no object of this size, and a test's would be slow to fill with so many. */
const KUBECTL = `#!${process.execPath}
const asked = process.argv.join(" ");
const labels = { "mcp-hangar.io/backup": "true" };
const items = asked.includes("secrets,configmaps")
  ? [{ apiVersion: "v1", kind: "Secret", metadata: { namespace: "hangar-system", name: "hangar-gate-identity", labels } }]
  : asked.includes("/mcpblocks")
    ? [{ kind: "MCPBlock", metadata: { namespace: "team", name: "large", labels }, spec: { reason: "x".repeat(+process.env.BLOCK_BYTES) } }]
    : [];
process.stdout.write(JSON.stringify({ kind: "List", items, metadata: {} }));
`;

test("a backup that lacks objects is written, and exits 1", async () => {
  const folder = folderOf({ kubectl: KUBECTL });
  chmodSync(join(folder, "kubectl"), 0o755);
  const backUp = (bytes: number) =>
    hangarAsync(["backup", join(folder, `${bytes}.age`)], {
      PATH: `${folder}${delimiter}${process.env.PATH}`,
      HANGAR_BACKUP_PASSPHRASE: "a passphrase for this test alone",
      BLOCK_BYTES: String(bytes),
    });
  const [whole, incomplete] = await Promise.all([backUp(1), backUp(MAX_SHARED_BYTES)]);
  assert.equal(whole.status, 0, whole.stderr);
  assert.match(incomplete.stderr, /namespace team takes more than its share, so the backup lacks 1 object/);
  assert.ok(existsSync(join(folder, `${MAX_SHARED_BYTES}.age`)));
  assert.equal(incomplete.status, 1);
});
