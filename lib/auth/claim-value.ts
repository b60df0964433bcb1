import { isObject, type JsonObject } from "../mcp/json.ts";

/** The value of a path that runs into a text or a list. It is of no type that a claim may have. */
const UNREADABLE = Symbol("unreadable");

/** The claim of that very name, or else at that path. Keys may hold dots, and the longest that fits is tried first. */
export function claimValue(claims: JsonObject, name: string): unknown {
  const own = (key: string): unknown => (Object.hasOwn(claims, key) ? (claims[key] ?? undefined) : undefined);
  let value = own(name);
  for (let dot = name.lastIndexOf("."); value === undefined && dot > 0; dot = name.lastIndexOf(".", dot - 1)) {
    const holder = own(name.slice(0, dot));
    if (holder !== undefined) value = isObject(holder) ? claimValue(holder, name.slice(dot + 1)) : UNREADABLE;
  }
  return value;
}

/** Whether the token points elsewhere for this claim, as OpenID Connect's aggregated and distributed claims do. */
export function isElsewhere({ _claim_names: names }: JsonObject, name: string): boolean {
  return isObject(names) && Object.keys(names).some((key) => `${name}.`.startsWith(`${key}.`));
}
