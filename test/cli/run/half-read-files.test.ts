import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { compileAll } from "../../../cli/manifests/compile-all.ts";
import type { ManifestSet } from "../../../cli/manifests/manifest-set.ts";
import { type DenyAllReasons, Reloader } from "../../../cli/run/reload/follow.ts";
import type { WatchedFile } from "../../../cli/run/reload/watch.ts";
import { API_VERSION } from "../../../crds/common.ts";
import { standardError } from "../../../lib/stderr.ts";
import { documents } from "../../support/cli/gateways.ts";
import { policyYaml } from "../../support/cli/hangar.ts";

// A real writer is seldom caught between its truncation and its write. Here the test chooses what each look finds.

const POLL_MS = 200;
const [FILES, MAIL] = [policyYaml("files", "delete_*"), policyYaml("mail", "delete_*")];
const BOTH = documents(MAIL, FILES);

const manifest = (kind: string, metadata: object, spec: object): string =>
  `${JSON.stringify({ apiVersion: API_VERSION, kind, metadata, spec })}\n`;
const serverYaml = (name: string): string =>
  manifest("MCPServer", { name, labels: { name } }, { mode: "remote", endpoint: "https://mcp.example.com/mcp" });

async function scene(t: TestContext, start: Record<string, string>) {
  let now = 0;
  t.mock.method(performance, "now", () => now);
  t.mock.method(standardError, "write", () => undefined);
  const files = new Map<string, WatchedFile>();
  let applied: ManifestSet | undefined;
  let closed: DenyAllReasons = new Map();
  const stateOf = (name: string): string => {
    const source = `MCPServer/default/${name}`;
    if (closed.has(source)) return "closed";
    const snapshot = applied && compileAll(applied.resources()).snapshots.get(source)?.snapshot;
    return snapshot && snapshot.policies.length > 0 ? "enforced" : "open";
  };
  /** Each state that the server `files` has been in. */
  const states: string[] = [];
  const note = (): void => {
    if (applied && states.at(-1) !== stateOf("files")) states.push(stateOf("files"));
  };
  const reloader = new Reloader({
    addBlocks: async () => undefined,
    async denyAll(reasons) {
      closed = reasons;
      note();
    },
    prepare: async (set) => ({
      findings: [],
      async apply() {
        applied = set;
        note();
      },
    }),
  });
  const write = (path: string, text: string, byRename = false): void => {
    const before = files.get(path);
    const isBusy = before !== undefined && before.stillMs < 3000;
    const replaced = isBusy && byRename ? { version: before.latest, at: now } : undefined;
    files.set(path, {
      path,
      latest: { text },
      stillMs: 0,
      changingSince: isBusy ? before.changingSince : now,
      replaced,
    });
  };
  const pass = async (ms: number, beforeEachLook?: () => void): Promise<void> => {
    for (const end = now + ms; now < end; ) {
      now += POLL_MS;
      for (const file of files.values()) file.stillMs += POLL_MS;
      beforeEachLook?.();
      await reloader.take([...files.values()]);
    }
  };
  for (const name of ["files", "mail"]) write(`${name}.yaml`, serverYaml(name));
  for (const [path, text] of Object.entries(start)) write(path, text);
  await pass(4000);
  return { write, pass, states, stateOf };
}

for (const [how, found] of Object.entries({ empty: "", "with only its old text": MAIL, whole: BOTH })) {
  test(`a policy that moves into a busy file is never out of force, if each look finds that file ${how}`, async (t) => {
    const { write, pass, states } = await scene(t, { "from.yaml": FILES, "to.yaml": MAIL });
    write("from.yaml", "# moved\n");
    await pass(10_000, () => write("to.yaml", found));
    write("to.yaml", BOTH);
    await pass(4000);
    assert.ok(!states.includes("open"), states.join());
    assert.equal(states.at(-1), "enforced");
  });
}

test("a server that a busy file has closed stays closed, whatever later looks find", async (t) => {
  const { write, pass, states } = await scene(t, { "to.yaml": MAIL });
  await pass(8000, () => write("to.yaml", BOTH));
  for (const found of ["", MAIL]) await pass(4000, () => write("to.yaml", found));
  write("to.yaml", BOTH);
  await pass(4000);
  assert.deepEqual(states, ["open", "closed", "enforced"]);
});

test("a policy that moves into a file that keeps being replaced by renames is never out of force", async (t) => {
  const { write, pass, states } = await scene(t, { "from.yaml": FILES, "to.yaml": MAIL });
  let round = 0;
  const rename = (text: string) => write("to.yaml", `${text}# ${round++}\n`, true);
  write("from.yaml", "# moved\n");
  await pass(6000, () => rename(MAIL));
  await pass(3000, () => rename(BOTH));
  assert.deepEqual(states, ["enforced"]);
});

test("a server is closed while the group that gives it a policy may be moving", async (t) => {
  const group = manifest("MCPServerGroup", { name: "team" }, { selector: { matchLabels: { name: "files" } } });
  const targetRef = { kind: "MCPServerGroup", name: "team" };
  const policy = manifest("MCPEgressPolicy", { name: "team" }, { mode: "Enforce", targetRef });
  const { write, pass, states } = await scene(t, { "from.yaml": group, "policy.yaml": policy, "to.yaml": MAIL });
  write("from.yaml", "# moved\n");
  await pass(10_000, () => write("to.yaml", ""));
  write("to.yaml", documents(MAIL, group));
  await pass(4000);
  assert.deepEqual(states, ["enforced", "closed", "enforced"]);
});

test("a removal that is meant takes effect once the busy file holds still, and closes no server", async (t) => {
  const { write, pass, states, stateOf } = await scene(t, { "from.yaml": FILES, "to.yaml": MAIL });
  write("from.yaml", "# removed\n");
  await pass(10_000, () => write("to.yaml", MAIL));
  assert.deepEqual([stateOf("files"), stateOf("mail")], ["enforced", "enforced"]);
  await pass(4000);
  assert.deepEqual(states, ["enforced", "open"]);
});

test("a file that is replaced by renames does not hold up a removal", async (t) => {
  const { write, pass, states } = await scene(t, { "from.yaml": FILES, "to.yaml": MAIL });
  write("from.yaml", "# removed\n");
  await pass(10_000, () => write("to.yaml", MAIL, true));
  assert.deepEqual(states, ["enforced", "open"]);
});
