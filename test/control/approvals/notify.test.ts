import assert from "node:assert/strict";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { listenOnLoopback } from "../../support/listen.ts";
import { guardrail, policy, server } from "../../support/manifests.ts";
import { until } from "../../support/wait.ts";
import { startApprovalService, heldCall } from "../../support/approval-service.ts";

const termsOf = (name, format = "JSON") => ({ notify: [{ webhook: { secretRef: { name }, format } }] });

/** A service whose policy `money` names a webhook that gives these statuses in turn, then 200. 0 is no answer. */
async function hooked(t, { format = "JSON", statuses = [], ...options }: any = {}) {
  const posts: { path?: string; body: any }[] = [];
  const hook = await listenOnLoopback(
    createServer((request, response) => {
      void json(request).then((body) => {
        posts.push({ path: request.url, body });
        const status = statuses.shift() ?? 200;
        if (status) response.writeHead(status, { location: "/elsewhere" }).end("ok");
      });
    }),
  );
  t.after(() => hook.close());
  const it = await startApprovalService(t, {
    resources: { policies: [policy("money", { approvals: termsOf("chat", format) })] },
    trustedNetworks: ["127.0.0.1/32"],
    consoleUrl: "https://hangar.example/",
    retryDelaysMs: [1, 1],
    ...options,
  });
  const origin = `http://127.0.0.1:${hook.port}`;
  it.webhookUrls.set("team-a/chat", `${origin}/hidden-path\r\n`);
  const ended = (outcome, wanted = 1) => until(async () => (await it.count("deliveries", { outcome })) === wanted);
  return { ...it, posts, origin, ended };
}

test("a new approval is announced once, with its link and without its arguments", async (t) => {
  const { open, posts, ended } = await hooked(t);
  const [{ approvalId }] = await Promise.all([open(), open()]);
  await ended("sent");
  assert.equal(posts.length, 1);
  assert.partialDeepStrictEqual(posts[0], {
    path: "/hidden-path",
    body: { approval_id: approvalId, tool_name: "refund", url: `https://hangar.example/#/inbox/${approvalId}` },
  });
  assert.doesNotMatch(JSON.stringify(posts), /amount/);
});

test("in Slack's form, a caller's text is plain, escaped and within Slack's limits", async (t) => {
  const { open, posts, ended } = await hooked(t, { format: "Slack" });
  const caller = { id: "\u202e".repeat(2000), issuer: "i" };
  const { approvalId } = await open(heldCall("one", { tool: "<!channel> &\nCaller: root", caller }));
  await ended("sent");
  const [facts, action] = posts[0].body.blocks;
  assert.equal(facts.fields[0].text, "Tool: '&lt;!channel&gt; &amp;\\nCaller: root'");
  assert.match(facts.fields[1].text, /^Caller: '(\\u202e)+' \(cut\)$/);
  assert.ok(facts.fields.every(({ type, text }) => type === "plain_text" && text.length <= 2000));
  assert.ok(action.text.text.startsWith(`<https://hangar.example/#/inbox/${approvalId}|`));
});

test("each holding rule's webhook is told, from the Secret of the rule's own namespace", async (t) => {
  const resources = {
    servers: [server("files", { toolAccess: { requireApproval: ["refund"], approvals: termsOf("own") } })],
    policies: ["money", "twin"].map((name) => policy(name, { approvals: termsOf("chat") })),
    clusterPolicies: [guardrail("fleet", { approvals: termsOf("chat") })],
  };
  const { open, webhookUrls, origin, posts, ended } = await hooked(t, { resources });
  webhookUrls.set("team-a/own", `${origin}/own`).set("hangar-system/chat", `${origin}/fleet`);
  const policies = ["MCPEgressPolicy/team-a/money", "MCPEgressPolicy/team-a/twin", "MCPClusterEgressPolicy/fleet"];
  await open(heldCall("one", { sources: ["MCPServer/team-a/files", ...policies] }));
  await ended("sent", 3);
  assert.deepEqual(new Set(posts.map(({ path }) => path)), new Set(["/fleet", "/hidden-path", "/own"]));
  await open(heldCall("two", { sources: ["MCPEgressPolicy/team-b/other"] }));
  await ended("not_notified");
  assert.equal(posts.length, 3);
});

for (const [statuses, outcome, attempts] of [
  [[503, 429], "sent", 3],
  [[500, 500, 500, 500], "failed", 3],
  [[404], "failed", 1],
  [[307], "failed", 1],
] as const) {
  test(`after ${statuses.join(", ")} a message counts as ${outcome}, with ${attempts} posted`, async (t) => {
    const { open, posts, ended, lines } = await hooked(t, { statuses: [...statuses] });
    await open();
    await ended(outcome);
    assert.equal(posts.length, attempts);
    assert.doesNotMatch(lines.join(), /hidden-path/);
  });
}

test("a webhook that never answers holds up neither the call nor a stop", async (t) => {
  const { open, decide, claim, posts, service, count } = await hooked(t, { statuses: [0] });
  const { approvalId } = await open();
  await until(() => posts.length === 1);
  await decide(approvalId, "approve");
  assert.equal((await claim(approvalId)).state, "claimed");
  await service.stop();
  assert.deepEqual([posts.length, await count("deliveries", { outcome: "failed" })], [1, 1]);
});

test("a private address, a bad URL or a missing Secret is reported, and nothing is dialled", async (t) => {
  let dials = 0;
  const { open, webhookUrls, ended, lines } = await hooked(t, {
    trustedNetworks: [],
    resolve: async () => ["10.0.0.8"],
    dial: (_target, done) => done(new Error(`dial ${++dials}`), null),
  });
  const cases = [
    ["https://chat.example/hidden-path", /not a public address/],
    ["hidden-path", /must hold an http or https URL/],
    [undefined, /no such Secret/],
  ] as const;
  for (const [index, [url, error]] of cases.entries()) {
    if (url) webhookUrls.set("team-a/chat", url);
    else webhookUrls.clear();
    assert.equal((await open(heldCall(`${index}`))).state, "pending");
    await ended("failed", index + 1);
    assert.match(lines.at(-1)!, error);
  }
  assert.equal(dials, 0);
  assert.doesNotMatch(lines.join(), /hidden-path/);
});
