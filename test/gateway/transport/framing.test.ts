import assert from "node:assert/strict";
import { test } from "node:test";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { guardedMock } from "../../support/gateway.ts";
import { rpc, type SendOptions, stateless, toolCall } from "../../support/raw-client.ts";

const PARSE = -32700;
const INVALID = -32600;
const PARAMS = -32602;
const MISMATCH = -32020;

const ECHO = JSON.stringify(toolCall("echo"));
const withParams = (params: string) => `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${params}}`;
const withArguments = (args: string) => withParams(`{"name":"echo","arguments":${args}}`);
const withMember = (member: string) => `${ECHO.slice(0, -1)},${member}}`;
const withHeaders = (headers: SendOptions["headers"]): [string, SendOptions] => [ECHO, { headers }];
const mirrored = (headers: SendOptions["headers"]) => stateless(toolCall("echo"), headers);

/** Each would be an allowed call, but for one fault. */
const REFUSED: [what: string, status: number, code: number | undefined, body: unknown, options?: SendOptions][] = [
  ["a batch", 400, INVALID, `[${ECHO}]`],
  ["a batch after whitespace", 400, INVALID, ` \n[${ECHO}]`],
  ["a repeated method", 400, INVALID, `{"method":"ping",${ECHO.slice(1)}`],
  ["a repeated name", 400, INVALID, withParams('{"name":"delete_file","name":"echo"}')],
  ["a key repeated behind an escape, deep down", 400, INVALID, withArguments('{"a":[{"p":1,"\\u0070":1}]}')],
  ["an envelope key in another case", 400, INVALID, withMember('"Params":{"name":"delete_file"}')],
  ["an unknown envelope key", 400, INVALID, withMember('"extra":1')],
  ["Name beside name", 400, INVALID, withParams('{"name":"echo","Name":"delete_file"}')],
  ["arguments spelt with a long s", 400, PARAMS, withParams('{"name":"echo","argumentſ":{"a":1}}')],
  ["two arguments that fold to one", 400, INVALID, withArguments('{"key":1,"\u212aey":2}')],
  ["a call with no id", 400, INVALID, { ...toolCall("echo"), id: undefined }],
  ["a call with a null id", 400, INVALID, toolCall("echo", {}, null)],
  ["an id that no double holds", 400, INVALID, ECHO.replace('"id":1', '"id":9007199254740993')],
  ["a fractional id", 400, INVALID, toolCall("echo", {}, 1.5)],
  ["a method beside a result", 400, INVALID, withMember('"result":{}')],
  ["a method beside an error", 400, INVALID, withMember('"error":{"code":1,"message":""}')],
  ["another JSON-RPC version", 400, INVALID, { ...toolCall("echo"), jsonrpc: "1.0" }],
  ["a BOM", 400, PARSE, `\ufeff${ECHO}`],
  ["invalid UTF-8", 400, PARSE, Buffer.from(withArguments('{"a":"\xff"}'), "latin1")],
  ["a lone surrogate", 400, INVALID, withArguments('{"a":"\\ud800"}')],
  ["a comment", 400, PARSE, `/**/${ECHO}`],
  ["NaN", 400, PARSE, withArguments('{"a":NaN}')],
  ["a second document", 400, PARSE, `${ECHO}\n${JSON.stringify(toolCall("delete_file"))}`],
  ["an empty body", 400, PARSE, ""],
  ["a number that overflows", 400, INVALID, withArguments('{"a":1e999}')],
  ["a name that is an array", 400, PARAMS, toolCall(["echo"])],
  ["a name that is too long", 400, PARAMS, toolCall(`read_${"x".repeat(512)}`)],
  ["arguments in a string", 400, PARAMS, toolCall("echo", "{}")],
  ["params in an array", 400, INVALID, rpc("tools/call", ["echo"])],
  ["a __proto__ key", 400, INVALID, withArguments('{"__proto__":{"a":1}}')],
  ["a key with a backslash", 400, INVALID, withArguments('{"w":1,"p\\\\u0":2}')],
  ["a method in another case", 200, -32601, rpc("Tools/Call", { name: "echo" })],
  ["a method with a trailing NUL", 200, -32601, rpc("tools/call\0", { name: "echo" })],
  ["an unknown method in 2026", 404, -32601, ...stateless(rpc("tools/run", { name: "echo" }))],
  ["a method that 2026 has dropped", 404, -32601, ...stateless(rpc("resources/subscribe"))],
  ["a harmless Mcp-Method", 400, MISMATCH, ...mirrored({ "mcp-method": "ping" })],
  ["a harmless Mcp-Name", 400, MISMATCH, ...mirrored({ "mcp-name": "read_file" })],
  ["a missing Mcp-Name", 400, MISMATCH, ...mirrored({ "mcp-name": undefined })],
  ["an Mcp-Name in sloppy Base64", 400, MISMATCH, ...mirrored({ "mcp-name": "=?base64?ZWNobw?=" })],
  ["an old version header on a 2026 body", 400, MISMATCH, ...mirrored({ "mcp-protocol-version": "2025-11-25" })],
  ["a false Mcp-Name in a session", 400, MISMATCH, ...withHeaders({ "mcp-name": "read_file" })],
  ["a repeated Mcp-Name", 400, undefined, ...withHeaders({ "mcp-name": ["echo", "echo"] })],
  ["a repeated Mcp-Param header", 400, undefined, ...withHeaders({ "mcp-param-region": ["eu", "us"] })],
  ["a repeated Authorization", 400, undefined, ...withHeaders({ authorization: ["Basic a", "Basic b"] })],
  ["a repeated Content-Type", 400, undefined, ...withHeaders({ "content-type": ["application/json", "text/plain"] })],
  ["gzip", 415, undefined, gzipSync(ECHO), { headers: { "content-encoding": "gzip" } }],
  ["brotli", 415, undefined, brotliCompressSync(ECHO), { headers: { "content-encoding": "br" } }],
  ["UTF-7", 415, undefined, ...withHeaders({ "content-type": "application/json; charset=utf-7" })],
  ["UTF-16", 415, undefined, ...withHeaders({ "content-type": "application/json; a=b; charset=UTF-16" })],
  ["another media type", 415, undefined, ...withHeaders({ "content-type": "text/plain" })],
  ["no media type", 415, undefined, ...withHeaders({ "content-type": undefined })],
  ["a foreign Origin", 403, undefined, ...withHeaders({ origin: "https://evil.example" })],
  ["the Origin null", 403, undefined, ...withHeaders({ origin: "null" })],
  ["a foreign Host", 403, undefined, ...withHeaders({ host: "evil.example" })],
];

