import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { type TestContext, test } from "node:test";
import { connect } from "node:tls";
import { eventually, freePort, until } from "../../support/wait.ts";
import { credential, hosts, rest, scene } from "../../support/egress-proxy.ts";

const ALL = [hosts("files", ["*.example.com"]), hosts("other", ["*.example.com"])];
const rules = (records: any[]) => records.map(({ rule }) => rule.source);

/** A host that speaks first, echoes, and has a last word after the client's. */
async function echoHost(t: TestContext): Promise<number> {
  const host = createServer({ allowHalfOpen: true }, (socket) => {
    socket.on("error", () => {}).write("hi ");
    socket.on("end", () => socket.end(" bye")).pipe(socket, { end: false });
  });
  await once(host.listen(0, "127.0.0.1"), "listening");
  t.after(() => void host.close());
  return (host.address() as any).port;
}

test("a tunnel to a name must begin with TLS for that name", async (t) => {
  const s = await scene(t, ALL);
  for (const servername of ["www.example.com", undefined]) {
    const { socket } = await s.tunnel("api.example.com:443");
    await once(connect({ socket, servername }), "error");
  }
  const { socket } = await s.tunnel("api.example.com:443");
  socket.write("SSH-2.0-client\r\n");
  assert.equal(await rest(socket), "");
  assert.deepEqual(rules(s.records("EgressConnectionRefused")), Array(3).fill("default:server-name"));
  assert.deepEqual([s.dialled, s.proxy.isIdle], [[], true]);
});

test("a tunnel to an allowed address carries anything, and a half close", async (t) => {
  const s = await scene(t, [hosts("files", [{ host: "93.184.216.0/24", ports: [22] }])], {
    hostPort: await echoHost(t),
  });
  assert.match(await rest(s.ask("CONNECT 93.184.216.34:22", undefined, "early").end()), /200 .*hi early bye$/s);
  assert.equal((await s.tunnel("93.184.216.34:23")).status, 403);
  await eventually(() =>
    assert.partialDeepStrictEqual(s.records("EgressConnectionClosed"), [{ bytes_sent: 5, bytes_received: 12 }]),
  );
});

test("Audit only observes, and enforcing cuts what it could not check", async (t) => {
  const s = await scene(t, [hosts("files", ["api.example.com"], "Audit")], { hostPort: await echoHost(t) });
  const { socket } = await s.tunnel("new.example.com:443");
  assert.equal(String((await once(socket, "data"))[0]), "hi ");
  assert.deepEqual(rules(s.records("EgressPolicyViolationObserved")), [
    "MCPEgressPolicy/team-a/files-audit",
    "default:server-name",
  ]);
  await until(() => s.events.some(({ note }) => note.startsWith("Would have denied a connection to 'new.")));
  await s.change({ policies: ALL });
  await rest(socket);
  await eventually(() => assert.deepEqual(rules(s.records("EgressConnectionClosed")), ["default:server-name"]));
});

test("a host that is removed between the CONNECT and the handshake is not dialled", async (t) => {
  const s = await scene(t, ALL);
  const { socket } = await s.tunnel("api.example.com:443");
  const [account] = s.proxy.accounts.all();
  const before = account.route;
  await s.change({ policies: [hosts("files", ["www.example.com"])] });
  await until(() => account.route !== before);
  await once(connect({ socket, servername: "api.example.com" }), "error");
  assert.deepEqual([s.verdicts().map(({ event_type }) => event_type), s.dialled], [["EgressPolicyEnforced"], []]);
});

test("each plain request is judged, keeps its body, and gets its target as Host", async (t) => {
  const s = await scene(t, [hosts("files", ["api.example.com"])]);
  const smuggled = "GET / HTTP/1.1\r\nHost: evil.example.com\r\n\r\n";
  const headers = ["Host: evil.example.com", "Connection: content-length, x-hop", "X-Hop: 1", credential()];
  const socket = s.ask(
    "GET http://api.example.com/a/../b",
    [...headers, `Content-Length: ${smuggled.length}`],
    smuggled,
  );
  socket.write(`GET http://evil.example.com/ HTTP/1.1\r\nHost: api.example.com\r\n${credential()}\r\n\r\n`);
  assert.match(await rest(socket), /^HTTP\/1.1 200.*helloHTTP\/1.1 403/s);
  const forwarded = { host: "api.example.com", connection: "close", "content-length": String(smuggled.length) };
  assert.deepEqual([s.seen.length, s.seen[0].url, s.seen[0].body], [1, "/a/../b", smuggled]);
  assert.deepEqual({ ...s.seen[0].headers }, forwarded);

  const chunked = ["-H", "Transfer-Encoding: chunked", "-d", "body", "-H", "Host: evil.example.com"];
  const { out } = await s.curl("-p", ...chunked, "http://api.example.com/1", "http://api.example.com/2");
  assert.equal(out, "hellohello");
  assert.deepEqual(
    s.seen.slice(1).map(({ headers: { host }, body }) => `${host} ${body}`),
    Array(2).fill("api.example.com body"),
  );
  assert.equal(s.records("EgressConnectionAllowed").length, 3);
});

