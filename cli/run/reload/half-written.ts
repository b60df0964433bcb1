import { isRecord } from "../../../crds/schema.ts";
import type { ManifestFinding, Locate } from "../../manifests/finding.ts";
import type { ManifestSet } from "../../manifests/manifest-set.ts";

// The first part of a manifest is often a valid manifest with fewer rules, so validation alone cannot tell.

/** Files that, beside their last good text, are what a writer leaves when it has stalled or died. */
export function* cutShort(
  before: ReadonlyMap<string, string>,
  now: ReadonlyMap<string, string>,
): Generator<ManifestFinding> {
  for (const [file, text] of now) {
    const earlier = before.get(file) ?? "";
    if (text.trim() === "" && earlier.trim() !== "") {
      yield { severity: "error", file, message: "has become empty, as if half-written; to remove it, delete it" };
    } else if (earlier.startsWith(text) && /[^\n]$/.test(text) && /^[^\r\n]*\S/.test(earlier.slice(text.length))) {
      yield {
        severity: "error",
        file,
        message: "stops in the middle of a line, as if half-written; end it with a newline",
      };
    }
  }
}

/** Whether every field and list item of `part` is in `whole`. */
export function contains(whole: unknown, part: unknown): boolean {
  if (Array.isArray(part)) {
    return Array.isArray(whole) && part.every((item) => whole.some((other) => contains(other, item)));
  }
  if (!isRecord(part)) return part === undefined || whole === part;
  return isRecord(whole) && Object.entries(part).every(([key, value]) => contains(whole[key], value));
}

export function fileOf({ locate }: { locate: Locate }): string {
  return locate({ path: [], message: "" }).file;
}

/** The resources of `before` that have gone, or have lost a field or a list item. */
export function losses(before: ManifestSet, now: ManifestSet): string[] {
  return [...before.entries].flatMap(([source, { resource }]) => {
    const earlier = { ...resource, metadata: { labels: resource.metadata.labels } };
    return contains(now.entries.get(source)?.resource, earlier) ? [] : source;
  });
}

/** The files that have a part in a loss. A resource that has gone may be on its way to any of the `changed` ones. */
export function filesWithLosses(before: ManifestSet, now: ManifestSet, changed: string[]): Set<string> {
  return new Set(
    losses(before, now).flatMap((source) => {
      const [was, is] = [before.entries.get(source), now.entries.get(source)];
      return was && is ? [fileOf(was), fileOf(is)] : changed;
    }),
  );
}
