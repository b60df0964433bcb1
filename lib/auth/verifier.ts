import { isDeepStrictEqual } from "node:util";
import { decodeJwt, type JWTPayload } from "jose";
import { LRUCache } from "lru-cache";
import type { AuthSpec } from "../../crds/auth.ts";
import { GATEWAY_PORTS } from "../../crds/transport.ts";
import type { Caller } from "../../policy/call.ts";
import { keyNames } from "../../policy/credential-id.ts";
import { contentId } from "../../policy/hash.ts";
import { namePrefixProblem } from "../../policy/name-prefixes.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import { brokerIssuerOf, type SignInClaims } from "../broker/access-token.ts";
import { serviceAccountOf, userOf } from "./claims.ts";
import { type Credential, digestOf } from "./credential.ts";
import { foreignNameRefusal, kubernetesNameRefusal } from "./names.ts";
import { type Accepted, ANONYMOUS, invalid, isRefused, type AuthResult, type Refused } from "./result.ts";
import { type CheckToken, tokenChecker } from "./signed-token.ts";
import { tokenDetails } from "./token-details.ts";

const CACHED_TOKENS = 4096;

/** One party whose tokens are taken. */
interface Signer {
  issuer: string;
  check: CheckToken;
  callerOf(claims: JWTPayload): Caller | Refused;
  isBroker?: boolean;
}

interface Grounds extends Pick<Snapshot, "auth" | "tokenKeys" | "server" | "gateways" | "front"> {
  /** Set for the REST API, which Kubernetes users reach too. */
  hasKubernetesUsers?: boolean;
  /** Set only for MCP requests. A person has let a client call tools, and not use the REST API or decide approvals. */
  signIn?: NonNullable<Snapshot["broker"]>["signIn"];
}

/** Only a server's sole source of callers may use `system:` names, as when that issuer is another cluster. */
function sharesNames({ auth, gateways, front, hasKubernetesUsers }: Grounds): boolean {
  return Boolean(auth?.serviceAccounts || auth?.issuers?.[1] || gateways || front || hasKubernetesUsers);
}

/** The API server's audience is its issuer on GKE and by default, but this on EKS. */
const API_SERVER_AUDIENCE = "https://kubernetes.default.svc";

/** The names of this server alone. A token for the API server must not work here, nor ours there. */
function ownAudiences({ id, publicURL }: Snapshot["server"], hostNames: readonly string[]): string[] {
  const urls = hostNames
    .filter((name) => `${name}.`.startsWith(`mcp-${id}.svc.`))
    .flatMap((name) => ["http", "https"].map((scheme) => `${scheme}://${name}:${GATEWAY_PORTS.mcp}/mcp`));
  return [id, ...urls, ...(publicURL ? [publicURL] : [])];
}

const ISSUER_CHANGED = invalid("the issuer's settings have changed since this token was made; refresh it");

function brokerSigner(
  { resource, keys }: NonNullable<Grounds["signIn"]>,
  { issuers = [] }: AuthSpec,
  checkNames: (user: Caller) => Caller | Refused,
): Signer {
  const issuer = brokerIssuerOf(resource);
  const entries = new Set(issuers.filter(({ signIn }) => signIn).map(contentId));
  return {
    issuer,
    isBroker: true,
    check: tokenChecker({ issuer, keys }, [resource]),
    callerOf: (claims) => {
      const { caller, issuer_entry: entry } = claims as SignInClaims;
      return entries.has(entry) ? checkNames(caller) : ISSUER_CHANGED;
    },
  };
}

function signersOf(auth: AuthSpec, grounds: Grounds, hostNames: readonly string[]): Signer[] {
  const { tokenKeys, server } = grounds;
  const problem = namePrefixProblem(auth);
  const isShared = sharesNames(grounds);
  const checkNames = (user: Caller): Caller | Refused =>
    foreignNameRefusal(user, auth) ?? (isShared ? kubernetesNameRefusal(user) : undefined) ?? user;
  const signers = (auth.issuers ?? []).map((spec): Signer => {
    const { issuer, audiences } = spec;
    const keySet = tokenKeys?.issuers.find((known) => known.issuer === issuer) ?? { issuer, keys: [] };
    return {
      issuer,
      check: problem ? () => Promise.resolve(invalid(problem)) : tokenChecker(keySet, audiences),
      callerOf: (claims) => {
        const user = userOf(claims, spec);
        return isRefused(user) ? user : checkNames(user);
      },
    };
  });
  if (grounds.signIn && !problem) signers.push(brokerSigner(grounds.signIn, auth, checkNames));
  const cluster = tokenKeys?.cluster;
  if (!auth.serviceAccounts || !cluster) return signers;
  const { issuer } = cluster;
  const own = ownAudiences(server, hostNames).filter((name) => name !== issuer && name !== API_SERVER_AUDIENCE);
  const { namespaces, audiences = own } = auth.serviceAccounts;
  return [
    {
      issuer,
      check: tokenChecker(cluster, audiences),
      callerOf: (claims) => serviceAccountOf(claims, issuer, namespaces),
    },
    ...signers,
  ];
}

