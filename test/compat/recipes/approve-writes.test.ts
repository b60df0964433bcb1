import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { folderOf, hangarAsync } from "../../support/cli/hangar.ts";
import { approverAt } from "../../support/cli/held.ts";
import { assertRefused, readRecipe, runManifests } from "../../support/recipe.ts";

test("recipe: every write to the filesystem server waits for a person, caller by caller", async (t) => {
  const { server, policy } = readRecipe("approve-writes");
  const folder = folderOf({ "plan.md": "first" });
  const plan = join(folder, "plan.md");
  server.spec.args = [folder];
  server.spec.auth = {
    apiKeys: ["ann", "bob"].map((principal) => ({ principal, sha256: hash("sha256", `key-of-${principal}`) })),
  };
  const run = await runManifests(t, [server, policy]);
  const [ann, bob] = await Promise.all(
    ["ann", "bob"].map((name) => run.connect("notes", { "x-api-key": `key-of-${name}` })),
  );
  const approver = approverAt(run);
  const state = () => [readdirSync(folder), readFileSync(plan, "utf8")];
  const untouched = state();
  const writes = {
    write_file: { path: plan, content: "second" },
    edit_file: { path: plan, edits: [{ oldText: "first", newText: "third" }] },
    create_directory: { path: join(folder, "new") },
    move_file: { source: plan, destination: join(folder, "moved.md") },
  };
  const { tools } = await ann.client.listTools();
  const writing = tools.filter(({ annotations }) => !annotations?.readOnlyHint).map(({ name }) => name);
  assert.deepEqual(writing.sort(), Object.keys(writes).sort());

  assert.equal((await ann.call("read_text_file", { path: plan })).text, "first");
  assertRefused(await ann.call("write_file", { path: plan, content: "AKIAIOSFODNN7EXAMPLE" }), "a credential");
  assert.deepEqual(await approver.list(), []);
  const deny = async (call: Promise<{ isError: boolean; text: string }>) => {
    const { status, stderr } = await hangarAsync(
      ["approvals", "deny", await approver.onlyPending(), "--reason", "not today"],
      approver.env,
    );
    assert.equal(status, 0, stderr);
    assert.match((await call).text, /not today/);
  };
  for (const [tool, args] of Object.entries(writes)) await deny(bob.call(tool, args));
  assert.deepEqual(state(), untouched);

  const held = ann.call("write_file", writes.write_file);
  const id = await approver.onlyPending();
  assert.deepEqual(state(), untouched);
  await approver.approve(id);
  assert.equal((await held).isError, false);
  assert.equal(readFileSync(plan, "utf8"), "second");
});
