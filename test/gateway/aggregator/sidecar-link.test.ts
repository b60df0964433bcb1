import assert from "node:assert/strict";
import { test } from "node:test";
import { clientAs, KEYED_AUTH } from "../../support/callers.ts";
import { startAggregator } from "../../support/aggregator.ts";
import { rpc, stateless, toolCall } from "../../support/raw-client.ts";
import { sseEvent, startSse } from "../../support/recording-server.ts";
import { eventually, until } from "../../support/wait.ts";

const frontDoor = (toolAccess = {}) => ({
  auth: KEYED_AUTH,
  toolAccess: { mode: "front_door", ...toolAccess },
  toolProjection: { flat: ["*"] },
});

test("an MCPGateway with no auth brings no anonymous call to a server that demands a caller", async (t) => {
  const { client, members } = await startAggregator(t, {
    members: { files: { spec: { auth: { apiKeys: KEYED_AUTH.apiKeys } } } },
  });
  const { message } = await client.send(
    toolCall("hangar_call", { calls: [{ mcp_server: "files", tool: "echo", arguments: {} }] }),
  );
  assert.equal(message.result.structuredContent.results[0].error_type, "ToolAccessDeniedError");
  assert.deepEqual(members.files.server.toolCalls, []);
  assert.equal(members.files.verdicts()[0].rule.field, "auth.allowAnonymous");
});

test("arguments cross the link to a server's sidecar byte for byte, and long numbers in a result keep their digits", async (t) => {
  const script = ({ message }, response) =>
    message?.method === "tools/call" &&
    !!response
      .setHeader("content-type", "application/json")
      .end(
        `{"jsonrpc":"2.0","id":${JSON.stringify(message.id)},"result":{"content":[],"structuredContent":{"n":9007199254740993}}}`,
      );
  const { url, members } = await startAggregator(t, { spec: frontDoor(), members: { files: { mock: { script } } } });
  const args = '{ "n": 9007199254740993, "s": "\\u0041", "f": 1.0 }';
  const reply = await clientAs(url, "ci").send(
    `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":${args}}}`,
  );
  assert.ok(String(members.files.server.relayed.at(-1).body).includes(args));
  assert.ok(reply.text.includes('"n":9007199254740993'));
});

test("a caller with no grant on a server gets none of its resources or prompts", async (t) => {
  const grants = [{ subjects: ["user:ci"], allow: ["files/read_*"] }];
  const { url, members } = await startAggregator(t, { spec: frontDoor({ grants }), members: { files: {} } });
  const read = rpc("resources/read", { uri: "hangar://files.team-a/test://a" });
  for (const request of [read, rpc("prompts/get", { name: "files.team-a/p" })]) {
    assert.equal((await clientAs(url, "dba").send(request)).message.error.code, -32601);
  }
  assert.deepEqual(members.files.server.relayed, []);
  assert.equal((await clientAs(url, "ci").send(read)).message.result.contents[0].uri, "hangar://files.team-a/test://a");
});

test("only the caller who was asked can answer a parked call, which is not dispatched again", async (t) => {
  let finish;
  const script = ({ message }, response) => {
    if (message?.result) finish(message.result);
    if (message?.method !== "tools/call") return false;
    startSse(response).write(
      sseEvent({ jsonrpc: "2.0", id: "q", method: "elicitation/create", params: { message: "Sure?" } }),
    );
    finish = (answer) =>
      response.end(sseEvent({ jsonrpc: "2.0", id: message.id, result: { content: [], structuredContent: answer } }));
    return true;
  };
  const { url, members } = await startAggregator(t, {
    spec: frontDoor(),
    members: { files: { mock: { protocol: "session", sessions: true, script } } },
  });
  const callAs = async (who, params = {}) => {
    const [message, options]: any = stateless(rpc("tools/call", { name: "echo", ...params }));
    message.params._meta["io.modelcontextprotocol/clientCapabilities"] = { elicitation: {} };
    return (await clientAs(url, who).send(message, options)).message;
  };
  const { requestState, inputRequests } = (await callAs("ci")).result;
  const answered = { requestState, inputResponses: { [Object.keys(inputRequests)[0]]: { action: "accept" } } };
  assert.equal((await callAs("dba", answered)).error.code, -32602);
  assert.deepEqual((await callAs("ci", answered)).result.structuredContent, { action: "accept" });
  assert.equal((await callAs("ci", answered)).error.code, -32602);
  assert.equal(members.files.server.toolCalls.length, 1);
});

test("a server that has lost its session is initialized again, and ending the client's session ends it", async (t) => {
  const { url, members } = await startAggregator(t, {
    spec: frontDoor(),
    members: { files: { mock: { protocol: "session", sessions: true } } },
  });
  const { server } = members.files;
  const session = await clientAs(url, "ci").session();
  await session.send(toolCall("echo"));
  server.sessions.clear();
  await until(async () => (await session.send(toolCall("echo"))).message.result);
  // The sidecar's own listing has a session for a moment.
  await eventually(() => assert.equal(server.sessions.size, 1));
  await session.send("", { verb: "DELETE" });
  await until(() => server.sessions.size === 0);
});
