import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { promisify } from "node:util";
import { condaPackage } from "./conda.ts";
import { freePort, until } from "./wait.ts";

export const POSTGRES_VERSION = "18.6";

const NOBODY = 65_534;
const postgresql = condaPackage("postgresql", POSTGRES_VERSION);
export const withoutPostgres = postgresql.skip;

/** A real PostgreSQL on loopback that logs every statement. */
export async function startPostgres(t: TestContext) {
  const programs = await postgresql.install();
  const [initdb, postgres] = [join(programs, "initdb"), join(programs, "postgres")];
  const folder = mkdtempSync(join(tmpdir(), "hangar-postgres-"));
  // PostgreSQL refuses to run as root.
  const user = process.getuid!() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder, env: {} };
  await promisify(execFile)(initdb, ["-D", "data", "-U", "test", "-A", "trust", "--no-sync"], options);

  const port = await freePort();
  const log = join(folder, "log");
  const flags = ["-D", "data", "-h", "127.0.0.1", "-p", String(port), "-k", "", "-c", "log_statement=all"];
  const child = spawn(postgres, flags, { ...options, stdio: ["ignore", "ignore", openSync(log, "a")] });
  const closed = once(child, "close");
  t.after(async () => {
    child.kill("SIGINT");
    await closed;
    rmSync(folder, { recursive: true });
  });
  const saw = (word: string) => readFileSync(log, "utf8").includes(word);
  await until(() => saw("ready to accept connections"));
  return { url: `postgresql://test@127.0.0.1:${port}/postgres`, saw };
}
