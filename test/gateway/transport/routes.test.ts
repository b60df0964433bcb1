import assert from "node:assert/strict";
import { test } from "node:test";
import { guardedMock } from "../../support/gateway.ts";
import { stateless, toolCall } from "../../support/raw-client.ts";

const ECHO = toolCall("echo");

test("only the one exact path is served", async (t) => {
  const { server, client } = await guardedMock(t);
  for (const path of ["/MCP", "/mcp/", "//mcp", "/x/../mcp", "/%6dcp", "/sse", "/messages", "/mcp?sessionId=1", "/"]) {
    assert.equal((await client.send(ECHO, { path })).status, 404, path);
  }
  assert.deepEqual(server.relayed, []);
});

test("only three verbs are served, and only POST carries a message", async (t) => {
  const { server, client } = await guardedMock(t, { mock: { sessions: true } });
  const session = await client.session();
  const handshake = server.relayed.length;
  for (const verb of ["PUT", "PATCH", "TRACE"]) assert.equal((await session.send(ECHO, { verb })).status, 405, verb);
  for (const verb of ["GET", "DELETE"]) {
    const headers = { "content-type": "application/json", "x-http-method-override": "POST" };
    assert.equal((await session.open(ECHO, { verb, headers })).status, 400, verb);
  }
  assert.equal(server.relayed.length, handshake);
});

test("a WebSocket upgrade opens no tunnel", async (t) => {
  const { server, client } = await guardedMock(t);
  const headers = { connection: "upgrade", upgrade: "websocket", "sec-websocket-version": "13" };
  assert.ok((await client.send("", { verb: "GET", headers })).status >= 400);
  assert.ok(server.relayed.every((request) => !("upgrade" in request.headers)));
});

test("a length beside chunking, and two hosts, are refused", async (t) => {
  const { server, client } = await guardedMock(t);
  assert.equal((await client.send(ECHO, { headers: { "transfer-encoding": "chunked" } })).status, 400);
  assert.equal((await client.send(ECHO, { headers: { host: ["localhost", "evil.example"] } })).status, 400);
  assert.deepEqual(server.relayed, []);
});

test("the server gets a fresh request with the protocol's headers and no others", async (t) => {
  const { sidecar, server, client } = await guardedMock(t);
  const dropped = {
    authorization: "Basic not-for-the-server",
    cookie: "a=b",
    origin: new URL(sidecar.url).origin,
    "x-forwarded-user": "admin",
    "x-http-method-override": "DELETE",
    "proxy-authorization": "Basic a",
    "transfer-encoding": "chunked",
    te: "trailers",
  };
  const rewritten = { "content-type": "application/json; charset=utf-8", "accept-encoding": "gzip" };
  await client.send(...stateless(ECHO, { ...dropped, ...rewritten, "content-length": undefined, "mcp-param-x": "y" }));

  const [{ headers, body, path }] = server.relayed;
  assert.deepEqual(new Set(Object.keys(dropped)).intersection(new Set(Object.keys(headers))), new Set());
  assert.deepEqual(
    [path, headers.host, headers["content-type"], headers["accept-encoding"], Number(headers["content-length"])],
    ["/mcp", `127.0.0.1:${server.port}`, "application/json", "identity", body.length],
  );
  assert.deepEqual([headers["mcp-method"], headers["mcp-name"], headers["mcp-param-x"]], ["tools/call", "echo", "y"]);
});

test("a listed Origin passes only by scheme, host and port together", async (t) => {
  const spec = { listener: { allowedOrigins: ["https://app.example"] } };
  const { server, client } = await guardedMock(t, { spec });
  const statusFrom = async (origin) => (await client.send(ECHO, { headers: { origin } })).status;
  for (const origin of ["http://app.example", "https://app.example:8443", "https://app.example.evil.example"]) {
    assert.equal(await statusFrom(origin), 403, origin);
  }
  assert.deepEqual(server.toolCalls, []);
  assert.equal(await statusFrom("https://app.example"), 200);
});

test("the sidecar answers to its own names, to localhost and to addresses", async (t) => {
  const { server, client } = await guardedMock(t, { hostNames: ["mcp-files.team-a.svc"] });
  const statusFor = async (host) => (await client.send(ECHO, { headers: { host } })).status;
  for (const host of ["mcp-files.team-a.svc.evil.example", "localhost.evil.example", "127.0.0.1.evil.example"]) {
    assert.equal(await statusFor(host), 403, host);
  }
  assert.deepEqual(server.toolCalls, []);
  for (const host of ["MCP-files.team-a.svc:80", "localhost:1", "10.0.0.7:8931", "[::1]:8931"]) {
    assert.equal(await statusFor(host), 200, host);
  }
});