function apiKeysOf({ apiKeys = [] }: AuthSpec): Map<string, Accepted> {
  return new Map(
    apiKeys.map(({ name, sha256, principal, groups = [], tenant, expiresAt }) => [
      sha256,
      {
        caller: {
          id: principal,
          issuer: "api-key",
          type: "service",
          groups,
          ...(tenant !== undefined && { tenant }),
          ...keyNames({ name, sha256 }),
        },
        expiresAt: expiresAt === undefined ? Infinity : Date.parse(expiresAt),
      },
    ]),
  );
}

function basisOf(grounds: Grounds): unknown {
  const { auth, tokenKeys, server, signIn } = grounds;
  return [auth, tokenKeys, signIn, server.id, server.publicURL, sharesNames(grounds)];
}

/** Unverified: it only chooses the keys to check the token with. */
export function claimedIssuer(token: string): string | undefined {
  try {
    return decodeJwt(token).iss;
  } catch {
    return undefined;
  }
}

/** Says who a credential proves, under one snapshot's `auth` and keys. What it remembers ends with it. */
export class Verifier {
  readonly #basis: unknown;
  readonly #allowsAnonymous: boolean;
  readonly #signers: Signer[];
  readonly #apiKeys: Map<string, Accepted>;
  /** By the token's hash. */
  readonly #verified = new LRUCache<string, Accepted>({ max: CACHED_TOKENS });

  /** None for a snapshot with no `auth`, and `previous` if it would give the same answers. */
  static of(snapshot: Grounds | undefined, hostNames: readonly string[], previous?: Verifier): Verifier | undefined {
    if (!snapshot?.auth) return undefined;
    if (previous && isDeepStrictEqual(previous.#basis, basisOf(snapshot))) return previous;
    return new Verifier(snapshot.auth, snapshot, hostNames);
  }

  private constructor(auth: AuthSpec, snapshot: Grounds, hostNames: readonly string[]) {
    this.#basis = basisOf(snapshot);
    this.#allowsAnonymous = auth.allowAnonymous;
    this.#signers = signersOf(auth, snapshot, hostNames);
    this.#apiKeys = apiKeysOf(auth);
  }

  /** Answers at once unless a signature must be checked. It never rejects. */
  verify(credential: Credential | undefined): AuthResult | Promise<AuthResult> {
    if (!credential) {
      return this.#allowsAnonymous
        ? ANONYMOUS
        : { rule: "no-credential", reason: "send a Bearer token in Authorization, or a key in X-API-Key" };
    }
    if ("apiKey" in credential) {
      const known = this.#apiKeys.get(digestOf(credential));
      if (!known || credential.apiKey === "") return invalid("the API key is not known");
      return known.expiresAt > Date.now() ? known : invalid("the API key has expired");
    }
    const digest = digestOf(credential);
    const known = this.#verified.get(digest);
    return known && known.expiresAt > Date.now() ? known : this.#verifyToken(credential.token, digest);
  }

  async #verifyToken(token: string, digest: string): Promise<AuthResult> {
    const issuer = claimedIssuer(token);
    let refusal: Refused | undefined;
    // The cluster may also be listed as an issuer, under other audiences.
    for (const signer of this.#signers.filter((each) => each.issuer === issuer)) {
      const checked = await signer.check(token);
      if (isRefused(checked)) {
        refusal ??= checked;
        continue;
      }
      const who = signer.callerOf(checked.claims);
      if (isRefused(who)) return who;
      const grant = signer.isBroker ? { grantId: (checked.claims as SignInClaims).grant_id } : undefined;
      const caller = { ...who, ...tokenDetails(checked.claims, digest, grant?.grantId) };
      return this.#remember(digest, { caller, expiresAt: checked.expiresAt, ...grant });
    }
    return refusal ?? invalid("the token is not a JWT from an issuer that this server trusts");
  }

  #remember(digest: string, accepted: Accepted): Accepted {
    this.#verified.set(digest, accepted);
    return accepted;
  }
}
