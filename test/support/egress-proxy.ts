import { execFile } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { openSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { pino } from "pino";
import { controlPlaneOver } from "./control-plane.ts";
import { Proxies } from "../../control/egress/proxies.ts";
import { CheckpointSigner } from "../../control/checkpoint-signer.ts";
import { runChannel } from "../../gateway/egress-proxy/link.ts";
import { systemDial } from "../../gateway/egress-proxy/network.ts";
import type { Limits } from "../../gateway/egress-proxy/options.ts";
import { EgressProxy } from "../../gateway/egress-proxy/proxy.ts";
import { dialOperator } from "../../lib/channel/dial.ts";
import { ChainKeeper } from "../../lib/record/chain-keeper.ts";
import { VerdictLog } from "../../lib/record/verdict-log.ts";
import { recordControlEvents } from "../../operator/events.ts";
import { issueServerCertificate, rotated } from "../../operator/identity/authority.ts";
import { ChannelServer } from "../../operator/channel/channel-server.ts";
import { serviceOf } from "../../operator/channel/service-identity.ts";
import { sha256 } from "../../policy/hash.ts";
import { listenOnLoopback } from "./listen.ts";
import { policy, server } from "./manifests.ts";
import { checkOutput } from "./record-check.ts";
import { scratchDirectory } from "./scratch.ts";
import { freePort, until } from "./wait.ts";

export const POD = "hangar-gate-proxy-1";
export const logger = pino({ level: "silent" });
const [authority] = await rotated([], Date.now());
const [channelPair, hostPair] = await Promise.all(
  ["127.0.0.1", "api.example.com"].map((host) => issueServerCertificate(authority, host)),
);

export const passwordOf = (name: string) => sha256(server(name).metadata.uid);
export const credential = (name = "files", password = passwordOf(name)) =>
  `Proxy-Authorization: Basic ${btoa(`${name}.team-a:${password}`)}`;
export const userOf = (account: string, pod: string) => ({
  username: `system:serviceaccount:${account}`,
  extra: { "authentication.kubernetes.io/pod-name": [pod], "authentication.kubernetes.io/pod-uid": ["uid"] },
});

export function hosts(name: string, matches: (string | object)[], mode = "Enforce") {
  const upstreams = matches.map((host, index) => ({
    name: `to-${index}`,
    match: typeof host === "string" ? { host } : host,
  }));
  return policy(`${name}-${mode.toLowerCase()}`, { mode, upstreams, targetRef: { kind: "MCPServer", name } });
}

/** The real control plane and channel, over a store in memory. */
export async function startOperator(
  t: TestContext,
  policies: any[],
  servers = [server(), server("other")],
  registries = [],
) {
  const directory = scratchDirectory(t);
  const state = { policies, servers, isWritable: true, passwordOf: sha256 };
  const control = controlPlaneOver(
    {
      namespaces: () => ["team-a"],
      resources: () => ({ ...state, groups: [], namespaces: [] }),
      isCurrent: async () => true,
      published: async () => undefined,
      publish: async () => (state.isWritable ? undefined : Promise.reject(new Error("the store is down"))),
    },
    logger,
  );
  const log = new VerdictLog({ fd: openSync(join(directory, "operator.log"), "a"), producer: "operator", logger });
  const signer = new CheckpointSigner(generateKeyPairSync("ed25519").privateKey, log);
  const proxies = new Proxies(control.compiler, signer, (uid) => [state.passwordOf(uid)], registries);
  const events: any[] = [];
  recordControlEvents({ ...control, proxies }, {
    record: (regarding: any, event: any) => events.push({ ...event, on: regarding.kind }),
  } as any);
  await control.compiler.refresh();
  const identify = async () =>
    serviceOf(userOf("gate:hangar-gate-proxy", POD), "gate", new Map([["hangar-gate-proxy", proxies]]))!;
  const channel = new ChannelServer(channelPair, control.sidecars, identify, logger);
  const port = await freePort();
  await channel.listen(port, "127.0.0.1");
  t.after(() => channel.close());
  t.after(() => control.stop());
  const [tokenFile, caFile] = [join(directory, "token"), join(directory, "ca.crt")];
  writeFileSync(tokenFile, "a.b.c");
  writeFileSync(caFile, authority.cert);
  const change = (next: Partial<typeof state>) => Object.assign(state, next) && control.compiler.refresh();
  return { url: `https://127.0.0.1:${port}`, tokenFile, caFile, directory, signer, proxies, events, change };
}

const ADDRESSES: Record<string, string[]> = {
  "inside.example.com": ["10.1.2.3"],
  "mixed.example.com": ["93.184.216.34", "192.168.0.9"],
  "gone.example.com": [],
  "link-local.example.com": ["169.254.0.9"],
};

/** A proxy whose every dial, whatever the address, ends at one of two hosts on loopback. */
export async function scene(t: TestContext, policies: any[], given: any = {}) {
  const operator = await startOperator(t, policies, given.servers, given.registries);
  const seen: any[] = [];
  const serve: RequestListener = (request, response) => void answer(request, response).catch(() => {});
  const answer = async (request: IncomingMessage, response: ServerResponse) => {
    seen.push({ url: request.url, headers: request.headers, body: (await request.toArray()).join("") });
    if (request.url === "/echo") return void response.end(seen.at(-1).body);
    if (request.url !== "/endless") return void response.end("hello");
    const timer = setInterval(() => response.write("x".repeat(8192)), 20);
    response.on("close", () => clearInterval(timer));
  };
  const plain = await listenOnLoopback(createServer(serve));
  const secure = await listenOnLoopback(createTlsServer(hostPair, serve));
  const logFile = join(operator.directory, "proxy.log");
  const records = (type?: string): any[] =>
    (readFileSync(logFile, "utf8").match(/.+\n/g) ?? [])
      .map((line) => JSON.parse(line))
      .filter((record) => !type || record.event_type === type);
  const verdicts = () => records().filter(({ outcome }) => outcome);
  const resolved: string[] = [];
  const dialled: { address: string; allowedSoFar: number }[] = [];
  const hostPortOf = (port: number): number => given.hostPort ?? (port === 443 ? secure.port : plain.port);
  const network = {
    trustedNetworks: given.trustedNetworks ?? [],
    proxyFor: () => given.outboundProxy,
    resolve: async (host: string) => {
      resolved.push(host);
      return ADDRESSES[host] ?? ["93.184.216.34"];
    },
    dial: (address: string, port: number) => {
      dialled.push({ address, allowedSoFar: records("EgressConnectionAllowed").length });
      return systemDial("127.0.0.1", hostPortOf(port));
    },
  };
  const limits: Limits = {
    total: 99,
    perServer: 20,
    perSecond: 999,
    connectMs: 30_000,
    idleMs: 60_000,
    ...given.limits,
  };
  const log = new VerdictLog({ fd: openSync(logFile, "a"), producer: POD, logger });
  const chain = new ChainKeeper(log);
  const proxy = new EgressProxy(log, network, limits, logger);
  const { port } = await listenOnLoopback(proxy.server);
  t.after(() => proxy.close());
  t.after(() => Promise.all([plain.close(), secure.close()]));

  const link = async () => {
    const socket = await dialOperator(operator, [authority.cert]);
    const ended = runChannel(socket, proxy, chain);
    await until(() => !proxy.accounts.isStale);
    return () => socket.destroy() && ended;
  };
  const unlink = given.isUnlinked ? undefined : await link();

  /** Runs a real client with the variables that a server gets, and no others. */
  const run = (program: string, args: string[], name = "files") => {
    const url = `http://${name}.team-a:${passwordOf(name)}@127.0.0.1:${port}`;
    const trust = {
      CURL_CA_BUNDLE: operator.caFile,
      SSL_CERT_FILE: operator.caFile,
      NODE_EXTRA_CA_CERTS: operator.caFile,
    };
    const env = { PATH: process.env.PATH, http_proxy: url, https_proxy: url, NODE_USE_ENV_PROXY: "1", ...trust };
    return new Promise<{ failed: boolean; out: string; err: string }>((resolve) => {
      execFile(program, args, { env, maxBuffer: 2 ** 28 }, (error, out, err) => resolve({ failed: !!error, out, err }));
    });
  };
  const curl = (...args: string[]) => run("curl", ["-qsS", ...args]);
  const open = () => {
    const socket = connect(port, "127.0.0.1").on("error", () => {});
    t.after(() => socket.destroy());
    return socket;
  };
  const ask = (head: string, headers = [credential()], body = "") => {
    const socket = open();
    socket.write([`${head} HTTP/1.1`, ...headers, "", body].join("\r\n"));
    return socket;
  };
  const tunnel = async (target: string, headers?: string[]) => {
    const socket = ask(`CONNECT ${target}`, headers);
    return { socket, status: Number(String((await once(socket, "data"))[0]).split(" ")[1]) };
  };
  log.tap(checkOutput);
  return {
    ...operator,
    hostPortOf,
    proxy,
    log,
    seen,
    resolved,
    dialled,
    records,
    verdicts,
    link,
    unlink,
    run,
    curl,
    ask,
    tunnel,
  };
}

/** All that a socket gets until it closes. */
export function rest(socket: Socket): Promise<string> {
  let text = "";
  socket.on("data", (chunk) => (text += String(chunk)));
  return new Promise((resolve) => (socket.closed ? resolve(text) : socket.on("close", () => resolve(text))));
}
