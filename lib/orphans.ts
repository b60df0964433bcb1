import { type ChildProcess, spawn } from "node:child_process";
import type { Writable } from "node:stream";

/** Each line lists the process groups that run. The input ends when this process does, however it is killed. */
const WATCHDOG = `while read -r line; do groups=$line; done
[ "$groups" ] || exit 0
kill -s TERM -- $groups
sleep 2
kill -s KILL -- $groups`;

const groups = new Set<number>();
let watchdog: Writable | undefined;

function startWatchdog(): Writable | undefined {
  const shell = spawn("/bin/sh", ["-c", WATCHDOG], { detached: true, stdio: ["pipe", "ignore", "ignore"] });
  const forget = (): void => (watchdog = undefined);
  shell.on("error", forget).on("exit", forget).unref();
  // There is no pipe if file descriptors have run out.
  return shell.stdin?.on("error", () => {});
}

function tellWatchdog(): void {
  watchdog ??= startWatchdog();
  watchdog?.write(`${[...groups].map((group) => -group).join(" ")}\n`);
}

/** Has the process group of a detached child ended if this process dies first. */
export function endWithThisProcess(child: ChildProcess): void {
  const { pid } = child;
  if (pid === undefined || process.platform === "win32") return;
  groups.add(pid);
  tellWatchdog();
  child.once("exit", () => {
    groups.delete(pid);
    tellWatchdog();
  });
}
