import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { after, before, describe, type TestContext, test } from "node:test";
import { SYSTEM_PROGRAMS } from "../../../gateway/stdio-host/libraries.ts";
import { connectToHost } from "../../../gateway/upstream/socket.ts";
import { stdioHostCommand } from "../../../lib/channel/stdio-host.ts";
import { bundle } from "../../../scripts/bundle.ts";
import { clientAs, KEYED_AUTH } from "../../support/callers.ts";
import { assertKeptApart, connectToDatabase, DATABASE_SERVER } from "../../support/database.ts";
import { startGateway } from "../../support/gateway.ts";
import { scratchDirectory } from "../../support/scratch.ts";
import { eventually, until } from "../../support/wait.ts";

const canRun = process.platform === "linux" && existsSync(SYSTEM_PROGRAMS.shell);

describe("the stdio host", { skip: !canRun && "it needs Linux and dash" }, () => {
  const root = mkdtempSync(join(tmpdir(), "hangar host "));
  const hostDirectory = join(root, "host");
  before(async () => {
    await bundle("stdio-host", root);
    execFileSync(process.execPath, [join(root, "stdio-host.js"), "install", hostDirectory]);
  });
  after(() => rmSync(root, { recursive: true, force: true }));

  async function startHost(t: TestContext, command: string[], env: object = { PATH: process.env.PATH }) {
    const path = join(scratchDirectory(t), "socket");
    writeFileSync(path, "left by an earlier run");
    const [program, ...args] = stdioHostCommand(hostDirectory, path, command);
    const child = spawn(program!, args, { env: { ...env }, stdio: ["ignore", "ignore", "pipe"] });
    const closed = once(child, "close");
    const stop = async () => child.kill() && (await closed)[0];
    t.after(stop);
    let log = "";
    child.stderr.on("data", (chunk) => (log += chunk));
    const logs = (pattern: RegExp) => eventually(() => assert.match(log, pattern));
    await logs(/listening/);
    return { path, stop, logs };
  }

  const isRunning = (pid: number) =>
    existsSync(`/proc/${pid}`) && !readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ");

  async function stubbornChild(t: TestContext) {
    const host = await startHost(t, ["sh", "-c", "trap '' TERM; sleep 600 & echo $$ $!; wait"]);
    const socket = connect(host.path);
    const pids = String((await once(socket, "data"))[0])
      .split(" ")
      .map(Number);
    assert.deepEqual(pids.map(isRunning), [true, true]);
    return { ...host, socket, gone: () => until(() => !pids.some(isRunning)) };
  }

  test("bytes pass unchanged, each connection to its own child, on a socket that any user may open", async (t) => {
    const size = 3_000_000;
    const { path } = await startHost(t, ["head", "-c", String(size)]);
    assert.equal(statSync(path).mode & 0o666, 0o666);
    const roundTrip = async (fill: string) => {
      const sent = Buffer.alloc(size, fill, "hex");
      const socket = connect(path);
      socket.write(sent);
      assert.ok(sent.equals(await buffer(socket)));
    };
    await Promise.all(["00ff0a", "c3280d"].map(roundTrip));
  });

  test("two callers with no session each get a process of their own", async (t) => {
    const { path } = await startHost(t, [process.execPath, DATABASE_SERVER, "stateless"]);
    const { url } = await startGateway(t, {
      upstream: { type: "socket", path },
      policies: [],
      spec: { auth: KEYED_AUTH },
    });
    const connectAs = (name) => connectToDatabase(clientAs(url, name), "stateless");
    await assertKeptApart(await connectAs("ci"), await connectAs("dba"));
  });

  test("the child gets the container's environment exactly, and none of it upsets the host", async (t) => {
    const broken = join(scratchDirectory(t), "libc.so.6");
    writeFileSync(broken, "neither a library nor a configuration [");
    const env = {
      NODE_OPTIONS: "--require=/no/such/module.js",
      NODE_ICU_DATA: "/no/such/directory",
      NODE_CHANNEL_FD: "99",
      OPENSSL_CONF: broken,
      LD_LIBRARY_PATH: join(broken, ".."),
      "dotted.name": "a=b\n  $HOME 'é'",
      here: "a variable of the start script",
      EMPTY: "",
    };
    const loader = ["loader", "lib", "env"].map((file) => join(hostDirectory, file));
    const { path } = await startHost(t, [loader[0]!, "--library-path", loader[1]!, loader[2]!, "-0"], env);
    const printed = (await text(connect(path))).split("\0").slice(0, -1);
    assert.deepEqual(
      printed.sort(),
      Object.entries(env)
        .map((entry) => entry.join("="))
        .sort(),
    );
  });

  test("a crash closes the connection and is logged with the child's stderr, and the next one works", async (t) => {
    const { path, logs } = await startHost(t, ["sh", "-c", "echo hello; echo out of luck >&2; exit 7"]);
    assert.equal(await text(connect(path)), "hello\n");
    await logs(/out of luck.*exited with code 7/s);
    assert.equal(await text(connect(path)), "hello\n");
  });

  test("a command that cannot start is named in the log", async (t) => {
    const { path, logs } = await startHost(t, ["no-such-server"]);
    assert.equal(await text(connect(path)), "");
    await logs(/no-such-server\\" could not start .*ENOENT/);
  });

  test("hanging up ends a child and its own, though they read nothing and ignore SIGTERM", async (t) => {
    const { socket, gone } = await stubbornChild(t);
    socket.write(Buffer.alloc(2_000_000), () => socket.destroy());
    await gone();
  });

  test("the sidecar sees a child end only once it has gone", async (t) => {
    const { path } = await startHost(t, ["sh", "-c", "trap '' TERM; echo $$; sleep 600"]);
    const pipe = connectToHost(path);
    const pid = Number(String((await once(pipe.output, "data"))[0]));
    pipe.close();
    await pipe.ended;
    assert.ok(!isRunning(pid));
  });

  test("input that piles up unread ends the connection", async (t) => {
    const { socket, logs, gone } = await stubbornChild(t);
    socket.on("error", () => {}).write(Buffer.alloc(70 * 1024 * 1024));
    await logs(/does not read its input/);
    await gone();
  });

  test("SIGTERM ends the children, then the host", async (t) => {
    const { stop, gone } = await stubbornChild(t);
    assert.equal(await stop(), 0);
    await gone();
  });
});
