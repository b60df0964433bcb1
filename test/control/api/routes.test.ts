import assert from "node:assert/strict";
import { test } from "node:test";
import { pino } from "pino";
import { createApi } from "../../../control/api/api.ts";
import { API_ROUTES } from "../../../control/api/routes.ts";
import { mounted } from "../../support/api-scene.ts";

const approval = { namespace: "a", server: "b", call: { quorum: {} } };
/** The permissions that a user who has none was checked for. */
const asked = new Set<string>();
const api = createApi({
  authenticate: async () => ({ id: "ann", groups: [], may: async (permission) => !asked.add(permission) }),
  logger: pino({ level: "silent" }),
  compiler: { servers: () => [], gateways: () => [] },
  sidecars: { on() {} },
  blocks: { fleetNamespace: "fleet", list: () => [] },
  approvals: { list: () => [], find: () => approval },
  history: { usesOf: () => [] },
  rotations: { list: () => [] },
  brokerEntries: { all: () => [] },
} as any);

const routesOf = (router: any): string[] =>
  router.stack.flatMap(({ route, handle }) => {
    if (route) return Object.keys(route.methods).map((method) => `${method.toUpperCase()} ${route.path}`);
    return handle.stack ? routesOf(handle) : [];
  });

test("the table of routes has exactly the router's routes", () => {
  assert.deepEqual(API_ROUTES.map(([route]) => route).sort(), routesOf(api).sort());
});

const BODIES = {
  "/approvals/:id/resolve": { decision: "deny" },
  "/grants/revoke": { user: "bob" },
  "/keys/rotate": { key: "servers/b.a" },
  "/blocks": { spec: { servers: ["b"] } },
};

test("each route checks the permission that the table gives it", async (t) => {
  const origin = await mounted(t, "/api", api);
  for (const [route, permission] of API_ROUTES) {
    const [method, path] = route.split(" ");
    const id = path.startsWith("/policies") ? `sha256:${"0".repeat(64)}` : "b.a";
    asked.clear();
    const response = await fetch(`${origin}/api${path.replace(/:\w+/g, id)}${path === "/can" ? "?user=bob" : ""}`, {
      method,
      headers: { authorization: "Bearer token", "content-type": "application/json" },
      ...(method === "POST" && { body: JSON.stringify(BODIES[path] ?? {}) }),
    });
    assert.deepEqual([...asked], permission ? [permission] : [], `${route}: ${await response.text()}`);
  }
});
