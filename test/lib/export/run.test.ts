import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { exportConfigOf } from "../../../lib/export/config.ts";
import { AUTH, documents, gatewayYaml, KEYED, memberYaml, TRUST } from "../../support/cli/gateways.ts";
import { folderOf, hangarAsync, policyYaml, startRun } from "../../support/cli/hangar.ts";
import { finishedJsonLinesIn } from "../../support/json-lines.ts";
import { RawClient, rpc, stateless } from "../../support/raw-client.ts";
import { startRecordingServer } from "../../support/recording-server.ts";
import { startSidecar } from "../../support/sidecar.ts";
import { eventually, freePort, until } from "../../support/wait.ts";
import { HOSTILE, metricIn, startCollector } from "../../support/export/exporting.ts";
import { skip, startRsyslog } from "../../support/export/rsyslog.ts";

const ARGUMENTS = { path: "private-argument" };
const SPAN = "b".repeat(16);
const parent = (digit: string, flags = "01") => `00-${digit.repeat(32)}-${SPAN}-${flags}`;

function call(client: RawClient, name: string, { inMeta, inHeader, args = ARGUMENTS }: any = {}) {
  const [body, { headers }] = stateless(rpc("tools/call", { name, arguments: args, _meta: { traceparent: inMeta } }));
  const encoded = name === HOSTILE ? `=?base64?${Buffer.from(name).toString("base64")}?=` : name;
  return client.send(body, { headers: { ...headers, "mcp-name": encoded, traceparent: inHeader } });
}

async function running(t: TestContext, flags: (folder: string) => string[]) {
  const upstream = await startRecordingServer();
  t.after(() => upstream.close());
  const manifests = [
    memberYaml("files", upstream.url, { auth: AUTH }),
    policyYaml("files", "delete_*"),
    gatewayYaml("main", { auth: AUTH }),
  ];
  const folder = folderOf({ "in/m.yaml": documents(...manifests) });
  const run = await startRun(t, ["-f", join(folder, "in"), ...TRUST, ...flags(folder)]);
  const clientOf = (path: string) => new RawClient(`${run.origin}/${path}/mcp`, KEYED);
  return { run, folder, upstream, files: clientOf("servers/files"), main: clientOf("gateways/main") };
}

test("hangar run sends every record to rsyslog, and continues callers' traces", { skip }, async (t) => {
  const [rsyslog, collector] = [await startRsyslog(t, "tls"), await startCollector(t)];
  const { run, upstream, files, main } = await running(t, () => [
    "--siem",
    rsyslog.address,
    "--siem-ca",
    rsyslog.caFile,
    "--otlp-endpoint",
    collector.origin,
  ]);
  await call(files, "echo", { inMeta: parent("1"), inHeader: parent("9") });
  await call(files, "delete_file", { inHeader: parent("2") });
  await call(files, "echo", { inMeta: parent("8", "00") });
  const calls = [{ mcp_server: "files", tool: "echo", arguments: ARGUMENTS }];
  await call(main, "hangar_call", { inHeader: parent("3"), args: { calls } });
  await call(files, HOSTILE, { inMeta: "malformed" });
  // A stop gives the sinks only a moment, so leave it no more than the chain's last records.
  await until(() => collector.spans().length >= 4 && rsyslog.messages().length > 0);
  await run.stop();
  assert.ok(!upstream.toolCalls.some(({ name }) => name === "delete_file"));

  const ids = finishedJsonLinesIn(run.output.stdout).map(({ event_id }) => event_id);
  await eventually(() =>
    assert.deepEqual(
      rsyslog.messages().map(({ fields }) => fields.eventId),
      ids,
    ),
  );
  const told = rsyslog.messages().filter(({ msgid }) => msgid < "200");
  assert.deepEqual(
    told
      .slice(0, 3)
      .map(({ msgid, fields: { tool, status, user, tenant } }) => [msgid, tool, status, user, tenant].join(" ")),
    ["100 echo allowed ci acme", "101 echo success ci acme", "103 delete_file denied ci acme"],
  );
  assert.ok(told.some(({ fields }) => fields.tool?.includes("forged")));

  const [allowed, denied, passed, root, ...others] = collector.spans();
  assert.deepEqual(others, []);
  assert.deepEqual(
    [allowed, denied, passed].map(({ traceId, parentSpanId, name, status }) => [
      traceId,
      parentSpanId,
      name,
      status?.code,
    ]),
    [
      ["1".repeat(32), SPAN, "tools/call echo", undefined],
      ["2".repeat(32), SPAN, "tools/call", 2],
      ["3".repeat(32), SPAN, "tools/call echo", undefined],
    ],
  );
  assert.equal(denied.has["hangar.correlation_id"], told[2].fields.correlationId);
  assert.equal(passed.has["hangar.gateway"], "main.default");
  assert.match(`${root.traceId} ${root.spanId} ${root.parentSpanId}`, /^[\da-f]{32} [\da-f]{16} undefined$/);
  assert.ok(BigInt(allowed.startTimeUnixNano) < BigInt(allowed.endTimeUnixNano));
  assert.doesNotMatch(collector.bodies.join() + JSON.stringify(rsyslog.messages()), /private-argument/);
});

test("hangar audit export gives what --siem-file was given", async (t) => {
  const { run, folder, files } = await running(t, (at) => [
    "--siem-file",
    join(at, "cef"),
    "--siem-format",
    "cef",
    "--audit-log",
    join(at, "log"),
  ]);
  for (const tool of ["echo", "delete_file"]) await call(files, tool);
  await until(() => readFileSync(join(folder, "cef"), "utf8").includes("|103|"));
  await run.stop();
  const [log, live] = [join(folder, "log"), readFileSync(join(folder, "cef"), "utf8")];
  assert.match(live, /\|101\|Tool Invocation Completed\|1\|.* suser=ci /);
  assert.deepEqual(await hangarAsync(["audit", "export", "--format", "cef", log]), {
    stdout: live,
    stderr: "",
    status: 0,
  });

  writeFileSync(log, `${readFileSync(log, "utf8").slice(0, -20)}\n`);
  const cut = await hangarAsync(["audit", "export", "--format", "leef", log]);
  assert.equal(cut.status, 1);
  assert.match(cut.stderr, /log:\d+: .*\nLeft out 1 line/);
});

test("a sidecar whose sinks are down serves calls, and delivers when one is back", { skip }, async (t) => {
  const upstream = await startRecordingServer();
  t.after(() => upstream.close());
  const port = await freePort();
  const sinks = exportConfigOf({
    siem: `tcp://127.0.0.1:${port}`,
    "otlp-endpoint": `http://127.0.0.1:${await freePort()}`,
  });
  const sidecar = await startSidecar(t, {
    upstream: { type: "local", url: upstream.url },
    policies: [],
    export: sinks,
  });
  await call(sidecar.client, "echo");
  assert.equal(upstream.toolCalls.length, 1);
  await until(async () => {
    const metrics = await (await sidecar.admin("/metrics")).text();
    return ["siem", "otlp"].every((sink) => metricIn(metrics, `failures_total{sink="${sink}"}`) > 0);
  });
  const rsyslog = await startRsyslog(t, "tcp", port);
  await until(() => rsyslog.messages().some(({ msgid }) => msgid === "101"));
  assert.equal(rsyslog.messages()[0].fields.type, "ChainStarted");
});
