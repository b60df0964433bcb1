import type { V1SubjectAccessReviewStatus, V1TokenReviewStatus, V1UserInfo } from "@kubernetes/client-node";
import type { Authenticate, Permission } from "../../control/api/access.ts";
import { GROUP } from "../../crds/common.ts";
import type { KubeClient } from "../kube/client.ts";
import { TYPES } from "../kube/objects.ts";

const CONCURRENT_REVIEWS = 8;
const WAITING_REVIEWS = 512;

/** Checks tokens with the API server, a few at a time, so that unauthenticated callers cannot swamp it through us. */
export class TokenReviewer {
  readonly #client: KubeClient;
  readonly #audience: string | undefined;
  readonly #waiting: (() => void)[] = [];
  #running = 0;

  /** With no audience, tokens must be meant for the API server itself. */
  constructor(client: KubeClient, audience?: string) {
    this.#client = client;
    this.#audience = audience;
  }

  async userOf(token: string): Promise<V1UserInfo | undefined> {
    if (this.#waiting.length >= WAITING_REVIEWS) throw new Error("too many tokens are waiting for review");
    if (this.#running < CONCURRENT_REVIEWS) this.#running++;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      const audience = this.#audience;
      const spec = { token, audiences: audience && [audience] };
      const status = await this.#client.review<V1TokenReviewStatus>(TYPES.tokenReview, spec);
      // An authenticator that knows nothing of audiences passes a token and leaves ours out of its answer.
      return status.authenticated && (!audience || status.audiences?.includes(audience)) ? status.user : undefined;
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.#running--;
    }
  }
}

export const RBAC_OF: Record<Permission, { verb: string; resource: string; group?: string }> = {
  "mcp_servers:read": { verb: "list", resource: TYPES.server.plural },
  "policy:read": { verb: "list", resource: TYPES.policy.plural },
  "blocks:read": { verb: "list", resource: TYPES.block.plural },
  "blocks:create": { verb: "create", resource: TYPES.block.plural },
  "blocks:delete": { verb: "delete", resource: TYPES.block.plural },
  "approval:read": { verb: "list", resource: TYPES.approval.plural },
  "approval:resolve": { verb: "patch", resource: TYPES.approval.plural },
  // No such kind exists: grants are in the broker's database, and RBAC needs only a name.
  "grants:read": { verb: "list", resource: "mcpgrants" },
  "grants:revoke": { verb: "delete", resource: "mcpgrants" },
  // Nor does this one: calls are in the call index.
  "calls:read": { verb: "list", resource: "mcpcalls" },
  // Nor this: keys are in Secrets, which the holder of this right need not read.
  "keys:rotate": { verb: "rotate", resource: "mcpkeys" },
  // The refusals that the API shows are those that Events show.
  "audit:read": { verb: "list", resource: TYPES.event.plural, group: "" },
};

/** The REST API lets a Kubernetes user do what RBAC would let them do in the whole namespace. */
export function kubernetesUsers(client: KubeClient): Authenticate {
  const reviewer = new TokenReviewer(client);
  return async (token) => {
    const user = await reviewer.userOf(token);
    if (!user?.username) return undefined;
    const { username, uid, groups, extra } = user;
    const ask = async (permission: Permission, namespace?: string): Promise<boolean> => {
      const resourceAttributes = { group: GROUP, namespace, ...RBAC_OF[permission] };
      const spec = { user: username, uid, groups, extra, resourceAttributes };
      return (await client.review<V1SubjectAccessReviewStatus>(TYPES.accessReview, spec)).allowed;
    };
    // For one request only: a list asks once for each item.
    const answers = new Map<string, Promise<boolean>>();
    return {
      id: username,
      groups: groups ?? [],
      may: (permission, namespace) => {
        const key = JSON.stringify([permission, namespace]);
        const answer = answers.get(key) ?? ask(permission, namespace);
        answers.set(key, answer);
        return answer;
      },
    };
  };
}
