import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { documents, frontDoorYaml, JOINS } from "../../support/cli/gateways.ts";
import { auditLogPath, folderOf, startRun, stdioServerYaml } from "../../support/cli/hangar.ts";
import { clientAs, KEYED_AUTH } from "../../support/callers.ts";
import { assertKeptApart, connectToDatabase, DATABASE_SERVER } from "../../support/database.ts";
import { startAggregator } from "../../support/aggregator.ts";
import { startGateway } from "../../support/gateway.ts";
import { frontDoor } from "../../support/own-tools.ts";
import { RawClient, rpc, stateless, toolCall } from "../../support/raw-client.ts";
import { scratchDirectory } from "../../support/scratch.ts";
import { eventually, until } from "../../support/wait.ts";

const PROTOCOLS = ["session", "stateless"] as const;
const database = (protocol: string) =>
  ({ type: "process", command: [process.execPath, DATABASE_SERVER, protocol], env: {} }) as const;
const ended = (pid: number) => eventually(() => assert.throws(() => process.kill(pid, 0), /ESRCH/));
const roleAssignments = ["ci", "dba"].map((principal) => ({ principal, role: "developer" }));

for (const protocol of PROTOCOLS) {
  test(`${protocol} callers of a stdio server each have their own process`, async (t) => {
    const { url } = await startGateway(t, { upstream: database(protocol), policies: [], spec: { auth: KEYED_AUTH } });
    const callers = ["ci", "dba", undefined] as const;
    await assertKeptApart(
      ...(await Promise.all(callers.map((name) => connectToDatabase(clientAs(url, name), protocol)))),
    );
  });

  for (const mode of ["egress", "front_door"]) {
    test(`callers of both kinds each have their own process of a ${protocol} server, through ${mode}`, async (t) => {
      const spec = mode === "egress" ? { auth: { ...KEYED_AUTH, roleAssignments } } : frontDoor(["*"]);
      const { url } = await startAggregator(t, { spec, members: { db: { upstream: database(protocol) } } });
      const connect = (name, clientProtocol) =>
        connectToDatabase(clientAs(url, name), clientProtocol, mode === "egress");
      await assertKeptApart(await connect("ci", "stateless"), await connect("dba", "session"));
    });
  }

  for (const spec of [{}, { auth: KEYED_AUTH }]) {
    const having = spec.auth ? "with" : "without";
    test(`anonymous sessions of an MCPGateway each have a process of a ${protocol} server ${having} auth`, async (t) => {
      const { client } = await startAggregator(t, { members: { db: { upstream: database(protocol), spec } } });
      const connect = (clientProtocol) => connectToDatabase(client, clientProtocol, true);
      const clients = [await connect("session"), await connect("session"), await connect("stateless")];
      const pids = await assertKeptApart(...clients);
      await clients[0].session!.send("", { verb: "DELETE" });
      await ended(pids[0]);
      assert.equal((await clients[1].query("SELECT 1")).pid, pids[1]);
    });
  }
}

test("one name is two callers in two tenants, or at a server and at its MCPGateway", async (t) => {
  const apiKeys = ["acme", "globex"].map((tenant) => ({ principal: "ann", tenant, sha256: hash("sha256", tenant) }));
  const aggregator = await startAggregator(t, {
    spec: { ...frontDoor(["*"]), auth: { apiKeys } },
    members: { db: { upstream: database("stateless"), spec: { auth: { apiKeys } } } },
  });
  const connect = (url, key) => connectToDatabase(new RawClient(url, { "x-api-key": key }), "stateless");
  const { db } = aggregator.members;
  await assertKeptApart(
    await connect(db.url, "acme"),
    await connect(db.url, "globex"),
    await connect(aggregator.url, "acme"),
  );
});

test("callers are kept apart under hangar run, directly and through a front door", async (t) => {
  const manifests = documents(
    stdioServerYaml("db", [DATABASE_SERVER, "stateless"], { ...JOINS, auth: KEYED_AUTH }),
    frontDoorYaml("main", ["*"], { auth: KEYED_AUTH }),
  );
  const { origin } = await startRun(t, ["-f", folderOf({ "all.yaml": manifests }), "--audit-log", auditLogPath()]);
  for (const path of ["servers/db", "gateways/main"]) {
    const connect = (name) => connectToDatabase(clientAs(`${origin}/${path}.default/mcp`, name), "stateless");
    const clients = [await connect("ci"), await connect("dba")];
    await until(() => clients[0].query("SELECT 1"));
    await assertKeptApart(...clients);
  }
});

test("callers' processes count against maxSessions, and only an idle one is ended to make room", async (t) => {
  const command = [process.execPath, join(import.meta.dirname, "../../support/unruly-stdio-server.ts"), "--stateless"];
  const spec = { auth: KEYED_AUTH, gateway: { maxSessions: 1 } };
  const { url } = await startGateway(t, { upstream: { type: "process", command, env: {} }, policies: [], spec });
  const call = (name, tool) => clientAs(url, name).send(...stateless(toolCall(tool)));
  const held = call("ci", "hold");
  await until(async () => (await call("ci", "report")).text.includes("hold"));

  const refused = await call("dba", "report");
  assert.equal(refused.status, 503);
  assert.match(refused.message.error.message, /limit of 1 sessions .*maxSessions/);
  await call("ci", "release");
  const { pid } = (await held).message.result;
  const { heard } = await until(async () => (await call("dba", "report")).message.result);
  assert.equal(heard.length, 1);
  await ended(pid);
});

test("the sidecar's own listing leaves no process behind, and uses no caller's", async (t) => {
  const file = join(scratchDirectory(t), "pids");
  writeFileSync(file, "");
  const command = ["sh", "-c", 'echo $$ >> "$0"; exec "$@"', file, ...database("stateless").command];
  const upstream = { type: "process", command, env: { PATH: process.env.PATH! } } as const;
  const sidecar = await startGateway(t, { upstream, policies: [] });
  await until(() => sidecar.inner.isServerUp);
  await ended(Number.parseInt(readFileSync(file, "utf8")));
  assert.equal((await sidecar.client.send(...stateless(rpc("tools/list")))).message.result.tools[0].name, "query");
});
