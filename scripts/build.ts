import { cpSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { bundle, type Program, PROGRAMS, ROOT } from "./bundle.ts";

const [directory = "dist"] = process.argv.slice(2);
await Promise.all((Object.keys(PROGRAMS) as Program[]).map((program) => bundle(program, directory)));

// The chart has its CRDs through a link, which npm would leave out of the package.
const chart = resolve(ROOT, directory, "chart");
rmSync(chart, { recursive: true, force: true });
const source = join(ROOT, "charts/hangar-gate");
cpSync(source, chart, { recursive: true, filter: (path) => path !== join(source, "files/crds") });
cpSync(join(ROOT, "crds/generated"), join(chart, "files/crds"), { recursive: true });
