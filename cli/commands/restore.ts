import { withoutSignIns } from "../../control/broker/copy.ts";
import {
  PAGE_FIELD,
  pageName,
  RESTORE_LABEL,
  RESTORE_PREFIX,
  recordData,
} from "../../operator/backup/restore-record.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { type Backup, decrypterFor, PASSPHRASE_FLAG, PASSPHRASE_USAGE, readBackup } from "../backup/file.ts";
import { grantLines } from "../backup/grants.ts";
import { CLUSTER_FLAGS, CLUSTER_USAGE, Kubectl, type Manifest, WORKLOAD_TYPES } from "../backup/kubectl.ts";
import { type NotRestored, restoreObjects } from "../backup/objects.ts";
import { UsageError } from "../command.ts";
import { parseFlags } from "../flags.ts";
import { printable, say } from "../terminal.ts";

export const usage = `Usage: hangar restore FILE [OPTIONS]

Brings back what "hangar backup" wrote. It runs kubectl. Install the chart first, and apply your manifests after.
Run again, it changes nothing, and lists the grants that are not attached.

  --identity FILE        a private key of age, in place of a passphrase
${PASSPHRASE_USAGE}
  --keep-sign-ins        also restore clients' refresh tokens, so that nobody signs in again; only for a planned
                         move, since a token that was used after the backup would work again
${CLUSTER_USAGE}`;

/** On the record of a restore that the cluster refused in part. */
const INCOMPLETE = "mcp-hangar.io/restore-incomplete";

function secretOf({ namespace }: Backup, name: string, data = {}, labels = {}): Manifest {
  return { apiVersion: "v1", kind: "Secret", metadata: { namespace, name, labels }, data };
}

/** The record comes last, so a restore that broke off is done again. */
async function restore(kubectl: Kubectl, backup: Backup, earlier: Manifest | undefined): Promise<NotRestored> {
  const { id: backupId, time: backupTime, workloads, broker } = backup;
  const by = await kubectl.user();
  const outcome = await restoreObjects(kubectl, backup);
  const labels = { [RESTORE_LABEL]: backupId, ...(outcome.refused.length > 0 && { [INCOMPLETE]: "true" }) };
  if (earlier) {
    const found = await kubectl.find([earlier]);
    await kubectl.write(
      "replace",
      found.map((record) => ({ ...record, metadata: { ...record.metadata, labels } })),
    );
    return outcome;
  }
  const pages = broker.map((page, index) => secretOf(backup, pageName(backupId, index), { [PAGE_FIELD]: page }));
  const written = new Set((await kubectl.find(pages)).map(({ metadata }) => metadata.name));
  await kubectl.write(
    "create",
    pages.filter(({ metadata }) => !written.has(metadata.name)),
  );
  const record = recordData({ backupId, backupTime, by, restoredAt: Date.now(), workloads, pages: pages.length });
  await kubectl.write("create", [secretOf(backup, RESTORE_PREFIX + backupId, record, labels)]);
  return outcome;
}

export async function execute(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags(args, {
    ...CLUSTER_FLAGS,
    ...PASSPHRASE_FLAG,
    identity: { type: "string" },
    "keep-sign-ins": { type: "boolean" },
  });
  const [path, ...extra] = positionals;
  if (!path || extra.length > 0) throw new UsageError("name one file to read");
  const saved = await readBackup(path, await decrypterFor(values.identity, values["passphrase-file"]));
  const dropsSignIns = saved.broker.length > 0 && !values["keep-sign-ins"];
  const backup = dropsSignIns ? { ...saved, broker: saved.broker.map(withoutSignIns) } : saved;
  if (backup.namespace !== values.namespace)
    throw new UsageError(
      `the backup is of an operator in namespace ${backup.namespace}; install it there, and give -n`,
    );
  const kubectl = new Kubectl(values.context);
  const live = await kubectl.list<Workload>(WORKLOAD_TYPES, "--all-namespaces");

  const [earlier] = await kubectl.find([secretOf(backup, RESTORE_PREFIX + backup.id)]);
  const isDone = earlier !== undefined && !earlier.metadata.labels?.[INCOMPLETE];
  const { left, refused } = isDone ? { left: [], refused: [] } : await restore(kubectl, backup, earlier);
  const known = new Set(backup.workloads.map(({ uid }) => uid));
  if (!earlier && live.some(({ metadata }) => !known.has(metadata.uid)))
    say("warning: manifests were applied before the restore, so their servers ran without the backup's blocks");
  const lines = [
    `The backup of ${backup.time} ${isDone ? "was restored before; nothing was changed" : `is restored${refused.length > 0 ? " in part; mend what was refused, and run this again" : ""}`}.`,
    ...[...refused, ...left].map((line) => `Not restored: ${line}`),
    ...grantLines(backup, live),
    ...(dropsSignIns && !earlier
      ? ["No sign-in is restored: people sign in again, and keep their connected accounts and secrets."]
      : []),
    "No approval is restored: held calls must be asked for again.",
    "Revocations, blocks and key rotations made since the backup are not in it; make them again.",
  ];
  console.log(lines.map(printable).join("\n"));
  return refused.length > 0 ? 1 : 0;
}
