import assert from "node:assert/strict";
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { SIDECAR_CONFIG_VARIABLE, SNAPSHOT_FILE, TRUST_FILE } from "../../lib/channel/sidecar-config.ts";
import { exportPublicKey, sign } from "../../lib/channel/signed.ts";
import { CHANNEL_PROTOCOL } from "../../lib/channel/wire.ts";
import { issueServerCertificate, rotated } from "../../operator/identity/authority.ts";
import { entryOf } from "../support/entries.ts";
import { versionedSnapshotOf, SERVER } from "../support/gateway.ts";
import { listenOnLoopback } from "../support/listen.ts";
import { RawClient } from "../support/raw-client.ts";
import { startRecordingServer } from "../support/recording-server.ts";
import { scratchDirectory } from "../support/scratch.ts";
import { freePort, until } from "../support/wait.ts";
import { Supervised } from "./supervised.ts";

const NEXT = versionedSnapshotOf({}, 2);

test("a pushed snapshot is saved before it is taken", async (t) => {
  const [authority] = await rotated([], Date.now());
  const operator = createServer(await issueServerCertificate(authority, "127.0.0.1"));
  const [channel, mock] = [await listenOnLoopback(operator), await startRecordingServer()];
  let gateway: Supervised | undefined;
  t.after(() => gateway?.kill().then(() => Promise.all([channel.close(), mock.close()])));

  const directory = scratchDirectory(t);
  const key = generateKeyPairSync("ed25519").privateKey;
  const tokenFile = join(directory, "token");
  writeFileSync(tokenFile, "token");
  writeFileSync(join(directory, TRUST_FILE), await sign("trust", { authorities: [authority.cert] }, key));
  writeFileSync(join(directory, SNAPSHOT_FILE), await sign("snapshot", versionedSnapshotOf({ policies: [] }, 1), key));
  const keyFile = join(directory, "key");
  writeFileSync(keyFile, randomBytes(32));
  const config = {
    server: SERVER,
    upstream: { type: "local", url: mock.url },
    hostNames: [],
    listen: { host: "127.0.0.1", mcpPort: await freePort(), adminPort: await freePort() },
    operator: { url: `https://127.0.0.1:${channel.port}`, publicKey: exportPublicKey(key), tokenFile },
    peers: { keyFile, port: await freePort() },
    graceSeconds: 30,
    mountDirectory: directory,
    stateDirectory: directory,
  };
  const running = (gateway = new Supervised({
    path: join(directory, "gateway"),
    preload: join(import.meta.dirname, "preload.ts"),
    args: [entryOf("gateway", "gateway/sidecar/main.ts")],
    env: { [SIDECAR_CONFIG_VARIABLE]: JSON.stringify(config) },
  }));
  /** Gives what answers the dial with the next snapshot, and gives the reports sent until the connection ends. */
  const nextDial = async () => {
    const [, socket] = await once(operator, "upgrade");
    return async () => {
      const reports: any[] = [];
      socket.write(`HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: ${CHANNEL_PROTOCOL}\r\n\r\n`);
      socket.write(`${JSON.stringify({ type: "snapshot", ...NEXT })}\n`);
      const lines = createInterface(socket).on("line", (line) => line && reports.push(JSON.parse(line)));
      await once(lines, "close").catch(() => {});
      socket.destroy();
      return reports.filter(({ type }) => type === "report");
    };
  };
  const health = async () => (await fetch(`http://127.0.0.1:${config.listen.adminPort}/health/ready`)).text();

  // With a log that cannot be written there is nothing to wait for, so the acknowledgement goes out at once.
  await t.test("a gateway that dies as it saves has not acknowledged it", async () => {
    running.order({ diesAtPush: true });
    const push = await nextDial();
    await until(health);
    running.fillLog();
    await new RawClient(`http://127.0.0.1:${config.listen.mcpPort}/mcp`).send("not JSON");
    await until(async () => (await health()).includes("log cannot be written"));
    const [died, reports] = await Promise.all([once(running.child!, "close"), push()]);
    assert.deepEqual(died, [null, "SIGKILL"]);
    assert.deepEqual(new Set(reports.map(({ applied }) => applied.revision)), new Set([1]));
  });

  await t.test("one that cannot be saved is put in force all the same", async () => {
    running.order({ diesAtPush: false });
    const push = await nextDial();
    mkdirSync(join(directory, "last-push.json"));
    await push();
    await until(() => {
      running.output?.read();
      return running.records.some(({ event_type: type, revision }) => type === "SnapshotApplied" && revision === 2);
    });
  });
});
