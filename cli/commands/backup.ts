import { randomBytes } from "node:crypto";
import { type CopyPage, rowsIn } from "../../control/broker/copy.ts";
import { BACKUP_LABEL, stateKindOf } from "../../operator/kube/backup-label.ts";
import { API_FLAGS, type ApiClient, apiOf } from "../api.ts";
import { collectState, operatorState } from "../backup/collect.ts";
import { encrypterFor, FORMAT, PASSPHRASE_FLAG, PASSPHRASE_USAGE, writeBackup } from "../backup/file.ts";
import { CLUSTER_FLAGS, CLUSTER_USAGE, Kubectl } from "../backup/kubectl.ts";
import { MAX_SHARED_BYTES } from "../backup/shares.ts";
import { CommandError, UsageError } from "../command.ts";
import { parseFlags } from "../flags.ts";
import { counted, printable, say } from "../terminal.ts";

export const usage = `Usage: hangar backup FILE [OPTIONS]

Writes all that Git lacks, and the broker's database, to one encrypted file. It runs kubectl.
Other namespaces than the operator's share ${MAX_SHARED_BYTES / 2 ** 20} MiB. Over that, the largest loses objects, and the command names it and exits 1.

  --recipient KEY        a public key of age, in place of a passphrase; repeatable
${PASSPHRASE_USAGE}
${CLUSTER_USAGE}
  --api URL              the operator's API, needed if there is a broker (default: $HANGAR_API)
  --token TOKEN          of a Kubernetes user who may read the operator's Secrets (default: $HANGAR_TOKEN)
  --without-broker       leave out the broker's database, and so every grant`;

async function copyOfBroker(request: ApiClient): Promise<string[]> {
  const { copyId, pages, page } = (await request("GET", "/backup/broker")) as CopyPage;
  const copy = [page];
  while (copy.length < pages)
    copy.push(((await request("GET", `/backup/broker?copy=${copyId}&page=${copy.length}`)) as CopyPage).page);
  return copy;
}

export async function execute(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags(args, {
    ...API_FLAGS,
    ...CLUSTER_FLAGS,
    ...PASSPHRASE_FLAG,
    recipient: { type: "string", multiple: true },
    "without-broker": { type: "boolean" },
  });
  const [path, ...extra] = positionals;
  if (!path || extra.length > 0) throw new UsageError("name one file to write");
  const { namespace } = values;
  const encrypter = await encrypterFor(values.recipient, values["passphrase-file"]);
  const kubectl = new Kubectl(values.context);
  const time = new Date().toISOString();

  const own = await operatorState(kubectl, namespace);
  const has = (wanted: string): boolean => own.some(({ kind, metadata }) => stateKindOf(kind, metadata) === wanted);
  if (!has("identity"))
    throw new CommandError(
      `namespace ${namespace} has no identity Secret with the label ${BACKUP_LABEL}; check -n, and that the operator is of this release`,
    );
  const broker = has("broker keys") && !values["without-broker"] ? await copyOfBroker(apiOf(values)) : [];

  const { objects: state, workloads, leftOut } = await collectState(kubectl, namespace, own);
  const used = new Set(state.map(({ metadata }) => metadata.namespace));
  const namespaces = (await kubectl.list("namespaces")).filter(({ metadata }) => used.has(metadata.name));

  const [id, objects] = [randomBytes(8).toString("hex"), [...namespaces, ...state]];
  const grants = broker.reduce((sum, page) => sum + rowsIn(page).grants.length, 0);
  await writeBackup(path, { format: FORMAT, id, time, namespace, objects, workloads, broker }, encrypter);
  for (const [name, count] of leftOut)
    say(`error: namespace ${name} takes more than its share, so the backup lacks ${counted(count, "object")} of it`);
  console.log(printable(`${path}: ${state.length} objects and ${grants} grants, as of ${time}`));
  // A scheduled job reads only the status, and must not replace a whole backup with this one.
  return leftOut.size > 0 ? 1 : 0;
}
