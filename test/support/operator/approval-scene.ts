import assert from "node:assert/strict";
import { hash } from "node:crypto";
import type { TestContext } from "node:test";
import { TYPES } from "../../../operator/kube/objects.ts";
import { render } from "../chart/chart.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { KEYED_AUTH, keyOf } from "../callers.ts";
import { RawClient, stateless, toolCall } from "../raw-client.ts";
import { scene, until } from "./scene.ts";

/** The installer's users: two managers, one of whom also makes the calls, and someone who is no approver. */
export const API_AUTH = JSON.stringify({
  apiKeys: Object.entries({ manager: ["managers"], ci: ["managers"], clerk: [] }).map(([principal, groups]) => ({
    principal,
    groups,
    sha256: hash("sha256", `api-key-of-${principal}`),
  })),
  roleAssignments: ["manager", "ci", "clerk"].map((principal) => ({ principal, role: "admin" })),
});

export async function chartObjects(...names: string[]) {
  return (await render()).filter(({ metadata }) => names.includes(metadata.name));
}

/** A server whose `write_file` needs a manager's approval, and the ways to call it and to decide. */
export async function approvalScene(t: TestContext, cluster: Cluster, replicas = 1) {
  const s = await scene(t, cluster);
  const policy = (deny: string[] = [], terms = {}) =>
    s.policy(undefined, {
      upstreams: [{ name: "main", tools: { allow: ["*"], deny, requireApproval: ["write_file"] } }],
      approvals: { approvers: ["group:managers"], hold: "1s", ...terms },
    });
  const roleAssignments = [{ principal: "dba", role: "admin" }];
  const apiKeys = KEYED_AUTH.apiKeys.map((key) => ({ ...key, groups: ["managers"] }));
  await cluster.apply(policy(), s.server({ replicas, auth: { apiKeys, roleAssignments } }));
  await s.kubectl("create", "rolebinding", "approvers", "--clusterrole=hangar-gate-approver", "--group=staff");
  const sidecars = await s.sidecars(replicas);
  await s.reaches("policy", "Ready=True/Enforcing");

  const write = async (path: string, sidecar = sidecars[0]) =>
    (await new RawClient(sidecar.url).send(...stateless(toolCall("write_file", { path }), keyOf("ci")))).message;
  const approvalsOf = async (path: string) =>
    (await cluster.admin.list<any>(TYPES.approval, { namespace: s.namespace })).items.filter(
      ({ spec }) => JSON.parse(spec.request.call.copy).path === path,
    );
  const patchAs = (user: string, groups: string[], id: string, patch: object, ...flags: string[]) =>
    s.kubectl(
      "patch",
      `mcpapproval/${id}`,
      "--type=merge",
      `--patch=${JSON.stringify(patch)}`,
      `--as=${user}`,
      ...flags,
      ...["staff", ...groups].map((group) => `--as-group=${group}`),
    );
  return {
    ...s,
    sidecars,
    write,
    approvalsOf,
    patchAs,
    async setPolicy(...settings: Parameters<typeof policy>) {
      await cluster.apply(policy(...settings));
      await s.reaches("policy", "Ready=True/Enforcing");
    },
    /** Makes the call, which is held, and gives its approval's name. */
    async ask(path: string): Promise<string> {
      assert.equal((await write(path)).result.isError, true);
      return until(async () => (await approvalsOf(path)).find(({ status }) => status)?.metadata.name);
    },
    decide: (id: string, verdict: string, user = "manager", reason?: string) =>
      patchAs(user, ["managers"], id, { spec: { decision: { verdict, by: user, reason } } }),
    becomes: (id: string, state: string) =>
      until(async () => {
        const approval = await s.get("approval", id);
        return approval.status.state === state && approval;
      }),
    /** How often the server has been called with this path. */
    seen: (path: string) => s.mock.toolCalls.filter((call) => JSON.stringify(call).includes(path)).length,
  };
}
