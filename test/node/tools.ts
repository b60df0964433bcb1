import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { waiting } from "../support/wait.ts";

export const TESTCLUSTER = join(import.meta.dirname, "../support/cluster/testcluster");

export async function testcluster(args: string[], input = ""): Promise<string> {
  const running = promisify(execFile)(TESTCLUSTER, args, { maxBuffer: 64 * 1024 * 1024 });
  running.child.stdin?.on("error", () => {}).end(input);
  return (await running).stdout;
}

export const kubectlIn =
  (namespace: string) =>
  (...args: string[]) =>
    testcluster(["kubectl", "-n", namespace, ...args]);

export const apply = (...items: object[]) =>
  testcluster(["kubectl", "apply", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));

export const restrictedNamespace = (name: string) => ({
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name, labels: { "pod-security.kubernetes.io/enforce": "restricted" } },
});

/** Polls gently, since the node needs the processor. */
export const { eventually, until } = waiting({ intervalMs: 1500, timeoutMs: 600_000 });
