import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { API_VERSION } from "../../crds/common.ts";
import { messageOf } from "../../lib/logger.ts";
import type { KubeObject } from "../../operator/kube/objects.ts";
import { CommandError } from "../command.ts";
import { FLEET_NAMESPACE } from "../manifests/manifest-set.ts";

export const CLUSTER_FLAGS = {
  namespace: { type: "string", short: "n", default: FLEET_NAMESPACE },
  context: { type: "string" },
} as const;

export const CLUSTER_USAGE = `  -n, --namespace NAME   the operator's (default: ${FLEET_NAMESPACE})
  --context NAME         of the kubeconfig (default: the current one)`;

export const WORKLOAD_TYPES = "mcpservers.mcp-hangar.io,mcpgateways.mcp-hangar.io";

/** So many objects of the largest size still fit in one string. */
export const PAGE_SIZE = 100;

export interface Manifest extends KubeObject {
  apiVersion: string;
  kind: string;
  data?: Record<string, string>;
  spec?: unknown;
}

/** Reaches the cluster with the person's own kubectl, and so with their rights and no more. */
export class Kubectl {
  readonly #flags: string[];

  constructor(context: string | undefined) {
    this.#flags = context ? [`--context=${context}`] : [];
  }

  async list<T = Manifest>(types: string, ...flags: string[]): Promise<T[]> {
    return (JSON.parse(await this.#run(["get", types, ...flags, "-o", "json"])) as { items: T[] }).items;
  }

  /** Our resources of one kind in all namespaces, read a page at a time. */
  async *each<T = Manifest>(plural: string, labelSelector = ""): AsyncGenerator<T> {
    let next = "";
    do {
      const query = new URLSearchParams({ labelSelector, limit: String(PAGE_SIZE), continue: next }).toString();
      const output = await this.#run(["get", "--raw", `/apis/${API_VERSION}/${plural}?${query}`]);
      const { items, metadata } = JSON.parse(output) as { items: T[]; metadata: { continue?: string } };
      yield* items;
      next = metadata.continue ?? "";
    } while (next);
  }

  /** The objects of these names that exist. */
  async find(objects: Manifest[]): Promise<Manifest[]> {
    const names = objects.map(({ apiVersion, kind, metadata: { namespace, name } }) => ({
      apiVersion,
      kind,
      metadata: { namespace, name },
    }));
    const output = await this.#send(["get", "--ignore-not-found", "-o", "json"], names);
    if (!output.trim()) return [];
    const found = JSON.parse(output) as Manifest & { items?: Manifest[] };
    return found.items ?? [found];
  }

  /** `replace` fails if an object has changed since it was read. */
  async write(verb: "create" | "replace", objects: Manifest[]): Promise<void> {
    await this.#send([verb, "--validate=false"], objects);
  }

  async user(): Promise<string> {
    return this.#run(["auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"]);
  }

  async #send(args: string[], items: object[]): Promise<string> {
    if (items.length === 0) return "";
    return this.#run([...args, "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  }

  async #run(args: string[], input = ""): Promise<string> {
    const { HANGAR_BACKUP_PASSPHRASE: _, ...env } = process.env;
    const child = spawn("kubectl", [...this.#flags, ...args], { env });
    child.stdin.on("error", () => {}).end(input);
    const [output, errors] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]).catch(
      (error: unknown) => {
        throw new CommandError(`kubectl could not be run (${messageOf(error)}); put it on PATH`);
      },
    );
    if (child.exitCode === 0) return output;
    throw new CommandError(`kubectl ${args[0]} failed: ${errors.trim().split("\n").slice(-3).join("; ")}`);
  }
}
