import assert from "node:assert/strict";
import { test } from "node:test";
import { createApi } from "../../../control/api/api.ts";
import { omittedWarnings } from "../../../lib/log-limit.ts";
import { answerOf, mounted } from "../../support/api-scene.ts";
import { startApprovalService } from "../../support/approval-service.ts";
import { eventually } from "../../support/wait.ts";

test("tokens that cannot be checked fill no log, and a user's failure is still logged", async (t) => {
  const { control, logger, lines } = await startApprovalService(t);
  const authenticate = async (id) => {
    if (id !== "ann") throw new Error("no token review");
    return { id, groups: [], may: () => Promise.reject(new Error("no access review")) };
  };
  const origin = await mounted(t, "/api", createApi({ ...control, logger, blocks: {} as any, authenticate }));
  const statusFor = async (token: string) =>
    (await answerOf(`${origin}/api/mcp_servers`, { headers: { authorization: `Bearer ${token}` } })).status;
  const logged = (text: string) => lines.filter((line) => line.includes(text));
  for (let round = 0; round < 400; round++) assert.equal(await statusFor("wrong"), 503);
  assert.equal(await statusFor("ann"), 503);

  assert.equal(logged("no access review").length, 1);
  const omitted = 400 - logged("no token review").length;
  assert.ok(omitted > 0);
  assert.equal(omittedWarnings.count, omitted);
  await eventually(() =>
    assert.equal(
      logged("left out").reduce((sum, line) => sum + JSON.parse(line).omitted, 0),
      omitted,
    ),
  );
});
