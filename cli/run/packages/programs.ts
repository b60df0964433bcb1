import { originRefusal } from "../../../policy/gates/l7-requirements.ts";
import { serverId } from "../../../policy/names.ts";
import { compileAll } from "../../manifests/compile-all.ts";
import type { ManifestFinding } from "../../manifests/finding.ts";
import type { ManifestSet } from "../../manifests/manifest-set.ts";
import type { LocalPackages } from "./local-packages.ts";

/** By uid, the program of each package server that can start. A finding says why another cannot. */
export async function packagePrograms(
  set: ManifestSet,
  packages: LocalPackages,
): Promise<{ programs: Map<string, string>; findings: ManifestFinding[] }> {
  const [programs, findings] = [new Map<string, string>(), [] as ManifestFinding[]];
  const servers = set.all("MCPServer").filter(({ resource: { spec } }) => spec.package && spec.replicas > 0);
  const compiled = servers.length > 0 ? compileAll(set.resources()).snapshots : undefined;
  const installs = servers.map(async ({ resource, locate }) => {
    const { spec, metadata } = resource;
    const notServed = (why: string, severity: ManifestFinding["severity"]): void =>
      void findings.push(
        locate({ path: ["spec", "package"], message: `${serverId(resource)} is not served: ${why}` }, severity),
      );
    const snapshot = compiled?.get(metadata.uid)?.snapshot;
    const refusal = snapshot && originRefusal(snapshot);
    if (refusal) return notServed(refusal, "warning");
    const install = spec.package && (await packages.installOf(spec.package, serverId(resource)));
    if (!install || "isPending" in install) notServed("its package is being installed", "notice");
    // Once it serves, an error would keep the other edits from being applied.
    else if ("problem" in install) notServed(install.problem, packages.waits ? "error" : "warning");
    else programs.set(metadata.uid, install.program);
  });
  await Promise.all(installs);
  return { programs, findings };
}