for (const [what, status, code, body, options] of REFUSED) {
  test(`${what} is refused with ${status}, recorded once, and not forwarded`, async (t) => {
    const { sidecar, server, client } = await guardedMock(t);
    const reply = await client.send(body, options);
    assert.equal(reply.status, status, reply.text);
    if (code) assert.equal(reply.message.error.code, code, reply.text);
    assert.deepEqual(server.relayed, []);
    assert.deepEqual(
      sidecar.verdicts().map(({ event_type, outcome, gate }) => [event_type, outcome, gate]),
      [["ToolCallRefused", "deny", "framing"]],
    );
  });
}

test("the same call without a fault passes, in each spelling that is allowed", async (t) => {
  const { server, client } = await guardedMock(t);
  const accepted: [unknown, SendOptions?][] = [
    [ECHO],
    [toolCall("echo", {}, 0)],
    [toolCall("echo", {}, "")],
    [rpc("tools/call", { name: "echo" })],
    mirrored({}),
    mirrored({ "mcp-name": "=?base64?ZWNobw==?=" }),
    withHeaders({ "content-type": 'Application/JSON; charset="UTF-8"' }),
    withHeaders({ "content-encoding": "identity" }),
    withHeaders({ "content-length": undefined, "transfer-encoding": "chunked" }),
  ];
  for (const [body, options] of accepted) {
    const reply = await client.send(body, options);
    assert.equal(reply.message.result?.content[0].text, "{}", reply.text);
  }
  assert.equal(server.toolCalls.length, accepted.length);
});
