import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { assertRefused, readRecipe, runManifests, secretOf } from "../../support/recipe.ts";
import { startSite } from "../backends.ts";

const INSIDE = /^\/(repos\/acme\/docs\/|search\/(code|issues)\?q=repo%3Aacme%2Fdocs\+word$)/;
const NAMED = { owner: "acme", repo: "docs", q: "repo:acme/docs word" };
const UNSCOPED = ["create_repository", "fork_repository", "search_repositories", "search_users"];
const CLIMBS = [
  ...[1, 2, 3, 4].map((depth) => `${"../".repeat(depth)}secret/contents/README.md`),
  "%2e%2e/%2e%2e/secret/x",
  "..\\..\\secret\\x",
  ".\t./.\t./secret/x",
  "docs/../secret",
];

/** Arguments that a tool takes: the required ones, or all. */
function sampleOf(schema: any, name = "", isWhole = false): any {
  if (schema.anyOf) return sampleOf(schema.anyOf[0], name);
  if (schema.type === "array") return [sampleOf(schema.items)];
  if (schema.type === "string") return schema.enum?.[0] ?? NAMED[name] ?? "a";
  if (schema.type !== "object") return schema.type === "boolean" ? true : 1;
  const keys: string[] = isWhole ? Object.keys(schema.properties) : (schema.required ?? []);
  return Object.fromEntries(keys.map((key) => [key, sampleOf(schema.properties[key], key)]));
}

test("recipe: no argument of any tool of the GitHub server reaches another repository", async (t) => {
  const { server, policy } = readRecipe("github-repositories");
  const api = await startSite(t, "application/json", () => "{}");
  server.spec.env = [
    { name: "NODE_OPTIONS", value: `--import=${join(import.meta.dirname, "../github-to-mock.ts")}` },
    { name: "MOCK_ORIGIN", value: api.origin },
  ];
  const open = { ...server, metadata: { name: "open" }, spec: { package: server.spec.package, env: server.spec.env } };
  const run = await runManifests(t, [
    server,
    policy,
    open,
    secretOf("github", { GITHUB_PERSONAL_ACCESS_TOKEN: "made-up" }),
  ]);
  const [held, withoutPolicy] = await Promise.all(["github", "open"].map((name) => run.connect(name)));
  const send = async (to: typeof held, tool: string, args: object) => ({
    ...(await to.call(tool, args)),
    paths: api.paths.splice(0),
  });
  const isRefused = async (tool: string, args: object) => {
    const result = await send(held, tool, args);
    assertRefused(result, [tool, args]);
    assert.deepEqual(result.paths, []);
  };

  const { tools } = await withoutPolicy.client.listTools();
  const listed = (await held.client.listTools()).tools.map(({ name }) => name);
  assert.deepEqual(
    tools
      .map(({ name }) => name)
      .filter((name) => !listed.includes(name))
      .sort(),
    UNSCOPED,
  );

  const climbing = new Set<string>();
  for (const { name: tool, inputSchema } of tools) {
    const usual = sampleOf(inputSchema);
    if (UNSCOPED.includes(tool)) {
      await isRefused(tool, usual);
      continue;
    }
    const { paths, text } = await send(held, tool, usual);
    assert.ok(paths.length > 0 && paths.every((path) => INSIDE.test(path)), `${tool}: ${paths} ${text}`);
    await isRefused(tool, { ...usual, repo: "secret", q: "repo:acme/secret word" });
    // The server itself shows which arguments lead elsewhere, and the recipe must refuse each of those.
    for (const key of Object.keys(sampleOf(inputSchema, "", true)))
      for (const value of CLIMBS) {
        const args = { ...usual, [key]: value };
        const reached = (await send(withoutPolicy, tool, args)).paths;
        if (reached.every((path) => INSIDE.test(path.replace(/(?<=word)&.*/, "")))) continue;
        climbing.add(key);
        await isRefused(tool, args);
      }
  }
  assert.deepEqual([...climbing].sort(), ["branch", "from_branch", "owner", "path", "q", "repo"]);

  for (const tool of ["search_code", "search_issues"])
    for (const more of [
      " repo:acme/secret a",
      " org:acme a",
      " a OR b",
      " NOT a",
      "-secret a",
      " a\nrepo:acme/secret",
      " (a)",
    ])
      await isRefused(tool, { q: `repo:acme/docs${more}`, owner: "acme", repo: "docs" });
  await isRefused("push_files", { ...NAMED, branch: "a", message: "a", files: [{ path: "../a", content: "a" }] });
});
