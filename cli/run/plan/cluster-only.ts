import { compileNetwork } from "../../../policy/compile/network.ts";
import type { ManifestFinding } from "../../manifests/finding.ts";
import type { ManifestSet } from "../../manifests/manifest-set.ts";

const NO_TOKENS = "ServiceAccount tokens cannot be verified without a cluster, so hangar run accepts none";
const NO_CONTAINMENT = "hangar run does not contain a server's own traffic, so host rules have no effect here";

export function clusterOnlyWarnings(set: ManifestSet): ManifestFinding[] {
  return [
    ...[...set.all("MCPServer"), ...set.all("MCPGateway")]
      .filter(({ resource }) => resource.spec.auth?.serviceAccounts)
      .map(({ locate }) => locate({ path: ["spec", "auth", "serviceAccounts"], message: NO_TOKENS }, "warning")),
    ...set
      .all("MCPServer")
      .filter(({ resource }) => resource.spec.capabilities?.network)
      .map(({ locate }) => locate({ path: ["spec", "capabilities", "network"], message: NO_CONTAINMENT }, "warning")),
    ...[...set.all("MCPEgressPolicy"), ...set.all("MCPClusterEgressPolicy")]
      .filter(({ resource }) => compileNetwork(resource.spec))
      .map(({ locate }) => locate({ path: ["spec"], message: NO_CONTAINMENT }, "warning")),
  ];
}
