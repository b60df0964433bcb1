import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { peerTlsOptions } from "../../lib/auth/peer-identity.ts";
import { BROKER_NAME } from "../../lib/broker/protocol.ts";
import { UPSTREAM_HEALTH_PATH } from "../../lib/channel/sidecar-config.ts";
import { listenOnLoopback } from "../support/listen.ts";
import { identityOf } from "../support/peers.ts";
import { toolCall } from "../support/raw-client.ts";
import { eventually, freePort, until } from "../support/wait.ts";
import { Load, type Traffic } from "./load.ts";
import { countVerdicts } from "./log-check.ts";
import { mockCommand } from "./peers.ts";
import { extrasPlan, aggregatorPlans, fullPlan, local, pinnedPlan, signedInPlan } from "./plans.ts";
import { launch, scratch } from "./processes.ts";
import type { Subject } from "./rounds.ts";
import { answersOk, DIST, type Sidecar, startSidecar } from "./sidecar.ts";
import { toolName } from "./workload.ts";

const FORBIDDEN: object[] = [{ text: `AKIA${"A".repeat(16)}` }, { text: "x".repeat(70_000) }];

const hasListed = ({ adminPort }: Sidecar) => until(() => answersOk(adminPort, UPSTREAM_HEALTH_PATH));

/** Shows first that the policy is in force, and at the end that the chained log has one verdict for each call. */
async function guarded(name: string, sidecars: Sidecar[], traffic: Traffic = {}, forbidden = FORBIDDEN) {
  const judge = sidecars.at(-1)!;
  await hasListed(judge);
  const load = await Load.open(sidecars[0].port, traffic);
  for (const args of forbidden) {
    const { message, text } = await load.client.send(
      toolCall(toolName(0), { path: "/workspace/a", text: "a", ...args }),
    );
    assert.equal(message?.result?.isError, true, `${name} did not refuse a forbidden call: ${text.slice(0, 500)}`);
  }
  const check = async () => {
    // A verdict is in the pipe before its call is answered, but the pipe's reader may be behind.
    const wanted = { allow: load.calls, deny: forbidden.length };
    await eventually(async () => assert.deepEqual(await countVerdicts(judge.logFile), wanted), { timeoutMs: 5000 });
  };
  return { name, load, pids: sidecars.map(({ pid }) => pid), sidecars, check } satisfies Subject;
}

export async function full(mockPort: number, name = "full policy", variant: Traffic & { globs?: number } = {}) {
  return guarded(name, [await startSidecar(fullPlan(local(mockPort), variant.globs))], variant);
}

export async function withExtras(mockPort: number): Promise<Subject> {
  const { plan, headers } = await extrasPlan(local(mockPort));
  return guarded("with a JWT, pins and CEL", [await startSidecar(plan)], { headers }, [...FORBIDDEN, { path: "/etc" }]);
}

const UPSTREAM_TOKEN = "t".repeat(200);

/** Stands for the broker, which a warm call does not reach. Its one answer suits both queries. */
async function startBroker(): Promise<string> {
  const identity = await identityOf(BROKER_NAME);
  const answer = { state: "ready", id: "grant", token: UPSTREAM_TOKEN, expiresAt: Date.now() + 3_600_000, ended: [] };
  const server = createServer(
    peerTlsOptions(() => identity),
    (_request, response) => response.end(JSON.stringify(answer)),
  );
  const { port } = await listenOnLoopback(server.on("connection", (socket: any) => socket.unref()).unref());
  return `https://127.0.0.1:${port}`;
}

export async function signedIn(mockPort: number, hasOwnToken: boolean): Promise<Subject> {
  // Both send a token of one length, so that the difference is the cost of choosing it for each caller.
  const shared = hasOwnToken ? [] : [{ name: "Authorization", value: `Bearer ${UPSTREAM_TOKEN}` }];
  const upstream = { ...local(mockPort), headers: shared };
  const { plan, headers } = await signedInPlan(upstream, hasOwnToken ? await startBroker() : undefined);
  return guarded(hasOwnToken ? "with a per-user token" : "with a shared token", [await startSidecar(plan)], {
    headers,
  });
}

export async function pinned(mockPort: number): Promise<Subject> {
  return guarded("with pins", [await startSidecar(pinnedPlan(local(mockPort)))]);
}

export async function throughAggregator(mockPort: number): Promise<Subject> {
  const plans = aggregatorPlans(local(mockPort), await freePort());
  const member = await startSidecar(plans.member);
  await hasListed(member);
  return guarded("through an MCPGateway", [await startSidecar(plans.front), member], { headers: plans.headers });
}

/** As in a pod: the server is a child of the stdio host, whose CPU time counts too. */
export async function overStdio(): Promise<Subject> {
  const path = join(scratch("host"), "socket");
  const host = launch([process.execPath, join(DIST, "stdio-host.js"), "serve", path, ...mockCommand()]);
  await until(() => existsSync(path));
  const subject = await guarded("full policy, stdio", [await startSidecar(fullPlan({ type: "socket", path }))]);
  return { ...subject, pids: [...subject.pids, host.pid!] };
}
