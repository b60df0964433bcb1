import { normalHost } from "../../policy/network/hosts.ts";
import { quote } from "../../policy/quote.ts";
import type { ManifestFinding } from "./finding.ts";
import type { ManifestSet } from "./manifest-set.ts";

/** Host rules that are valid, yet do nothing. */
export function* networkWarnings(set: ManifestSet): Generator<ManifestFinding> {
  for (const { resource, locate } of set.all("MCPServer")) {
    for (const [index, rule] of (resource.spec.capabilities?.network?.egress ?? []).entries()) {
      for (const field of ["host", "cidr"] as const) {
        const written = rule[field];
        if (written === undefined || normalHost(written)) continue;
        const message = `${quote(written)} is not a host name, *.name, an IP address or a CIDR, so it opens nothing`;
        yield locate({ path: ["spec", "capabilities", "network", "egress", index, field], message }, "warning");
      }
    }
  }
}
