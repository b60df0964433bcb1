import { isRecord, type Path } from "../../crds/schema.ts";
import { identify } from "../../crds/validate/identify.ts";
import { messageOf } from "../../lib/logger.ts";
import { serverId } from "../../policy/names.ts";
import { quote } from "../../policy/quote.ts";
import { parseDocuments } from "../manifests/documents.ts";
import { isError } from "../manifests/finding.ts";
import { loadManifests } from "../manifests/load.ts";
import type { ManifestEntry } from "../manifests/manifest-set.ts";
import { rewriteFile } from "../manifests/rewrite-file.ts";
import { setFields, UnsafeEdit } from "../manifests/set-fields.ts";
import { hasSopsMetadata } from "../manifests/sops.ts";
import { counted, printable, printJson, say } from "../terminal.ts";
import { describePinChange, type PinChange } from "./changes.ts";
import type { Listed } from "./listing.ts";
import { type PinOptions, usablePins } from "./pins.ts";
import type { Chosen } from "./sources.ts";
import { fieldsOf, type PinUpdate, pinUpdatesOf } from "./updates.ts";

export interface WriteOptions extends PinOptions {
  /** Whether a pin whose definition has changed may be replaced. */
  acceptsChanges: boolean;
  asJson: boolean;
}

const SOPS = "SOPS has encrypted this file, and an edit would break its MAC; put the printed pins in with sops edit";

/** Where a server's spec is in a file: the index of its document, and the path in that. */
function specPath(text: string, id: string, defaultNamespace: string): Path {
  const values = parseDocuments("", text).documents.map(({ value }) => value);
  if (values.some(hasSopsMetadata)) throw new UnsafeEdit(SOPS);
  const search = (value: unknown, path: Path): Path[] => {
    const identity = identify(value);
    if (identity.is === "list") return identity.items.flatMap((item, at) => search(item, [...path, "items", at]));
    const { name, namespace } = isRecord(value) && isRecord(value.metadata) ? value.metadata : {};
    const metadata = {
      name: String(name),
      namespace: (typeof namespace === "string" && namespace) || defaultNamespace,
    };
    const isServer = identity.is === "known" && identity.known.kind === "MCPServer";
    return isServer && serverId({ metadata }) === id ? [[...path, "spec"]] : [];
  };
  return values.flatMap((value, index) => search(value, [index]))[0] ?? [];
}

/** Writes one server's pins, and keeps `texts` as the files are. */
async function writeTo(file: string, id: string, updates: PinUpdate[], { set, texts }: Chosen): Promise<void> {
  const before = texts.get(file) ?? "";
  const after = setFields(before, specPath(before, id, set.namespace), fieldsOf(updates));
  const { findings } = loadManifests(
    { texts: new Map(texts).set(file, after), findings: [] },
    { namespace: set.namespace },
  );
  const error = findings.find(isError);
  if (error) throw new UnsafeEdit(`it would not be valid: ${error.field}: ${error.message}`);
  await rewriteFile(file, before, after);
  texts.set(file, after);
}

function describeUpdate({ tool, change, was, pin }: PinUpdate): string {
  return `  ${change.padEnd(9)}${tool === undefined ? "the instructions" : quote(tool)}  ${was ? `${was} -> ` : ""}${pin}`;
}

const fileOf = ({ locate }: ManifestEntry): string => locate({ path: [], message: "" }).file;

/** Each server is written whole or not at all. False if any pin is left that does not match. */
export async function writePins(listed: Listed, chosen: Chosen, options: WriteOptions): Promise<boolean> {
  const show = (lines: string[]): void => {
    if (!options.asJson) for (const line of lines) console.log(printable(line));
  };
  const written: (PinUpdate & { file: string })[] = [];
  const moves: PinChange[] = [];
  const refused: { server: string; file: string; reason: string }[] = [];
  let isComplete = true;
  for (const entry of chosen.set.all("MCPServer")) {
    const [server, file] = [serverId(entry.resource), fileOf(entry)];
    const listing = listed.get(server);
    if (!listing) continue;
    if (!usablePins(server, listing, options).isComplete) isComplete = false;
    const { updates, changes } = pinUpdatesOf(server, entry.resource.spec.toolProjection, listing, options);
    let left = changes;
    try {
      if (!options.acceptsChanges && updates.some(({ change }) => change === "replaced"))
        throw new UnsafeEdit("what was pinned has changed; read it with hangar tools, then add --accept-changes");
      if (updates.length > 0) {
        await writeTo(file, server, updates, chosen);
        show([`${file}: ${server}`, ...updates.map(describeUpdate)]);
      }
      for (const update of updates) written.push({ ...update, file });
      left = changes.filter(({ tool, tenant }) => tenant !== undefined || !updates.some((one) => one.tool === tool));
    } catch (error) {
      refused.push({ server, file, reason: messageOf(error) });
      say(`${file}: nothing was written for ${server}: ${messageOf(error)}`);
    }
    show(left.flatMap(describePinChange));
    moves.push(...left);
  }
  if (options.asJson) printJson({ written, moves, refused });
  show([
    `${counted(written.length, "pin")} written${moves.length > 0 ? `, ${moves.length} moved and left as they were` : ""}`,
  ]);
  return isComplete && refused.length === 0 && moves.every(({ change }) => change === "gone");
}