test("a private address needs the installer's grant, even in Audit", async (t) => {
  for (const mode of ["Enforce", "Audit"]) {
    const s = await scene(t, [hosts("files", ["*.example.com", "10.0.0.0/8"], mode)]);
    for (const host of ["inside.example.com", "mixed.example.com", "10.1.2.3"])
      assert.equal((await s.tunnel(`${host}:443`)).status, 403);
    assert.equal((await s.tunnel("gone.example.com:443")).status, 502);
    assert.deepEqual(rules(s.verdicts()), [...Array(3).fill("default:address-guard"), "default:unresolved"]);
    assert.deepEqual(s.dialled, []);
  }
  const s = await scene(t, ALL, { trustedNetworks: ["10.1.0.0/16"] });
  assert.equal((await s.curl("http://inside.example.com/")).out, "hello");
  assert.equal(s.dialled[0].address, "10.1.2.3");
});

test("a target with no single meaning is refused, and a secret in a name is withheld", async (t) => {
  const s = await scene(t, [hosts("files", ["api.example.com"])]);
  const targets = ["api.example.com", "api.example.com:0", "api.example.com:65536", "10.1:443", "[10.1.2.3]:443"];
  for (const target of targets) assert.equal((await s.tunnel(target)).status, 400, target);
  for (const url of ["/", "https://api.example.com/", "http://api.example.com@evil.example.com/"])
    assert.match(await rest(s.ask(`GET ${url}`, ["Host: api.example.com", credential()])), /^HTTP\/1.1 400/);
  assert.equal((await s.tunnel(`AKIA${"Q".repeat(16)}.example.com:443`)).status, 403);
  assert.doesNotMatch(JSON.stringify(s.records()) + (await s.proxy.metrics.registry.metrics()), /q{16}/i);
  assert.deepEqual(s.resolved, []);
});

test("one server's caps leave another alone", async (t) => {
  const s = await scene(t, ALL, { limits: { perServer: 3 } });
  const held = await Promise.all([1, 2, 3].map(() => s.tunnel("api.example.com:443")));
  assert.equal((await s.tunnel("api.example.com:443")).status, 429);
  assert.equal((await s.tunnel("api.example.com:443", [credential("other")])).status, 200);
  held[0].socket.destroy();
  await until(async () => (await s.tunnel("api.example.com:443")).status === 200);

  const paced = await scene(t, ALL, { limits: { perSecond: 1 } });
  await until(async () => (await paced.tunnel("evil.test:443")).status === 429);
  await until(() => rules(paced.verdicts()).includes("default:connection-rate"));
});

test("a silent client, an idle connection and a host that is down all end", async (t) => {
  const silent = await scene(t, ALL, { limits: { connectMs: 1000 } });
  // The short limit is for the silence after the CONNECT, not for the CONNECT itself.
  silent.proxy.server.headersTimeout = 30_000;
  await rest((await silent.tunnel("api.example.com:443")).socket);
  assert.deepEqual(rules(silent.verdicts()), ["default:server-name"]);

  const idle = await scene(t, [hosts("files", ["93.184.216.34"])], { limits: { idleMs: 100 } });
  await rest(idle.ask("CONNECT 93.184.216.34:80"));
  await until(() => idle.records("EgressConnectionClosed")[0].error_type === "idle");

  const down = await scene(t, ALL, { hostPort: await freePort() });
  assert.match((await down.curl("-i", "http://api.example.com/")).out, /^HTTP\/1.1 502/);
  await until(() => down.records("EgressConnectionClosed")[0].error_type === "unreachable");
});

test("with no log, nothing is dialled", async (t) => {
  const s = await scene(t, ALL);
  const { socket } = await s.tunnel("api.example.com:443");
  await s.log.close();
  await once(connect({ socket, servername: "api.example.com" }), "error");
  assert.equal((await s.tunnel("api.example.com:443")).status, 503);
  assert.match(s.proxy.unready()!, /verdict log/);
  assert.deepEqual(s.dialled, []);
});
