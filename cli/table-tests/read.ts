import type { FieldProblem, Path, Schema } from "../../crds/schema.ts";
import { structureProblems } from "../../crds/validate/structure.ts";
import { formatPath } from "../../policy/compile/rule-set.ts";
import { parseServerId, serverId } from "../../policy/names.ts";
import { absenceHint } from "../manifests/cross-checks.ts";
import { parseDocuments } from "../manifests/documents.ts";
import type { ManifestFinding } from "../manifests/finding.ts";
import type { ManifestSet } from "../manifests/manifest-set.ts";
import { TEST_KIND } from "../../crds/validate/identify.ts";
import { isTableTest, TEST_FILE_NAME } from "../manifests/test-kind.ts";
import { type TestRoute, TestRoutes } from "./routes.ts";
import { type Table, type TestSpec, tableSchema } from "./schema.ts";

/** @limit Levels of nesting in the arguments of a PolicyTest's call. */
const MAX_DEPTH = 64;

/** One row, with what its table gives it. `server` is a full id. */
export type TableTest = TestSpec & { server: string; routes: TestRoute[]; file: string; line: number };

/** Arguments that would reach the judge as something else than was written. */
function argumentProblem(value: unknown, path: Path, depth = 0): FieldProblem | undefined {
  if (typeof value === "number" && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER))
    return { path, message: "must be a number within ±(2^53-1)" };
  if (typeof value !== "object" || value === null) return undefined;
  if (depth >= MAX_DEPTH) return { path: path.slice(0, -depth), message: `is nested over ${MAX_DEPTH} levels deep` };
  const isList = Array.isArray(value);
  if (!isList && Object.getPrototypeOf(value) !== Object.prototype) return { path, message: "has no form in JSON" };
  for (const [key, child] of Object.entries(value)) {
    const problem = argumentProblem(child, [...path, isList ? Number(key) : key], depth + 1);
    if (problem) return problem;
  }
  return undefined;
}

function callProblem(
  { tool, prompt, resource, arguments: args }: TestSpec["call"],
  at: Path,
): FieldProblem | undefined {
  if ([tool, prompt, resource].filter((subject) => subject !== undefined).length !== 1)
    return { path: at, message: "set exactly one of tool, prompt, resource" };
  if (resource && args) return { path: [...at, "arguments"], message: "reading a resource takes no arguments" };
  return argumentProblem(args, [...at, "arguments"]);
}

function serverProblem(set: ManifestSet, server: string | undefined, path: Path): FieldProblem | undefined {
  if (server === undefined) return undefined;
  const { name, namespace } = parseServerId(server, set.namespace);
  if (set.find("MCPServer", namespace, name)) return undefined;
  const hint = absenceHint(set, "MCPServer", namespace, name);
  return { path, message: `these files have no MCPServer "${name}" in namespace ${namespace}${hint}` };
}

function tableProblems(set: ManifestSet, value: unknown): FieldProblem[] {
  if (!isTableTest(value))
    return [
      {
        path: ["kind"],
        message: `a test file holds only documents of apiVersion mcp-hangar.io/v1alpha2 and kind ${TEST_KIND}`,
      },
    ];
  const malformed = structureProblems(TEST_KIND, tableSchema as Schema, value);
  if (malformed.length > 0) return malformed;
  const table = value as Table;
  return [
    serverProblem(set, table.server, ["server"]),
    ...table.tests.flatMap(({ server, call }, index) => [
      (server ?? table.server)
        ? serverProblem(set, server, ["tests", index, "server"])
        : { path: ["tests", index, "server"], message: "is required, here or at the top of the document" },
      callProblem(call, ["tests", index, "call"]),
    ]),
  ].filter((problem) => problem !== undefined);
}

/** The tests in test files and among the manifests. */
export function readTests(
  set: ManifestSet,
  texts: Map<string, string>,
  asEnforced = false,
): { tests: TableTest[]; findings: ManifestFinding[] } {
  const allRoutes = new TestRoutes(set, asEnforced);
  const tests: TableTest[] = [];
  const findings: ManifestFinding[] = [];
  for (const [file, text] of texts) {
    // Arguments are JSON, in which `y` and `on` are words.
    const parsed = parseDocuments(file, text, { hasWordBooleans: false });
    findings.push(...parsed.findings);
    // The manifests' loader warns of its own files.
    if (TEST_FILE_NAME.test(file)) for (const warning of parsed.warnings) findings.push(warning);
    for (const document of parsed.documents.filter(({ value }) => TEST_FILE_NAME.test(file) || isTableTest(value))) {
      const refuse = ({ path, message }: FieldProblem): void =>
        void findings.push({ severity: "error", file, line: document.lineOf(path), field: formatPath(path), message });
      const problems = tableProblems(set, document.value);
      problems.forEach(refuse);
      if (problems.length > 0) continue;
      const table = document.value as Table;
      for (const [index, row] of table.tests.entries()) {
        const test = { caller: table.caller, ...row };
        const { name, namespace } = parseServerId(test.server ?? table.server ?? "", set.namespace);
        const server = set.find("MCPServer", namespace, name)?.resource;
        if (!server) continue;
        const routes = allRoutes.of(test, server);
        if (!Array.isArray(routes)) refuse({ ...routes, path: ["tests", index, ...routes.path] });
        else tests.push({ ...test, routes, server: serverId(server), file, line: document.lineOf(["tests", index]) });
      }
    }
  }
  return { tests, findings };
}
