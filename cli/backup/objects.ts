import { isDeepStrictEqual } from "node:util";
import { BrokerKeys } from "../../control/broker/keys.ts";
import { replacedKeyName } from "../../control/replaced-key.ts";
import { messageOf } from "../../lib/logger.ts";
import { ARGUMENTS_KEY_FILE } from "../../lib/record/arguments-key.ts";
import { type StateKind, stateKindOf } from "../../operator/kube/backup-label.ts";
import { keyOf } from "../../operator/kube/objects.ts";
import { CommandError } from "../command.ts";
import type { Backup } from "./file.ts";
import type { Kubectl, Manifest } from "./kubectl.ts";

type Data = Record<string, string>;

/**
 * Blocks come first, so that they hold as early as can be. Approvals never come back, since each may have been used
 * after the backup. Nor do definitions: they are stored by uid, and each server lists its own again.
 */
const ORDER: (StateKind | "Namespace")[][] = [
  ["Namespace"],
  ["block", "last enforced"],
  ["identity", "broker keys", "checkpoint keys", "history", "package lock"],
  ["workload keys", "snapshot"],
];
const OF_OPERATOR = ORDER[2] ?? [];

function partOf({ kind, metadata }: Manifest): StateKind | "Namespace" | undefined {
  return kind === "Namespace" ? kind : stateKindOf(kind, metadata);
}

export function idOf({ kind, metadata }: Manifest): string {
  return `${kind} ${keyOf(metadata)}`;
}

/** Of a workload's keys only these confirm old records. The others are bound to its uid. */
function argumentsKeysIn(data: Data = {}): Data {
  return Object.fromEntries(Object.entries(data).filter(([field]) => field.startsWith(ARGUMENTS_KEY_FILE)));
}

/** With no uid, owner or status. */
function copyOf(saved: Manifest): Manifest {
  const { apiVersion, kind, spec, metadata } = saved;
  const { namespace, name, labels } = metadata;
  // Admission refuses a block that names another person as its maker.
  const { "mcp-hangar.io/by": _, ...annotations } = metadata.annotations ?? {};
  const data = partOf(saved) === "workload keys" ? argumentsKeysIn(saved.data) : saved.data;
  return { apiVersion, kind, metadata: { namespace, name, labels, annotations }, spec, data };
}

/** As much of an object as a restore needs, if it brings that back at all. */
export function restorablePartOf(object: Manifest): Manifest | undefined {
  if (!ORDER.flat().some((part) => part === partOf(object))) return undefined;
  const copy = copyOf(object);
  return { ...copy, metadata: { ...copy.metadata, uid: object.metadata.uid } };
}

/** The keys in use stay, and the saved ones join them as replaced keys. */
function withEarlierKeys(live: Data, saved: Data): Data {
  const kept = new Set(Object.values(live));
  const earlier = Object.entries(saved)
    .filter(([, key]) => !kept.has(key))
    .map(([field, key]) => [field.includes(".replaced-") ? field : replacedKeyName(field, key), key] as const);
  return { ...Object.fromEntries(earlier), ...live };
}

function withBrokerKeys(live: Data, saved: Data): Data {
  const lines = [live, saved].flatMap(({ keys = "" }) => atob(keys).split(/\s+/).filter(Boolean));
  try {
    // Without the saved revision, the operator would repeat the last step of a rotation, which drops the keys in use.
    return { ...saved, ...live, keys: btoa(new BrokerKeys(`${[...new Set(lines)].join("\n")}\n`).text) };
  } catch (error) {
    throw new CommandError(`the broker's keys cannot be joined with the backup's: ${messageOf(error)}`);
  }
}

/** What an object that exists should hold. */
function mergedData(live: Manifest, saved: Manifest): Data | undefined {
  // The very same object is newer than its backup, which must not undo a rotation.
  if (live.metadata.uid === saved.metadata.uid) return live.data;
  switch (partOf(saved)) {
    case "identity":
    // A new cluster may have locked the package again, to other bytes than those that ran.
    case "package lock":
      return saved.data;
    case "broker keys":
      return withBrokerKeys(live.data ?? {}, saved.data ?? {});
    case "checkpoint keys":
      return withEarlierKeys(live.data ?? {}, saved.data ?? {});
    case "workload keys":
      return withEarlierKeys(live.data ?? {}, argumentsKeysIn(saved.data));
    default:
      return live.data;
  }
}

const ATTEMPTS = 4;

/** Gives what it had to leave as it was, though the backup has it otherwise. */
async function restoreAll(kubectl: Kubectl, objects: Manifest[]): Promise<string[]> {
  const found = new Map((await kubectl.find(objects)).map((live) => [idOf(live), live]));
  const pairs = objects.flatMap((saved) => {
    const live = found.get(idOf(saved));
    return live ? { live, saved, data: mergedData(live, saved) } : [];
  });
  await kubectl.write("create", objects.filter((saved) => !found.has(idOf(saved))).map(copyOf));
  await kubectl.write(
    "replace",
    pairs.flatMap(({ live, data }) => (isDeepStrictEqual(data, live.data) ? [] : { ...live, data })),
  );
  const differs = ({ live, saved }: (typeof pairs)[number]): boolean =>
    partOf(saved) === "block"
      ? !isDeepStrictEqual(live.spec, saved.spec)
      : partOf(saved) === "history" &&
        live.metadata.uid !== saved.metadata.uid &&
        !isDeepStrictEqual(live.data, saved.data);
  return pairs.filter(differs).map(({ live }) => `${idOf(live)}: another of that name exists, and stays`);
}

async function restoreRetrying(kubectl: Kubectl, objects: Manifest[]): Promise<string[]> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await restoreAll(kubectl, objects);
    } catch (error) {
      // A running operator writes the same objects.
      if (attempt === ATTEMPTS || !/\((Conflict|AlreadyExists)\)/.test(messageOf(error))) throw error;
    }
  }
}

/** A line for each object that did not come back. */
export interface NotRestored {
  /** Another of its name exists. */
  left: string[];
  /** The cluster refused it, so another run may succeed. */
  refused: string[];
}

/** One team's quota must not keep the others' state away, so a refused group is halved until the cause is alone. */
async function restoreEach(kubectl: Kubectl, objects: Manifest[], outcome: NotRestored): Promise<void> {
  try {
    outcome.left.push(...(await restoreRetrying(kubectl, objects)));
  } catch (error) {
    const [first, second] = objects;
    if (!first || !/Error from server|is invalid/.test(messageOf(error))) throw error;
    const half = Math.ceil(objects.length / 2);
    if (!second) outcome.refused.push(`${idOf(first)}: ${messageOf(error)}`);
    else for (const part of [objects.slice(0, half), objects.slice(half)]) await restoreEach(kubectl, part, outcome);
  }
}

/** Makes what is missing, and deletes nothing. It throws if the operator's own state cannot be written. */
export async function restoreObjects(kubectl: Kubectl, { objects, namespace }: Backup): Promise<NotRestored> {
  const outcome: NotRestored = { left: [], refused: [] };
  for (const parts of ORDER) {
    const due = objects.filter((saved) => parts.some((part) => part === partOf(saved)));
    const isOwn = ({ metadata }: Manifest): boolean => metadata.namespace === namespace;
    outcome.left.push(...(await restoreRetrying(kubectl, due.filter(isOwn))));
    if (parts !== OF_OPERATOR)
      await restoreEach(
        kubectl,
        due.filter((saved) => !isOwn(saved)),
        outcome,
      );
  }
  return outcome;
}
