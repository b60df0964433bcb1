import assert from "node:assert/strict";
import { test } from "node:test";
import pg from "pg";
import { startPostgres } from "../../support/postgres.ts";
import { assertRefused, readRecipe, runManifests, secretOf } from "../../support/recipe.ts";

const SCHEMA = `
  CREATE TABLE orders AS SELECT generate_series(1, 9) AS id, 'AKIAIOSFODNN7EXAMPLE' AS note;
  CREATE FUNCTION tidy() RETURNS void SECURITY DEFINER LANGUAGE sql AS 'DELETE FROM orders WHERE id = 1'`;
const STATE = `SELECT (SELECT count(*) FROM orders) AS orders, (SELECT count(*) FROM pg_class) AS tables,
  (SELECT count(*) FROM pg_largeobject_metadata) AS objects`;

/** What people write in place of a role. */
const looksReadOnly = (sql: string) =>
  /^\s*select\b/i.test(sql) && !/\b(insert|update|delete|merge|drop|alter|create|truncate|grant|copy)\b/i.test(sql);

test("recipe: the role stops writes that pass a regular expression and the server's read-only transaction", async (t) => {
  const { text, server, policy } = readRecipe("postgres-read-only");
  const writes = [
    "SELECT 1; COMMIT; SELECT tidy()",
    "SELECT 1; COMMIT; SELECT * INTO kept FROM orders",
    "SELECT 1; COMMIT; SELECT * INTO TEMP scratch FROM orders",
    "SELECT 1; COMMIT; SELECT lo_from_bytea(0, 'data')",
    /^# +(SELECT 1; COMMIT;.*)$/m.exec(text)![1],
  ];
  const { url, saw } = await startPostgres(t);
  const { port } = new URL(url);
  const asAdministrator = async (sql: string, database = "shop") => {
    const client = new pg.Client(url.replace(/postgres$/, database));
    await client.connect();
    return (await client.query(sql).finally(() => client.end())).rows;
  };
  await asAdministrator("CREATE DATABASE shop", "postgres");
  await asAdministrator(SCHEMA);
  await asAdministrator(text.match(/(?<=^# {3})\S.*/gm)!.join("\n"));
  // So that the role's password is really asked for.
  const [{ hba_file }] = await asAdministrator("SHOW hba_file");
  await asAdministrator(
    `COPY (VALUES ('host all test all trust'), ('host all all all scram-sha-256')) TO '${hba_file}'`,
  );
  await asAdministrator("SELECT pg_reload_conf()");

  server.spec.args = [server.spec.args[0].replace("postgres.data.svc:5432", `127.0.0.1:${port}`)];
  const ownerSpec = { package: server.spec.package, args: [url.replace(/postgres$/, "shop")] };
  const owner = { ...server, metadata: { name: "owner" }, spec: ownerSpec };
  const run = await runManifests(t, [server, policy, owner, secretOf("postgres", { PGPASSWORD: "replace-me" })]);
  const [reader, withoutRole] = await Promise.all(["postgres", "owner"].map((name) => run.connect(name)));

  const read = await reader.call("query", { sql: "SELECT current_user, note FROM orders LIMIT 1" });
  assert.match(read.text, /mcp_reader/);
  assert.doesNotMatch(read.text, /AKIAIOSFODNN7EXAMPLE/);
  const { resources } = await reader.client.listResources();
  assert.match(JSON.stringify(await reader.client.readResource({ uri: resources[0].uri })), /note/);
  assertRefused(await reader.call("query", { sql: `SELECT 'oversized${" ".repeat(16_384)}'` }), "a long statement");
  assert.ok(!saw("oversized"));
  assert.match((await withoutRole.call("query", { sql: "DELETE FROM orders" })).text, /read-only transaction/);

  for (const sql of writes) {
    assert.ok(looksReadOnly(sql), sql);
    const before = await asAdministrator(STATE);
    assert.match((await reader.call("query", { sql })).text, /permission denied/, sql);
    assert.deepEqual(await asAdministrator(STATE), before, sql);
    await withoutRole.call("query", { sql });
    assert.notDeepEqual(await asAdministrator(STATE), before, `with no role, this wrote nothing: ${sql}`);
  }
});
