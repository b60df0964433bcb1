import type { ClusterPolicySpec } from "../../crds/cluster-egress-policy.ts";
import { packageRefOf } from "../../crds/package-ref.ts";
import type { FieldProblem } from "../../crds/schema.ts";
import type { ServerSpec } from "../../crds/server.ts";
import { endpointEntryProblem, imageEntryProblem, isEndpointListed, isImageListed } from "../match/origins.ts";
import { isPackageListed, type NamedPackage, packageEntryProblem } from "../match/packages.ts";
import type { Requirements, Snapshot } from "../snapshot.ts";
import { durationMs } from "./duration.ts";
import type { BaseImages } from "./resources.ts";

type Spec = ClusterPolicySpec["require"];

/** What a server's spec names, or what one of its pods was started with. */
export interface Runs {
  image?: string;
  endpoint?: string;
  package?: NamedPackage;
  /** What a package runs on in a cluster. */
  baseImage?: string;
}

export function* requirementProblems({
  images = [],
  endpoints = [],
  packages = [],
}: Spec = {}): Generator<FieldProblem> {
  const lists = {
    images: images.map(imageEntryProblem),
    endpoints: endpoints.map(endpointEntryProblem),
    packages: packages.map(packageEntryProblem),
  };
  for (const [list, problems] of Object.entries(lists)) {
    for (const [place, message] of problems.entries())
      if (message) yield { path: ["spec", "require", list, place], message };
  }
}

/** Nothing if nothing is required. An empty list stays, since it admits no server. */
export function compileRequirements(spec: Spec = {}): Requirements | undefined {
  const { pinnedImage, gatewayOnly, auth, maxStaleness, images, endpoints, packages } = spec;
  const requirements: Requirements = {
    ...(pinnedImage && { pinnedImage }),
    ...(gatewayOnly && { gatewayOnly }),
    ...(auth && { auth }),
    ...(maxStaleness && { maxStaleness: `${durationMs(maxStaleness) / 1000}s` }),
    ...(images && { images: [...new Set(images)].sort() }),
    ...(endpoints && { endpoints: [...new Set(endpoints)].sort() }),
    ...(packages && { packages: [...new Set(packages)].sort() }),
  };
  return Object.keys(requirements).length > 0 ? requirements : undefined;
}

/** The spec must be valid. A server that is only a command, under `hangar run`, counts as an image that no list has. */
export function runsOf(
  spec: Partial<Pick<ServerSpec, "image" | "endpoint" | "package" | "command" | "replicas">>,
  baseImage?: string,
): Runs {
  if (!spec.package) return { image: spec.image ?? (spec.command && ""), endpoint: spec.endpoint };
  const { ecosystem, name, version } = packageRefOf(spec.package);
  return { package: { ecosystem, name, version }, baseImage };
}

/** Nothing if there is no package, or if the installation runs none of its kind. */
export function baseImageOf(spec: ServerSpec["package"], baseImages: BaseImages | undefined): string | undefined {
  return spec && baseImages?.[packageRefOf(spec).ecosystem];
}

/** Any list closes the other ways too, or a team could leave `images` by running its server otherwise. */
function unlistedPart(required: Requirements, runs: Runs): "image" | "endpoint" | "package" | undefined {
  const { images, endpoints, packages, pinnedImage } = required;
  const hasList = Boolean(images ?? endpoints ?? packages);
  // No digest in Git fixes a package's bytes, so whoever asks for digests must admit it by name.
  if (runs.package && (hasList || pinnedImage))
    return isPackageListed(packages ?? [], runs.package) ? undefined : "package";
  if (!hasList) return undefined;
  if (runs.image !== undefined && !isImageListed(images ?? [], runs.image)) return "image";
  return runs.endpoint !== undefined && !isEndpointListed(endpoints ?? [], runs.endpoint) ? "endpoint" : undefined;
}

/**
 * The snapshot, with what its policies find wrong with this image, endpoint or package. The compiler gives the spec's, and
 * each sidecar then its own, which an edit leaves as they were. A URL may hold a secret, so none is copied.
 */
export function withUnmet(snapshot: Snapshot, runs: Runs): Snapshot {
  const { server, policies } = snapshot;
  const image = runs.image ?? runs.baseImage;
  const isUnpinned =
    policies.some(({ ruleSet }) => ruleSet.require?.pinnedImage) &&
    image !== undefined &&
    !/@sha256:[0-9a-f]{64}$/.test(image);
  const found = policies.flatMap(({ policyId, ruleSet }) => {
    const part = ruleSet.require && unlistedPart(ruleSet.require, runs);
    return part ? { policyId, part } : [];
  });
  if (!isUnpinned && found.length === 0) return snapshot;
  const unlisted = [...(server.unlisted ?? []), ...found];
  return {
    ...snapshot,
    server: { ...server, ...(isUnpinned && { hasUnpinnedImage: true }), ...(unlisted.length > 0 && { unlisted }) },
  };
}
