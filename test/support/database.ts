import assert from "node:assert/strict";
import { join } from "node:path";
import { entry } from "./own-tools.ts";
import { type RawClient, stateless, toolCall } from "./raw-client.ts";

export const DATABASE_SERVER = join(import.meta.dirname, "database-stdio-server.ts");

export type Query = (sql: string) => Promise<{ pid: number; rows: any[] }>;

/** Queries the server `db` as a client of either kind, directly or through `hangar_call`. */
export async function connectToDatabase(client: RawClient, protocol: "session" | "stateless", isBatch = false) {
  const session = protocol === "session" ? await client.session() : undefined;
  const query: Query = async (sql) => {
    const call = isBatch
      ? toolCall("hangar_call", { calls: [entry("db", "query", { sql })] })
      : toolCall("query", { sql });
    const { message, text } = await (session ? session.send(call) : client.send(...stateless(call)));
    const result = isBatch ? message.result?.structuredContent.results[0].result : message.result;
    assert.ok(result && !result.isError, text);
    return JSON.parse(result.content[0].text);
  };
  return { query, session };
}

/** Each makes a temporary table, and then finds that one alone. Gives the id of each one's process. */
export async function assertKeptApart(...clients: { query: Query }[]): Promise<number[]> {
  for (const [index, { query }] of clients.entries()) await query(`CREATE TEMP TABLE private_${index} (note)`);
  const answers = await Promise.all(clients.map(({ query }) => query("SELECT name FROM sqlite_temp_master")));
  assert.deepEqual(
    answers.map(({ rows }) => rows),
    clients.map((_client, index) => [{ name: `private_${index}` }]),
  );
  return answers.map(({ pid }) => pid);
}
