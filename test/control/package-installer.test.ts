import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { get } from "node:http";
import { createServer } from "node:https";
import { test } from "node:test";
import { promisify } from "node:util";
import { registryEnvironment } from "../../control/package-installer/environment.ts";
import { certificateFor } from "../support/certificate.ts";
import { entryOf } from "../support/entries.ts";
import { listenOnLoopback } from "../support/listen.ts";
import { startPackageRegistry } from "../support/package-registry.ts";
import { npmSample } from "../support/sample-packages.ts";
import { scratchDirectory } from "../support/scratch.ts";

test("a registry under a private CA is trusted only with that CA", async (t) => {
  const registry = await startPackageRegistry();
  t.after(registry.close);
  npmSample.helper(registry, "1.0.0");
  const { cert, key } = certificateFor(t, "IP:127.0.0.1");
  const front = createServer({ cert, key }, ({ url }, response) => {
    get(new URL(url!, registry.npm), (answer) => answer.pipe(response));
  });
  const { port, close } = await listenOnLoopback(front);
  t.after(close);
  const lock = (ca?: string) => {
    const settings = { registries: { npm: { url: `https://127.0.0.1:${port}/npm/`, downloadHosts: [] } }, ca };
    const program = entryOf("package-installer", "control/package-installer/main.ts");
    const args = [program, "lock", '{"npm":"helper@1.0.0"}', JSON.stringify(settings)];
    return promisify(execFile)(process.execPath, args, { env: { PATH: registry.env().PATH } });
  };
  await assert.rejects(lock(), { stderr: /^npm says: .*self.signed/i });
  assert.deepEqual(registry.requests, []);
  assert.match((await lock(cert)).stdout, /^lock: \S+\n$/);
});

test("a company's proxy gets an escaped credential and no private host, and the egress proxy gets every host", async (t) => {
  Object.assign(process.env, {
    HTTPS_PROXY: "http://proxy.example:3128",
    NO_PROXY: ".corp.example",
    HANGAR_PROXY_USERNAME: "corp\\ann\n",
    HANGAR_PROXY_PASSWORD: "a@b%41\n",
  });
  // Addresses, so that nothing is looked up. Nothing is dialled.
  const registry = { url: "https://10.1.2.3/simple/", downloadHosts: ["93.184.216.34:8443"] };
  const routeWith = async (egressProxy?: string) => {
    const env = await registryEnvironment(registry, { registries: {}, egressProxy }, scratchDirectory(t));
    assert.deepEqual([env.https_proxy, env.HTTP_PROXY, env.no_proxy], [env.HTTPS_PROXY, env.HTTPS_PROXY, env.NO_PROXY]);
    return [env.HTTPS_PROXY, env.NO_PROXY];
  };
  assert.deepEqual(await routeWith(), ["http://corp%5Cann:a%40b%2541@proxy.example:3128/", ".corp.example,10.1.2.3"]);
  assert.deepEqual(await routeWith("http://a:b@egress:3128"), ["http://a:b@egress:3128", ""]);
});
