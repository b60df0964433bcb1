import type { AuthSpec } from "../../crds/auth.ts";
import { packageRefOf } from "../../crds/package-ref.ts";
import type { MCPServer } from "../../crds/server.ts";
import { contentId } from "../hash.ts";
import type { Snapshot, UserCredential } from "../snapshot.ts";
import { issuersOf } from "./issuers.ts";
import type { Resources, Workload } from "./resources.ts";

type Issuer = NonNullable<AuthSpec["issuers"]>[number];

export function hasSignIn(workload: Workload): boolean {
  return issuersOf(workload).some(({ signIn }) => signIn);
}

/** Changes with all that decides whom an id names: the provider, its keys, and how its subjects are read. */
export function providerIdOf({ issuer, jwksUri, subjectClaim, namePrefix = "" }: Issuer): string {
  return contentId({ issuer, jwksUri, subjectClaim, namePrefix });
}

/** Without its tag and digest. */
export function repositoryOf(image: string): string {
  return image.replace(/@.*$/, "").replace(/:[^:/]*$/, "");
}

/** What each caller must supply to this server, if anything. They consent to one destination. */
export function userCredentialOf({ spec }: MCPServer): UserCredential | undefined {
  const { endpoint, image, command, args, upstream, userSecrets } = spec;
  if (!upstream?.userOAuth && !userSecrets) return undefined;
  const ref = spec.package && packageRefOf(spec.package);
  const destination = contentId({
    origin: endpoint && (URL.parse(endpoint)?.origin ?? endpoint),
    issuer: upstream?.userOAuth?.issuer,
    repository: image && repositoryOf(image),
    package: ref && [ref.ecosystem, ref.name, spec.package?.bin ?? ""],
    command,
    args,
    env: userSecrets?.map(({ env }) => env).sort(),
  });
  return { kind: userSecrets ? "secrets" : "oauth", destination };
}

/** What a workload's snapshot says of the broker. It has nothing of it unless it needs it. */
export function brokerFieldsOf(
  workload: Workload,
  { broker, joining }: Resources,
  joined: Snapshot["gateways"] = [],
): Pick<Snapshot, "broker" | "userCredential"> {
  const credential = workload.kind === "MCPServer" ? userCredentialOf(workload) : undefined;
  if (!credential && !hasSignIn(workload)) return {};
  const gateways = joined.flatMap(({ uid }) => joining?.gateways.find(({ metadata }) => metadata.uid === uid) ?? []);
  const routes = [workload, ...gateways].filter(hasSignIn).map(({ metadata }) => metadata.uid);
  const resource = hasSignIn(workload) && (workload.spec.listener?.publicURL ?? broker?.defaultUrlOf(workload));
  const signIn = resource && broker && { resource, keys: broker.publicKeysOf(workload.metadata.uid) };
  return {
    ...(broker && routes.length > 0 && { broker: { url: broker.url, ...(signIn && { signIn }) } }),
    ...(credential && { userCredential: { ...credential, routes } }),
  };
}

/** The MCP URLs of the resources whose callers may supply a credential to this server. */
export function signInUrlsOf(
  workload: Workload,
  { userCredential }: Snapshot,
  resources: Resources,
): string[] | undefined {
  return userCredential?.routes.flatMap((uid) => {
    const route = [workload, ...(resources.joining?.gateways ?? [])].find(({ metadata }) => metadata.uid === uid);
    return (route && (route.spec.listener?.publicURL ?? resources.broker?.defaultUrlOf(route))) ?? [];
  });
}
