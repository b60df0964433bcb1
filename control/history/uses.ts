import { Ajv } from "ajv";
import Type, { type Static } from "typebox";
import { canonicalJson, contentId } from "../../policy/hash.ts";

/** @limit How long a `policy_id` resolves in the REST API after its last use ended. */
export const RETENTION_DAYS = 90;
/**
 * For a namespace's uses in force, and again for its ended ones. Both fit in one ConfigMap.
 * @limit A namespace's stored policy history, for ended uses and for those in force. The oldest go first.
 */
export const SHARE_BYTES = 448 * 1024;
const RETENTION_MS = RETENTION_DAYS * 24 * 3600_000;

const text = Type.String();
const time = Type.Integer({ minimum: 0, maximum: 8.64e15 });
const storedUse = Type.Object({
  policyId: text,
  source: text,
  kind: Type.Enum(["MCPServer", "MCPGateway"]),
  name: text,
  uid: text,
  from: time,
  until: Type.Optional(time),
});
const stored = Type.Object({
  format: Type.Literal(1),
  uses: Type.Array(storedUse),
  ruleSets: Type.Record(text, Type.Object({})),
});
const isStored = new Ajv().compile<Static<typeof stored>>(stored);

/** One rule set, from one policy, on one workload: when it first came into force and when it last left. */
export type Use = Static<typeof storedUse> & { ruleSet: object };

export function keyOf({ policyId, uid, source }: Pick<Use, "policyId" | "uid" | "source">): string {
  return `${policyId} ${uid} ${source}`;
}

export function isExpired({ until }: Use, now: number): boolean {
  return until !== undefined && now - until > RETENTION_MS;
}

function bytesOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** The newest that fit in a share. A rule set counts once, however many use it. */
function newestOf(uses: Use[]): Use[] {
  const counted = new Set<string>();
  let room = SHARE_BYTES;
  return uses
    .toSorted((a, b) => (b.until ?? b.from) - (a.until ?? a.from) || (keyOf(a) < keyOf(b) ? -1 : 1))
    .filter(({ ruleSet, ...use }) => {
      const bytes = bytesOf(use) + 1 + (counted.has(use.policyId) ? 0 : bytesOf({ [use.policyId]: ruleSet }));
      if (bytes > room) return false;
      room -= bytes;
      counted.add(use.policyId);
      return true;
    });
}

/** All that are in force, and the ended ones that are within the retention and their share. */
export function retained(uses: Use[], now: number): Use[] {
  const ended = uses.filter((use) => use.until !== undefined && !isExpired(use, now));
  return [...uses.filter(({ until }) => until === undefined), ...newestOf(ended)];
}

/** The stored form of retained uses. Equal uses give equal text, so that nothing is written twice. */
export function encode(uses: Use[]): string | undefined {
  const inForce = newestOf(uses.filter(({ until }) => until === undefined));
  const kept = [...inForce, ...uses.filter(({ until }) => until !== undefined)];
  if (kept.length === 0) return undefined;
  return canonicalJson({
    format: 1,
    uses: kept.map(({ ruleSet: _ruleSet, ...use }) => use),
    ruleSets: Object.fromEntries(kept.map(({ policyId, ruleSet }) => [policyId, ruleSet])),
  });
}

/** Leaves out whatever does not hash to its id, and says so. */
export function decode(content: string): { uses: Use[]; fault?: string } {
  try {
    const value: unknown = JSON.parse(content);
    if (!isStored(value)) return { uses: [], fault: "it is not a policy history of format 1" };
    const intact = new Map(Object.entries(value.ruleSets).filter(([id, ruleSet]) => contentId(ruleSet) === id));
    const uses = value.uses.flatMap((use) => {
      const ruleSet = intact.get(use.policyId);
      return ruleSet ? [{ ...use, ruleSet }] : [];
    });
    return uses.length === value.uses.length ? { uses } : { uses, fault: "a rule set does not hash to its id" };
  } catch {
    return { uses: [], fault: "it is not well-formed JSON" };
  }
}
