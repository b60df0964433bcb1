import { mkdirSync, writeFileSync } from "node:fs";
import { REFERENCE_FOLDER, referenceFiles } from "./reference/pages.ts";

mkdirSync(REFERENCE_FOLDER, { recursive: true });
for (const [name, text] of await referenceFiles()) writeFileSync(new URL(name, REFERENCE_FOLDER), text);
