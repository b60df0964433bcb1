import assert from "node:assert/strict";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import { heldCall, startApprovalService } from "../../support/approval-service.ts";
import { listenOnLoopback } from "../../support/listen.ts";
import { policy } from "../../support/manifests.ts";
import { timerOf } from "../../support/timer.ts";
import { until } from "../../support/wait.ts";

/** Gives the `Retry-After` of a 429, or nothing to take the post. */
type Limit = (path: string) => string | undefined;

/** The Secrets of the policies `one` and `twin` hold the same URL, and that of `other` another. */
async function limited(t: TestContext, format: string, limit: Limit, options = {}) {
  const posts: { path: string; body: string; at: number; isTaken: boolean }[] = [];
  const hook = await listenOnLoopback(
    createServer((request, response) => {
      void text(request).then((body) => {
        const wait = limit(request.url!);
        posts.push({ path: request.url!, body, at: performance.now(), isTaken: wait === undefined });
        response.writeHead(wait === undefined ? 200 : 429, wait ? { "retry-after": wait } : {}).end();
      });
    }),
  );
  t.after(() => hook.close());
  const paths = { one: "/chat", twin: "/chat", other: "/other" };
  const policies = Object.keys(paths).map((name) =>
    policy(name, { approvals: { notify: [{ webhook: { secretRef: { name }, format } }] } }),
  );
  const it = await startApprovalService(t, {
    resources: { policies },
    trustedNetworks: ["127.0.0.1/32"],
    retryDelaysMs: [1, 1],
    ...options,
  });
  for (const [name, path] of Object.entries(paths))
    it.webhookUrls.set(`team-a/${name}`, `http://127.0.0.1:${hook.port}${path}`);
  let callers = 0;
  const ask = async (name = "one"): Promise<string> => {
    const id = `agent-${callers++}`;
    const call = heldCall(id, { caller: { id, issuer: "i" }, sources: [`MCPEgressPolicy/team-a/${name}`] });
    return (await it.open(call)).approvalId;
  };
  const ended = (wanted: number) => until(async () => (await it.count("deliveries")) === wanted);
  return { ...it, posts, ask, ended };
}

for (const format of ["Slack", "JSON"]) {
  test(`64 approvals at once all reach a ${format} webhook that limits its rate`, async (t) => {
    let freeAt = 0;
    const limit: Limit = () => {
      if (performance.now() < freeAt) return "";
      freeAt = performance.now() + 25;
      return undefined;
    };
    const { ask, ended, posts, count } = await limited(t, format, limit, { postIntervalMs: 30 });
    const ids = await Promise.all(Array.from({ length: 64 }, () => ask()));
    await ended(64);
    assert.equal(await count("deliveries", { outcome: "sent" }), 64);
    for (const id of ids) assert.equal(posts.filter(({ isTaken, body }) => isTaken && body.includes(id)).length, 1);
  });
}

test("Slack gets one post a second, though two Secrets hold its URL", async (t) => {
  const { ask, ended, posts } = await limited(t, "Slack", () => undefined);
  const start = performance.now();
  await Promise.all([ask("one"), ask("twin"), ask("one")]);
  await ended(3);
  assert.ok(posts[2]!.at - start >= 2000);
});

test("a 429 uses up none of a message's tries", async (t) => {
  let refusals = 10;
  const limit: Limit = () => (refusals-- > 0 ? "0" : undefined);
  const { ask, ended, posts, count } = await limited(t, "Slack", limit, { postIntervalMs: 1 });
  await ask();
  await ended(1);
  assert.deepEqual([posts.length, await count("deliveries", { outcome: "sent" })], [11, 1]);
});

test("Retry-After holds every message for that webhook and no other, and a stop does not wait for it", async (t) => {
  const limit: Limit = (path) => (path === "/chat" ? "120" : undefined);
  const { ask, ended, posts, service, count } = await limited(t, "JSON", limit);
  await ask("one");
  await until(() => posts.length === 1);
  // The 429 has been read by the time that a later post has been answered.
  await ask("other");
  await ended(1);
  await Promise.all([ask("one"), ask("twin"), ask("other")]);
  await ended(2);
  await service.stop();
  assert.deepEqual(
    posts.map(({ path }) => path),
    ["/chat", "/other", "/other"],
  );
  assert.equal(await count("deliveries", { outcome: "failed" }), 3);
});

test("a message that a webhook keeps putting off fails after 15 minutes", async (t) => {
  const { ask, ended, posts, lines, count } = await limited(t, "Slack", () => "120");
  const timeOut = timerOf(t, 15 * 60_000);
  await ask();
  await until(() => posts.length === 1);
  timeOut();
  await ended(1);
  assert.equal(await count("deliveries", { outcome: "failed" }), 1);
  assert.match(lines.at(-1)!, /an approval was not announced/);
});
