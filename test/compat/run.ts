import { describe, test } from "node:test";
import { checkServer, ROUTES } from "./cells.ts";
import { CLIENTS, type PublishedClient } from "./clients.ts";
import { condaProgram, npmFile, Unavailable } from "./install.ts";
import { type PublishedServer, SERVERS } from "./servers.ts";

/** Those of examples/recipes that are too slow for `npm test`. */
const RECIPES = ["postgres-read-only", "github-repositories", "browser-hosts"];

const wanted = process.argv.slice(2);
const known = [...SERVERS.map(({ name }) => name), "recipes"];
const unknown = wanted.find((name) => !known.includes(name));
if (unknown) throw new Error(`there is no server named ${unknown}; choose from ${known.join(", ")}`);
const chosen = SERVERS.filter(({ name }) => wanted.length === 0 || wanted.includes(name));

// An install blocks this process, so all of it comes before any server starts.
try {
  npmFile(".");
  await condaProgram("python");
} catch (error) {
  if (!(error instanceof Unavailable)) throw error;
}

if (wanted.length === 0 || wanted.includes("recipes"))
  await Promise.all(RECIPES.map((name) => import(`./recipes/${name}.ts`)));

const outcomes = new Map<string, string>();
const keyOf = (server: PublishedServer, client: PublishedClient, route: string) =>
  [server.name, client.name, route].join("/");

/** One word if the routes agree, and otherwise each route's. */
function summaryOf(server: PublishedServer, client: PublishedClient): string {
  const routes = Object.keys(ROUTES);
  const each = routes.map((route) => outcomes.get(keyOf(server, client, route)) ?? "not run");
  return new Set(each).size === 1 ? each[0] : routes.map((route, index) => `${route}: ${each[index]}`).join(", ");
}

function table(): string {
  const row = (cells: string[]) => `| ${cells.join(" | ")} |`;
  return [
    row(["Server", ...CLIENTS.map(({ name }) => name)]),
    `${"|---".repeat(CLIENTS.length + 1)}|`,
    ...SERVERS.map((server) => row([server.title, ...CLIENTS.map((client) => summaryOf(server, client))])),
    "",
    ...CLIENTS.map(({ name, title }) => `- ${name}: ${title}`),
  ].join("\n");
}

describe("published servers and clients", { concurrency: 3 }, () => {
  for (const server of chosen)
    test(server.name, (t) =>
      checkServer(t, server, CLIENTS, (client, route, outcome) => outcomes.set(keyOf(server, client, route), outcome)),
    );
});

process.on("exit", () => {
  console.log(`\n${table()}`);
  // A cell that could not be run is no pass.
  if (outcomes.size < chosen.length * CLIENTS.length * Object.keys(ROUTES).length) process.exitCode = 1;
});
