import assert from "node:assert/strict";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import express from "express";
import { pino } from "pino";
import { callRoutes } from "../../../control/api/calls.ts";
import { answerErrors } from "../../../control/api/errors.ts";
import { requireUser } from "../../../control/api/guard.ts";
import { openCallIndex } from "../../../control/call-index/call-index.ts";
import { retentionOf } from "../../../control/call-index/retention-flags.ts";
import { explain, LOGS, recordsOf, textOf } from "../../support/audit/logs.ts";
import { folderOf, hangarAsync } from "../../support/cli/hangar.ts";
import { chainOf, sourceOf } from "../../support/indexed-calls.ts";
import { listenOnLoopback } from "../../support/listen.ts";

const logger = pino({ level: "silent" });
const mail = sourceOf("mail.team-a");
const START = Date.now() - 3_600_000;
let now = START;
const chain = chainOf(mail, () => now);
/** More than one page of the API. */
const lines = Array.from({ length: 600 }, (_, call) => {
  now += 1000;
  const verdict = chain.verdict(`call-${call}`, {
    user: call % 2 ? "ann" : "bob",
    source_address: `10.0.0.${call % 3}`,
  });
  return [verdict, chain.ending(`call-${call}`)];
})
  .toSpliced(300, 1)
  .flat();
const folder = folderOf({ "mail.log": textOf(lines) });

now = START;
const index = await openCallIndex(
  { file: join(folder, "calls.db") },
  { retention: retentionOf({}), logger, now: () => now },
);
now = Date.now();
await index.ingest(mail, lines);
await index.ingest(sourceOf("files.team-a"), LOGS["files-a"]);

const authenticate = async (id: string) => (id === "auditor" ? { id, may: async () => true } : undefined);
const routes = [requireUser(authenticate), callRoutes(undefined as any, index.ask), answerErrors(logger)];
const api = await listenOnLoopback(createServer(express().use("/api", ...routes)));
after(async () => {
  await api.close();
  await index.close();
});

const ask = (args: string[], token = "auditor") =>
  hangarAsync(["audit", ...args], { HANGAR_API: new URL(api.url).origin, HANGAR_TOKEN: token, TZ: "UTC" });

test("the call index gives the lines that the logs give, and says what it lacks", async () => {
  const [since, until] = [2, 598].map((second) => new Date(START + second * 1000).toISOString());
  for (const flags of [["--since", since, "--until", until], ["--by-credential"]]) {
    const search = ["search", "--server", mail.id, ...flags];
    const [indexed, logged] = await Promise.all([ask(search), ask([...search, join(folder, "mail.log")])]);
    assert.deepEqual([indexed.stderr, indexed.status], ["", 0]);
    const [table, notes] = indexed.stdout.split("\n\n");
    assert.equal(table, logged.stdout.split("\n\n")[0]);
    assert.match(notes, /^59[69] calls to mail.team-a .*in the call index, which is a copy. Times are in UTC/);
    assert.match(notes, /may lack calls of mail.team-a from \S+ until \S+: records did not arrive/);
  }
});

test("explain gives the same explanation from the call index, and says that it is a copy", async () => {
  const { correlation_id: id } = recordsOf("files-a").find(({ tool }) => tool === "delete_file");
  const [json, text, refused] = await Promise.all([
    ask(["explain", id, "-o", "json"]),
    ask(["explain", id]),
    ask(["explain", id], "wrong"),
  ]);
  const told = ({ summary, policies, snapshot, establishes, problems }: any) =>
    JSON.stringify([summary.slice(0, -1), policies, snapshot, establishes, problems]);
  const logged = await explain(id, [textOf(LOGS["files-a"])]);
  assert.deepEqual(JSON.parse(told(JSON.parse(json.stdout))), JSON.parse(told(logged)));
  assert.equal(text.status, 0);
  assert.match(text.stdout, /^Evidence +from the call index, which is a copy and verifies no chain$/m);
  assert.deepEqual([refused.status, refused.stdout], [1, ""]);
  assert.match(refused.stderr, /HTTP 401/);
});
