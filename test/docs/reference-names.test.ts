import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { API_ERRORS } from "../../control/api/routes.ts";
import { REJECTIONS } from "../../gateway/request/rejection.ts";
import { STATUS_OF_RULE } from "../../lib/auth/result.ts";
import { BUILT_IN_RULES } from "../../policy/built-in-rules.ts";

const ROOT = join(import.meta.dirname, "../..");
const TABLES = ["policy/built-in-rules.ts", "control/api/routes.ts"];
const source = globSync("{cli,control,gateway,lib,operator,policy}/**/*.ts", { cwd: ROOT })
  .filter((file) => !TABLES.includes(file))
  .map((file) => readFileSync(join(ROOT, file), "utf8"))
  .join("\n");
const found = (pattern: RegExp) => [...new Set([...source.matchAll(pattern)].map(([, name]) => name))].sort();

test("the table of built-in rules has every rule that a verdict can name, and no other", () => {
  const listed = Object.values(BUILT_IN_RULES).flatMap(Object.keys);
  const known = new Set([...listed, ...Object.keys({ ...REJECTIONS, ...STATUS_OF_RULE })]);
  const used = found(
    /(?:"default:|\b(?:deniedByDefault|byDefault|refusal)\(\s*[^,;]+,\s*"|\b(?:allowedByDefault|denyAll)\(")([a-z-]+)"/g,
  );
  assert.ok(used.length > 30);
  assert.deepEqual(
    used.filter((name) => !known.has(name)),
    [],
  );
  assert.deepEqual(
    listed.filter((name) => !new RegExp(`"(default:)?${name}"`).test(source)),
    [],
  );
});

test("the table of the API's errors has exactly the codes that are thrown", () => {
  const listed = API_ERRORS.flatMap(([, codes]) => codes).filter((code) => /^[A-Z]/.test(code));
  assert.deepEqual(listed.sort(), found(/new ApiError\(\s*\w+,\s*"(\w+)"/g));
});
