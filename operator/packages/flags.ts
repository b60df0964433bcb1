import { type Ecosystem, ECOSYSTEMS } from "../../crds/package-ref.ts";
import type { ResourceRequirements } from "../../crds/pod/sources.ts";
import type { PackageRegistry, RegistrySettings } from "../../lib/channel/package-installer.ts";
import { only, parseJsonFlag } from "../json-flag.ts";
import type { PackageInstallation } from "../manifests/installation.ts";

export const PACKAGE_FLAGS = { packages: { type: "string" } } as const;

/** What the operator needs for packages, beside what enters a server's pod. A change of it rolls none. */
export interface PackageSettings extends Omit<RegistrySettings, "egressProxy"> {
  lockPod: { resources?: ResourceRequirements; nodeSelector?: Record<string, string>; tolerations?: object[] };
}

type Written = Partial<Record<Ecosystem, { registry: string; downloadHosts?: string[]; baseImage: string }>> &
  Partial<Omit<PackageSettings, "registries">> & { runAsUser?: number };

const ecosystem = only(
  {
    registry: { type: "string", maxLength: 2048, format: "url-without-credentials" },
    downloadHosts: { type: "array", maxItems: 16, items: { type: "string", format: "host-or-host:port" } },
    baseImage: { type: "string", maxLength: 512, pattern: "^\\S+$" },
  },
  ["registry", "baseImage"],
);
const SCHEMA = only({
  ...Object.fromEntries(ECOSYSTEMS.map((name) => [name, ecosystem])),
  ca: { type: "string", maxLength: 65536, pattern: "-----BEGIN CERTIFICATE-----" },
  allowScripts: { type: "boolean" },
  runAsUser: { type: "integer", minimum: 1 },
  lockPod: only({ resources: { type: "object" }, nodeSelector: { type: "object" }, tolerations: { type: "array" } }),
});
const FORMATS = {
  "url-without-credentials": (text: string): boolean => /^https?:\/\/[^\s@?#$]+$/.test(text) && URL.canParse(text),
  "host-or-host:port": (text: string): boolean => /^[\w.-]+(:\d+)?$/.test(text) && URL.canParse(`https://${text}`),
};
const WRONG = "--packages takes JSON like the chart's value `packages`";

/** Throws on a wrong call. Without the flag, no package may run. */
export function packagesOf(json: string | undefined): { settings: PackageSettings; inPods?: PackageInstallation } {
  const written = parseJsonFlag<Written>(json ?? "{}", SCHEMA, { wrong: WRONG, dataVar: "packages", formats: FORMATS });
  const { ca, allowScripts = true, runAsUser, lockPod = {} } = written;
  const registries: Partial<Record<Ecosystem, PackageRegistry>> = {};
  const baseImages: PackageInstallation["baseImages"] = {};
  for (const name of ECOSYSTEMS) {
    const given = written[name];
    if (!given) continue;
    registries[name] = { url: given.registry, downloadHosts: given.downloadHosts ?? [] };
    baseImages[name] = given.baseImage;
  }
  const settings = { registries, ca, allowScripts, lockPod };
  return json === undefined ? { settings } : { settings, inPods: { baseImages, runAsUser } };
}
