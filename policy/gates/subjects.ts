import type { Call, Caller } from "../call.ts";
import { spend } from "../cost.ts";
import { looseReadingsOf, readingsOf } from "../match/uri.ts";
import { quote } from "../quote.ts";

const STEPS_PER_URI_CHARACTER = 10;

/** A tool, prompt or resource that a call is about. */
export interface CallSubject {
  kind: "tool" | "prompt" | "resource";
  /** For a reason. A URI is left out of it, as it is the call's data. */
  label: string;
  /** An allow rule must cover all of these. */
  names: string[];
  /** A deny rule need cover only one of these. */
  aliases: string[];
}

function named(kind: "tool" | "prompt", name: string): CallSubject {
  return { kind, label: `${kind} ${quote(name)}`, names: [name], aliases: [name] };
}

export function subjectsOf({ tool, prompt, uris = [] }: Call): CallSubject[] {
  if (tool !== undefined) return [named("tool", tool)];
  if (prompt !== undefined) return [named("prompt", prompt)];
  for (const uri of uris) spend(uri.length * STEPS_PER_URI_CHARACTER);
  return uris.map((uri) => ({
    kind: "resource",
    label: "the resource",
    names: readingsOf(uri),
    aliases: looseReadingsOf(uri),
  }));
}

/** The entry for the caller's tenant, if it has a tenant and the map has an entry. */
export function forTenant<T>(
  byTenant: Readonly<Record<string, T>> | undefined,
  caller: Caller | undefined,
): T | undefined {
  const tenant = caller?.tenant;
  return byTenant && tenant !== undefined && Object.hasOwn(byTenant, tenant) ? byTenant[tenant] : undefined;
}
