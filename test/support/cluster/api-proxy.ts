import { readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer, request } from "node:https";
import { join } from "node:path";
import { listenOnLoopback } from "../listen.ts";
import type { Cluster } from "./cluster.ts";

/** Stands before the test cluster's API server, to count writes and to make the faults that it will not. */
export async function startApiProxy(cluster: Cluster) {
  const pki = (name: string) => readFileSync(join(cluster.directory, "run/pki", name));
  const ca = pki("ca.crt");
  const watches = new Set<{ path: string; upstream: IncomingMessage; response: ServerResponse }>();
  const held = new Set<string>();
  const watchesOf = (plural: string) => [...watches].filter(({ path }) => path.endsWith(`/${plural}`));

  const server = createServer({ cert: pki("apiserver.crt"), key: pki("apiserver.key") }, (incoming, response) => {
    const url = new URL(incoming.url ?? "", cluster.config.getCurrentCluster()?.server);
    const { method, headers } = incoming;
    if (proxy.intercept?.(url, response)) return;
    if (method !== "GET" && !/leases|reviews/.test(url.pathname)) proxy.writes.push(`${method} ${url.pathname}`);
    const forwarded = request(url, { method, headers, ca }, (upstream) => {
      response.writeHead(upstream.statusCode ?? 502, upstream.headers).flushHeaders();
      upstream.on("error", () => response.destroy());
      if (url.searchParams.has("watch")) {
        const watch = { path: url.pathname, upstream, response };
        watches.add(watch);
        response.on("close", () => watches.delete(watch) && upstream.destroy());
        if (held.has(url.pathname.split("/").at(-1) ?? "")) return;
      }
      upstream.pipe(response);
    });
    incoming.pipe(forwarded.on("error", () => response.destroy()));
  });
  const { port, close } = await listenOnLoopback(server);

  const proxy = {
    url: `https://127.0.0.1:${port}`,
    close,
    /** Every write but those of Leases and reviews. */
    writes: [] as string[],
    /** Gives true if it has answered the request itself. */
    intercept: undefined as ((url: URL, response: ServerResponse) => boolean) | undefined,
    watchesOf,
    /** Keeps back the events of one type until the function that it gives is called. */
    hold(plural: string) {
      held.add(plural);
      for (const { upstream } of watchesOf(plural)) upstream.unpipe();
      return () => {
        held.delete(plural);
        for (const { upstream, response } of watchesOf(plural)) upstream.pipe(response);
      };
    },
  };
  return proxy;
}
