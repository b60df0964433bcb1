import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import project from "../package.json" with { type: "json" };
import { ROOT } from "./bundle.ts";

/** The files that cannot read package.json, each with what comes just before its copies of the version. */
const COPIES = {
  "charts/hangar-gate/Chart.yaml": "^version: |^appVersion: ",
  "examples/gitops/argocd/applications.yaml": "targetRevision: |tag: ",
  "examples/gitops/flux/operator.yaml": "tag: ",
};

/** Each of those files as it is with this version. */
export function filesAt(version: string): [path: string, text: string][] {
  return Object.entries(COPIES).map(([file, before]) => {
    const path = join(ROOT, file);
    const copy = new RegExp(String.raw`(?<=${before})\d+\.\d+\.\d+[\w.-]*`, "gm");
    return [path, readFileSync(path, "utf8").replace(copy, version)];
  });
}

if (import.meta.main) for (const [path, text] of filesAt(project.version)) writeFileSync(path, text);
