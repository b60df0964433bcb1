import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { jsonLinesIn } from "../support/json-lines.ts";
import { startRecordingServer } from "../support/recording-server.ts";
import { until } from "../support/wait.ts";
import { connect, PROTOCOLS } from "../support/cli/gateways.ts";
import { folderOf, hangarAsync, startRun } from "../support/cli/hangar.ts";
import { assertPending, approverAt, heldServer } from "../support/cli/held.ts";

const recordsIn = (file: string) => jsonLinesIn(readFileSync(file, "utf8"));

test("official clients get a held call through once, at a server and through an MCPGateway", async (t) => {
  const { upstream, args } = await heldServer(t);
  const run = await startRun(t, args);
  const approver = approverAt(run);
  for (const path of ["servers/files", "gateways/main"]) {
    for (const protocol of PROTOCOLS) {
      await t.test(`${path}, ${protocol} client`, async (t) => {
        const agent = await connect(t, protocol, `${run.origin}/${path}/mcp`);
        const given = { note: `${path} ${protocol}` };
        const seen = () =>
          upstream.toolCalls.filter((call) => call.arguments.note === given.note).map(({ name }) => name);

        let progress = 0;
        const waiting = agent.call("delete_file", given, { onprogress: () => progress++ });
        const within = await approver.onlyPending();
        await until(() => progress > 0);
        assert.deepEqual(seen(), []);
        await approver.approve(within);
        assert.equal((await waiting).content[0].text, JSON.stringify(given));

        assertPending(await agent.call("write_file", given));
        assert.deepEqual(seen(), ["delete_file"]);
        await approver.approve(await approver.onlyPending());
        assert.equal((await agent.call("write_file", given)).content[0].text, JSON.stringify(given));
        assert.deepEqual(seen(), ["delete_file", "write_file"]);
      });
    }
  }

  await t.test("hangar_call, which shares its approval with the flat tool", async (t) => {
    const agent = await connect(t, "session", `${run.origin}/gateways/main/mcp`);
    const before = upstream.toolCalls.length;
    assert.match((await agent.invoke("files", "write_file")).error, /Repeat the identical call/);
    assertPending(await agent.call("write_file"));
    await approver.approve(await approver.onlyPending());
    assert.equal((await agent.invoke("files", "write_file")).success, true);
    assert.equal((await agent.call("write_file")).isError, true);
    assert.equal(upstream.toolCalls.length, before + 1);
  });
});

test("an approval outlasts restarts, pending or approved, and a used one stays used", async (t) => {
  const { upstream, args } = await heldServer(t);
  const log = join(folderOf({}), "log");
  const next = async () => {
    const run = await startRun(t, [...args, "--audit-log", log]);
    const agent = await connect(t, "session", `${run.origin}/servers/files/mcp`);
    return { ...run, approver: approverAt(run), write: (path: string) => agent.call("write_file", { path }) };
  };

  const first = await next();
  assertPending(await first.write("early"));
  await first.approver.approve(await first.approver.onlyPending());
  assertPending(await first.write("late"));
  const late = await first.approver.onlyPending();
  await first.said(new RegExp(`'write_file' on files.default needs an approval: ${first.admin}/#/inbox/${late}`));
  assert.equal(await first.stop(), 0);

  const second = await next();
  assertPending(await second.write("late"));
  assert.equal(await second.approver.onlyPending(), late);
  assert.deepEqual(upstream.toolCalls, []);
  await second.approver.approve(late);
  for (const path of ["early", "late"]) assert.ok(!(await second.write(path)).isError);
  await second.stop();

  const third = await next();
  assert.equal((await third.write("late")).isError, true);
  await third.stop();
  assert.deepEqual(
    upstream.toolCalls.map((call) => call.arguments.path),
    ["early", "late"],
  );
  assert.equal(recordsIn(log).filter(({ event_type }) => event_type === "ToolApprovalGranted").length, 2);
});

test("a call on --stdio is decided in a second run, and repeats that race at both are dispatched once", async (t) => {
  const { upstream, args } = await heldServer(t);
  const onStdio = [...args, "--stdio", "files", "--principal", "dev"];
  const [run, piped] = await Promise.all([startRun(t, args), connect(t, "session", onStdio)]);
  const approver = approverAt(run);
  const waiting = piped.call("delete_file", { path: "a" });
  await approver.approve(await approver.onlyPending());
  assert.ok(!(await waiting).isError);

  assertPending(await piped.call("write_file", { path: "b" }));
  // A run reads the approvals as it starts. Later it learns of them by polling, which a test cannot see.
  const other = await connect(t, "stateless", onStdio);
  assertPending(await other.call("write_file", { path: "b" }));
  await approver.approve(await approver.onlyPending());
  const repeats = [piped, other].flatMap((agent) => [1, 2, 3, 4].map(() => agent.call("write_file", { path: "b" })));
  assert.equal((await Promise.all(repeats)).filter(({ isError }) => !isError).length, 1);
  assert.deepEqual(
    upstream.toolCalls.map(({ name }) => name),
    ["delete_file", "write_file"],
  );
});

test("hangar approvals lists, shows, denies with a reason and approves; a webhook links to --console-url", async (t) => {
  const chat = await startRecordingServer({ script: (_request, response) => Boolean(response.end()) });
  t.after(() => chat.close());
  const secret = `{apiVersion: v1, kind: Secret, metadata: {name: chat}, stringData: {url: "${chat.url}"}}\n`;
  const { upstream, args } = await heldServer(t, { notify: [{ webhook: { secretRef: { name: "chat" } } }] }, secret);
  const run = await startRun(t, [...args, "--console-url", "https://hangar.example/"]);
  const approver = approverAt(run);
  const approvals = (...words: string[]) => hangarAsync(["approvals", ...words], approver.env);
  const agent = await connect(t, "session", `${run.origin}/servers/files/mcp`);
  const given = { path: "a\u202eb\u009b2J\nState  approved", nested: { apiKey: "not-for-approvers" } };
  assertPending(await agent.call("write_file", given));
  const id = await approver.onlyPending();
  await until(() => chat.requests.some(({ body }) => body.includes(`https://hangar.example/#/inbox/${id}`)));

  const [listed, shown] = await Promise.all([approvals("--server", "files"), approvals("show", id)]);
  assert.match(listed.stdout, new RegExp(`^${id} +pending +\\d+m +files.default +ci +write_file$`, "m"));
  assert.match(shown.stdout, /^Rule +MCPEgressPolicy\/default\/brief/m);
  assert.match(shown.stdout, /^Not shown .*apiKey/m);
  assert.match(shown.stdout, /^Arguments .*202e.*State {2}approved/m);
  assert.doesNotMatch(shown.stdout, /not-for-approvers|[\u202e\u009b]/);

  assert.equal((await approvals("deny", id, "--reason", "Not during the freeze.")).stdout, `${id}: denied\n`);
  const refused = await agent.call("write_file", given);
  assert.equal(refused.isError, true);
  assert.match(refused.content[0].text, /Not during the freeze\./);
  const tooLate = await approvals("approve", id);
  assert.equal(tooLate.status, 1);
  assert.match(tooLate.stderr, /409: Approval already resolved \(denied\)/);
  assert.deepEqual(upstream.toolCalls, []);

  assertPending(await agent.call("write_file", {}));
  const approved = await approvals("approve", await approver.onlyPending(), "-o", "json");
  assert.equal(JSON.parse(approved.stdout).state, "approved");
  assert.ok(!(await agent.call("write_file", {})).isError);
});
