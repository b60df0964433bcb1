import assert from "node:assert/strict";
import { callOf } from "../../lib/mcp/call.ts";
import { FramingError, parseClientMessage } from "../../lib/mcp/client-message.ts";
import { itemsOf, keepItems, keepMembers, setAt, valueAt } from "../../lib/mcp/json-edit.ts";
import { positionsIn, stringsOf } from "../../policy/match/json-strings.ts";
import { isObject, UnreadableJson } from "../../lib/mcp/json.ts";
import { exactBody, parseServerMessage } from "../../lib/mcp/message.ts";
import { payloadOf } from "../../lib/mcp/payload.ts";
import { redactedCopy } from "../../lib/record/redact.ts";
import { INITIALIZE, rpc, stateless, toolCall } from "../support/raw-client.ts";
import { pick, type Random, type Target, unless } from "./mutate.ts";

const AWS_KEY = `AKIA${"Q7".repeat(8)}`;
const ARGUMENTS = { path: "/data/é.txt", edits: [{ old: 'a "b"\n', at: -1.5 }, [], null], note: `use ${AWS_KEY} 🚀` };
const WORDS = [
  ...String.raw`{ } [ ] , : " \" \\ \u0041 \ud800 \u0000 {}, [], null -0 1e400 1e-400 1.0 9007199254740993`.split(" "),
  ...["id", "ID", "name", "Name", "__proto__", "toJSON", "params", "_meta", "result", "token"].flatMap((key) => [
    `"${key}":1,`,
    `,"${key}":{}`,
  ]),
];
const spellings = (value: unknown) => [JSON.stringify(value), JSON.stringify(value, null, 1)];
/** JSON writes -0 as 0. */
const plain = (value: unknown) => JSON.parse(JSON.stringify(value));

function* walk(value: any, path: (string | number)[] = []): Generator<[(string | number)[], any]> {
  yield [path, value];
  if (typeof value !== "object" || value === null) return;
  for (const [key, inner] of Array.isArray(value) ? value.entries() : Object.entries(value))
    yield* walk(inner, [...path, key]);
}

function checkStrings(text: string): void {
  const expected = [...walk(JSON.parse(text))].flatMap(([path, value]) => [
    ...(typeof path.at(-1) === "string" ? [JSON.stringify([path, true, path.at(-1)])] : []),
    ...(typeof value === "string" ? [JSON.stringify([path, false, value])] : []),
  ]);
  const found = stringsOf(text).map((string) => {
    const end = positionsIn(text, string)(string.value.length);
    assert.equal(JSON.parse(text.slice(string.start - 1, end + 1)), string.value);
    return JSON.stringify([string.path, string.isKey, string.value]);
  });
  assert.deepEqual([...found].sort(), expected.sort());
}

function checkEdits(text: string, random: Random): void {
  const whole = JSON.parse(text);
  const places = [...walk(whole)].filter(([path]) => path.length > 0 && path.every((key) => typeof key === "string"));
  const [path, value] = pick(places, random) as [string[], any];
  const written = valueAt(text, path)!;
  assert.deepEqual(JSON.parse(written), value);
  if (Array.isArray(value)) {
    assert.deepEqual(
      itemsOf(written).map((item) => JSON.parse(item)),
      value,
    );
    assert.deepEqual(JSON.parse(keepItems(written, (index) => index > 0)), value.slice(1));
  } else if (isObject(value)) assert.deepEqual(JSON.parse(keepMembers(written, () => true)), value);
  path.slice(0, -1).reduce((holder, key) => holder[key], whole)[path.at(-1)!] = "$&";
  assert.deepEqual(JSON.parse(setAt(text, path, "$&")), whole);
}

const clientMessages: Target = {
  name: "client messages are refused, or judged as JSON.parse reads them",
  samples: [
    INITIALIZE,
    toolCall("edit_file", ARGUMENTS),
    stateless(toolCall("echo", ARGUMENTS, "a"))[0],
    rpc("resources/read", { uri: "file:///data/a%20b.txt", _meta: { progressToken: 7 } }),
    rpc("completion/complete", { ref: { type: "ref/prompt", name: "greet" }, argument: { name: "who", value: "" } }),
    rpc("subscriptions/listen", { notifications: { resourceSubscriptions: ["file:///a"] } }),
    { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } },
    { jsonrpc: "2.0", id: 2, result: { action: "accept", content: ARGUMENTS } },
  ].flatMap(spellings),
  words: WORDS,
  check(input) {
    const body = unless(FramingError, () => parseClientMessage(input));
    if (!body) return false;
    assert.deepEqual(Buffer.from(body.message.text), input);
    const { method, params = {}, result, error } = JSON.parse(input.toString());
    const call = callOf(body, new Map(), undefined);
    const judged = /^(tools\/call|prompts\/get)$/.test(method) ? (params.arguments ?? {}) : (result ?? error ?? params);
    assert.deepEqual(plain(JSON.parse(call.payload!.text)), plain(judged));
    assert.equal(call.tool, method === "tools/call" ? params.name : undefined);
    return true;
  },
};

const serverMessages: Target = {
  name: "server messages are refused, or edited as their parsed form would be",
  samples: [
    { jsonrpc: "2.0", id: 1, result: { content: [{ type: "text", text: "a\\b" }], structuredContent: ARGUMENTS } },
    { jsonrpc: "2.0", id: "a", result: { tools: [{ name: "echo", inputSchema: {} }, { name: "]" }], nextCursor: "2" } },
    { jsonrpc: "2.0", id: null, error: { code: -32700, message: "Parse error", data: [1e21, true] } },
    { jsonrpc: "2.0", method: "notifications/progress", params: { progressToken: 1, progress: 0.25 } },
  ].flatMap(spellings),
  words: WORDS,
  check(input, random) {
    const text = input.toString();
    const message = unless(UnreadableJson, () => parseServerMessage(text));
    if (!message) return false;
    if (message.kind === "response") {
      const { result, error } = JSON.parse(text);
      assert.deepEqual(plain(plain(exactBody(message))), plain({ result, error }));
    }
    checkStrings(text);
    checkEdits(text, random);
    return true;
  },
};

const redactedArguments: Target = {
  name: "arguments give a redacted copy that fits, holds no key, and admits what it hides",
  samples: [
    ARGUMENTS,
    { [AWS_KEY]: [`https://me:hunter2@example.com/?token=${AWS_KEY}`], dbPassword: 1 },
    { a: [1, "b"] },
  ].flatMap(spellings),
  words: [...WORDS, AWS_KEY, "Bearer ", "-----BEGIN PRIVATE KEY-----", "password=", "xxxxxxxx"],
  check(input, random) {
    const text = payloadOf(input.toString())?.text;
    if (text === undefined) return false;
    const maxLength = pick([64, 300, 8192], random);
    const { copy, concealed } = redactedCopy(text, maxLength);
    assert.ok(copy.length <= maxLength && copy.isWellFormed());
    assert.ok(!JSON.stringify([JSON.parse(copy), concealed]).includes(AWS_KEY));
    if (concealed.length === 0) assert.equal(payloadOf(copy)?.text, text);
    return true;
  },
};

export const MESSAGE_TARGETS = [clientMessages, serverMessages, redactedArguments];
