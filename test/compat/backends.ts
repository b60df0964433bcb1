import { createServer } from "node:http";
import type { TestContext } from "node:test";
import { listenOnLoopback } from "../support/listen.ts";

/** A site on loopback that remembers the paths that it was asked for. */
export async function startSite(t: TestContext, type: string, bodyOf: (path: string) => string) {
  const paths: string[] = [];
  const server = createServer((request, response) => {
    paths.push(request.url!);
    response.writeHead(200, { "content-type": type }).end(bodyOf(request.url!));
  });
  const { port, close } = await listenOnLoopback(server);
  t.after(close);
  return {
    origin: `http://127.0.0.1:${port}`,
    paths,
    saw: (word: string) => paths.some((path) => path.includes(word)),
  };
}
