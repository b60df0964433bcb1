import { execFileSync } from "node:child_process";
import { join } from "node:path";
import type { Cluster } from "./cluster.ts";

/** The variables with which a shell's own `kubectl` reaches this cluster, as its admin. */
export async function shellVariables(cluster: Cluster) {
  const PATH = execFileSync("bash", ["-c", `${await cluster.command("env")}printf %s "$PATH"`], { encoding: "utf8" });
  return { KUBECONFIG: join(cluster.directory, "run/admin.kubeconfig"), PATH };
}
