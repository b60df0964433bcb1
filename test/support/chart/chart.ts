import { cpSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { parseAllDocuments } from "yaml";
import { ROOT } from "../cluster/cluster.ts";
import { scratchDirectory } from "../scratch.ts";
import { findTool, run } from "./tools.ts";

export const CHART = join(ROOT, "charts/hangar-gate");
export const helm = await findTool("helm");

export const documentsOf = (text: string): any[] =>
  parseAllDocuments(text)
    .map((document) => document.toJS())
    .filter(Boolean);

export const template = (values: object = {}, chart = CHART) =>
  run(helm!, ["template", "gate", chart, "--namespace=gate-system", "--values=-"], JSON.stringify(values));

export const render = async (values?: object, chart?: string) => documentsOf(await template(values, chart));

export function copyOfChart(t: TestContext): string {
  const copy = join(scratchDirectory(t), "hangar-gate");
  cpSync(CHART, copy, { recursive: true, filter: (path) => path !== join(CHART, "files/crds") });
  cpSync(join(ROOT, "crds/generated"), join(copy, "files/crds"), { recursive: true });
  return copy;
}
