import { Ajv } from "ajv";
import { type Ecosystem, ECOSYSTEMS } from "../../crds/package-ref.ts";
import type { ResourceRequirements } from "../../crds/pod/sources.ts";
import type { PackageRegistry, RegistrySettings } from "../../lib/channel/package-installer.ts";
import type { PackageInstallation } from "../manifests/installation.ts";

export const PACKAGE_FLAGS = { packages: { type: "string" } } as const;

/** What the operator needs for packages, beside what enters a server's pod. A change of it rolls none. */
export interface PackageSettings extends Omit<RegistrySettings, "egressProxy"> {
  allowScripts: boolean;
  lockPod: { resources?: ResourceRequirements; nodeSelector?: Record<string, string>; tolerations?: object[] };
}

type Written = Partial<Record<Ecosystem, { registry: string; downloadHosts?: string[]; baseImage: string }>> &
  Partial<Omit<PackageSettings, "registries">> & { runAsUser?: number };

const only = (properties: object, required: string[] = []): object => ({
  type: "object",
  additionalProperties: false,
  properties,
  required,
});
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

function parsed(json: string): Written {
  const ajv = new Ajv({ formats: FORMATS });
  const wrong = "--packages takes JSON like the chart's value `packages`";
  let written: unknown;
  try {
    written = JSON.parse(json);
  } catch {
    throw new Error(wrong);
  }
  if (!ajv.validate(SCHEMA, written))
    throw new Error(`${wrong}: ${ajv.errorsText(ajv.errors, { dataVar: "packages" })}`);
  return written as Written;
}

/** Throws on a wrong call. Without the flag, no package may run. */
export function packagesOf(json: string | undefined): { settings: PackageSettings; inPods?: PackageInstallation } {
  const written = json === undefined ? {} : parsed(json);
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
