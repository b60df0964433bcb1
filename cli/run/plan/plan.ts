import { existsSync } from "node:fs";
import { stat } from "node:fs/promises";
import { createServer } from "node:net";
import { delimiter, resolve } from "node:path";
import { refusedAddress } from "../../../control/addresses.ts";
import { publicHostNames } from "../../../crds/listener.ts";
import { isStdio } from "../../../crds/transport.ts";
import type { UpstreamConfig } from "../../../lib/channel/sidecar-config.ts";
import { userSecretsOf } from "../../../lib/channel/stdio-host.ts";
import { serverId } from "../../../policy/names.ts";
import type { ManifestFinding } from "../../manifests/finding.ts";
import type { ManifestEntry, ManifestSet } from "../../manifests/manifest-set.ts";
import type { Address } from "../addresses.ts";
import { LocalPackages } from "../packages/local-packages.ts";
import { packagePrograms } from "../packages/programs.ts";
import { type Launch, launchOf } from "./environment.ts";
import { httpExtrasOf } from "./http-extras.ts";
import { LOOPBACK, tryListen } from "../listen.ts";
import { IMAGE_ONLY_ANNOTATION, podOnlyFields, podOnlyMessage } from "./pod-only.ts";
import { userCredentialOf } from "../../../policy/compile/broker.ts";
import type { UserCredential } from "../../../policy/snapshot.ts";
import { CANNOT_DECRYPT } from "../../manifests/sops.ts";

/** What is fixed for the life of one server's sidecar, or of an MCPGateway. Rules are never here: a rule change restarts nothing. */
export interface Plan extends Address {
  uid: string;
  namespace: string;
  upstream: UpstreamConfig;
  userCredential?: UserCredential;
  hostNames: string[];
  /** A server that listens on a port of its own, and is kept running beside its sidecar. */
  listener?: { port: number; launch: Launch };
}

export interface ServerPlan extends Plan {
  upstream: Exclude<UpstreamConfig, { type: "aggregate" }>;
}

async function isFree(port: number): Promise<boolean> {
  const probe = createServer((socket) => socket.destroy());
  const error = await tryListen(probe, port);
  await new Promise((resolve) => probe.close(resolve));
  return error?.code !== "EADDRINUSE";
}

function perlPath(): string {
  const paths = (process.env.PATH ?? "").split(delimiter).map((folder) => resolve(folder, "perl"));
  return paths.find(existsSync) ?? paths[0] ?? "perl";
}

/** Decides how each server is run here. `running` are the plans in force, whose ports are ours to use again. */
export async function planServers(
  set: ManifestSet,
  trustedNetworks: string[],
  running: readonly Plan[],
  stateFolder?: string,
  packages: LocalPackages = new LocalPackages(),
): Promise<{ plans: ServerPlan[]; findings: ManifestFinding[] }> {
  const { programs, findings } = await packagePrograms(set, packages);
  // Webhooks and the broker read their Secrets later, and would only say that a key is missing.
  for (const { encryptedKeys = [], locate } of set.all("Secret"))
    if (encryptedKeys.length > 0)
      findings.push(locate({ path: [], message: `this Secret ${CANNOT_DECRYPT}` }, "warning"));
  const owners = new Map<number, string>();

  const plan = async ({ resource, locate }: ManifestEntry<"MCPServer">): Promise<ServerPlan[]> => {
    const { spec, metadata } = resource;
    const base = {
      section: "servers" as const,
      id: serverId(resource),
      uid: metadata.uid,
      namespace: metadata.namespace,
      hostNames: publicHostNames(spec.listener?.publicURL),
      userCredential: userCredentialOf(resource),
    };
    const report = (severity: ManifestFinding["severity"], field: string, message: string): void =>
      void findings.push(locate({ path: ["spec", ...field.split(".")], message }, severity));

    if (spec.replicas === 0) return [];
    const unused = podOnlyFields(spec);
    if (unused.length > 0) findings.push(locate({ path: ["spec"], message: podOnlyMessage(unused) }, "warning"));
    const { extras, problems: unresolved } = httpExtrasOf(resource, set, trustedNetworks);
    const program = programs.get(metadata.uid);
    if (spec.package && program === undefined) return [];
    // `$` is special in a spec's command.
    const command = program === undefined ? spec.command : [program.split("$").join("$$")];
    if (spec.endpoint ?? command) findings.push(...unresolved.map((problem) => locate(problem)));
    // Only a warning: names resolve differently over time, and each connection is checked again.
    const refusal = await refusedAddress(spec, trustedNetworks);
    if (refusal) findings.push(locate({ path: ["spec"], message: `calls will fail: ${refusal}` }, "warning"));
    if (spec.endpoint !== undefined) {
      if (!URL.canParse(spec.endpoint)) {
        report("error", "endpoint", "is not a valid URL");
        return [];
      }
      return [{ ...base, upstream: { type: "remote", url: spec.endpoint, trustedNetworks, ...extras } }];
    }
    if (!command) {
      report(
        "warning",
        "command",
        `${base.id} is not served: hangar run starts a server's package or command, not its image`,
      );
      return [];
    }

    if (spec.image !== undefined && metadata.annotations?.[IMAGE_ONLY_ANNOTATION] !== undefined) {
      const why = `its command belongs inside its image, as ${IMAGE_ONLY_ANNOTATION} says`;
      report(
        "warning",
        "command",
        `${base.id} is not served: ${why}; to have docker start it, import it with --docker command`,
      );
      return [];
    }

    const { launch, problems } = launchOf({ ...resource, spec: { ...spec, command } }, set);
    findings.push(...problems.map((problem) => locate(problem)));
    if (launch.cwd && !(await stat(launch.cwd).catch(() => undefined))?.isDirectory()) {
      report("error", "workingDir", "is not a folder on this machine");
    }
    const { isolation, port, path } = spec.transport;
    if (isStdio(spec)) {
      const declared = userSecretsOf(spec);
      // The state folder holds the broker's key and database.
      const secrets = declared && { userSecrets: { ...declared, perl: perlPath(), hidden: stateFolder } };
      return [{ ...base, upstream: { type: "process", ...launch, ...(isolation && { isolation }), ...secrets } }];
    }

    // Whatever else answered on the port would get this server's calls, under this server's policy.
    const owner = owners.get(port);
    owners.set(port, base.id);
    if (owner) report("error", "transport.port", `${owner} also uses port ${port}; here each server needs its own`);
    else if (!running.some(({ listener }) => listener?.port === port) && !(await isFree(port))) {
      report(
        "error",
        "transport.port",
        `port ${port} is in use on this machine; stop what holds it, or choose another`,
      );
    }
    const upstream = { type: "local", url: `http://${LOOPBACK}:${port}${path}`, ...extras } as const;
    return [{ ...base, upstream, listener: { port, launch } }];
  };

  return { plans: (await Promise.all(set.all("MCPServer").map(plan))).flat(), findings };
}
