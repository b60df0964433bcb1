import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { TYPES } from "../../operator/kube/objects.ts";
import { helm } from "../support/chart/chart.ts";
import { API_AUTH, approvalScene, chartObjects } from "../support/operator/approval-scene.ts";
import { eventually, startStage, until } from "../support/operator/scene.ts";

const flags = { "api-auth": API_AUTH, "console-url": "https://gate.example", "lease-seconds": 31 };
const stage = (helm && (await startStage(flags))) as NonNullable<Awaited<ReturnType<typeof startStage>>>;

async function api(token: string, path: string, body?: object) {
  const response = await fetch(`${stage.operator.adminUrl}/api${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${token.trim()}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  return { status: response.status, body: (await response.json()) as any };
}
const resolve = (token: string, id: string, decision = "approve") =>
  api(token, `/approvals/${id}/resolve`, { decision });
const MANAGER = "api-key-of-manager";

test("approvals on a cluster", { skip: !stage && "no Kubernetes" }, async (t) => {
  const { cluster } = stage;
  await cluster.apply(...(await chartObjects("hangar-gate-approver")));
  const s = await approvalScene(t, cluster, 2);
  const isRefused = async (path: string) => {
    for (const sidecar of s.sidecars) {
      const { result, error } = await s.write(path, sidecar);
      assert.ok(result?.isError ?? error);
    }
    assert.equal(s.seen(path), 0);
  };
  const setAdmission = async (validationActions: string[], id: string) => {
    const [policy, binding] = await chartObjects("hangar-gate-approvals");
    await cluster.apply(policy, { ...binding, spec: { ...binding.spec, validationActions } });
    const edit = () => s.patchAs("manager", [], id, { status: { state: "Denied" } }, "--dry-run=server");
    await eventually(async () => {
      await (validationActions.includes("Deny") ? assert.rejects(edit, /only the operator/) : edit());
    });
  };

  await t.test("with no admission policy, kubectl is not believed and REST is", async () => {
    const id = await s.ask("/unguarded");
    await s.decide(id, "approve");
    await until(async () => (await s.get("approval", id)).metadata.generation === 4);
    assert.match((await s.becomes(id, "Pending")).status.message, /admission policy/);
    await isRefused("/unguarded");
    assert.equal((await resolve(MANAGER, id)).status, 200);
    assert.equal((await s.write("/unguarded")).result.isError, undefined);
    assert.equal(s.seen("/unguarded"), 1);
  });

  await t.test("an erased use, a restored object, a copy and a made-up status dispatch nothing", async () => {
    const id = await s.ask("/once");
    await resolve(MANAGER, id);
    const { spec, status } = await until(async () => {
      const approval = await s.becomes(id, "Approved");
      return approval.status.isRecorded ? approval : false;
    });
    await s.write("/once");
    const create = (name: string) =>
      cluster.admin.save(TYPES.approval, { metadata: { namespace: s.namespace, name }, spec, status });
    const staysAtOne = async () => {
      assert.equal((await s.write("/once")).result.isError, true);
      assert.equal(s.seen("/once"), 1);
    };
    await until(async () => cluster.admin.save(TYPES.approval, { ...(await s.get("approval", id)), status }));
    await staysAtOne();
    await eventually(async () => assert.equal((await api(MANAGER, `/approvals/${id}`)).status, 404));
    await s.kubectl("delete", "mcpapproval", id);
    for (const name of [id, randomUUID()]) {
      await create(name);
      assert.equal((await api(MANAGER, `/approvals/${name}`)).status, 404);
    }
    await staysAtOne();

    const forged = await s.ask("/made-up");
    await s.patchAs("manager", [], forged, { status: { state: "Approved", decision: status.decision } });
    await isRefused("/made-up");
  });

  await t.test("the admission policy holds kubectl to the same terms", async () => {
    const early = await s.ask("/early");
    await setAdmission(["Deny"], early);
    await assert.rejects(s.decide(early, "approve"), /older than the admission policy/);

    const id = await s.ask("/forged");
    const by = (name: string) => ({ spec: { decision: { verdict: "approve", by: name } } });
    await assert.rejects(s.patchAs("deputy", ["managers"], id, by("manager")), /must be your own user name, deputy/);
    await assert.rejects(s.patchAs("admin", ["system:masters"], id, by("manager")), /must be your own user name/);
    await assert.rejects(s.patchAs("clerk", [], id, by("clerk")), /not among this call's approvers/);
    for (const self of ["ci", "oidc:ci"]) await assert.rejects(s.decide(id, "approve", self), /your own call/);
    const status = { decision: by("manager").spec.decision };
    await assert.rejects(s.patchAs("admin", ["system:masters"], id, { status }), /only the operator writes/);
    await assert.rejects(s.patchAs("manager", [], id, { status: null }), /only the operator writes/);
    const request = { call: { quorum: { approvers: [] } } };
    await assert.rejects(s.patchAs("clerk", [], id, { spec: { request } }), /cannot be changed/);
    const { spec } = await s.get("approval", id);
    const copy = { metadata: { namespace: s.namespace, name: randomUUID() }, spec };
    await assert.rejects(cluster.admin.save(TYPES.approval, copy), /only the operator creates/);
    await isRefused("/forged");
    assert.match(await s.kubectl("get", "mcpapproval", id), /files +write_file +ci +Pending/);
  });

  await t.test("REST refuses the caller, a non-approver and a server's own users, and takes RBAC's", async () => {
    const id = await s.ask("/rest");
    const token = await s.kubectl("create", "token", "default");
    for (const refused of ["api-key-of-ci", "api-key-of-clerk", "key-of-dba", token])
      assert.ok([403, 404].includes((await resolve(refused, id)).status), refused.slice(0, 16));
    await isRefused("/rest");

    await s.setPolicy([], { approvers: [`group:system:serviceaccounts:${s.namespace}`] });
    const ofGroup = await s.ask("/rbac");
    assert.notEqual((await resolve(token, ofGroup)).status, 200);
    const account = `--serviceaccount=${s.namespace}:default`;
    await s.kubectl("create", "rolebinding", "robot", "--clusterrole=hangar-gate-approver", account);
    await until(async () => (await resolve(token, ofGroup)).status === 200);
    const { status } = await s.becomes(ofGroup, "Approved");
    assert.equal(status.decision.by, `system:serviceaccount:${s.namespace}:default`);
    await s.setPolicy();
    assert.match(await (await fetch(stage.operator.adminUrl)).text(), /<html/);
  });

  await t.test("a denial is final, and a kubectl decision wins over a later one though the watch lags", async () => {
    const id = await s.ask("/denied");
    const release = stage.proxy.hold("mcpapprovals");
    await s.decide(id, "deny", "manager", "Not on a Friday.");
    assert.equal((await resolve(MANAGER, id).finally(release)).status, 409);
    await assert.rejects(s.decide(id, "approve"), /already decided/);
    await assert.rejects(s.patchAs("manager", [], id, { spec: { decision: null } }), /already decided/);
    assert.match((await s.write("/denied")).result.content[0].text, /Not on a Friday/);
    await isRefused("/denied");
    await until(() =>
      stage.operator.stdout.split("\n").some((line) => line.includes(id) && line.includes("ToolApprovalDenied")),
    );

    const other = await s.ask("/denied-by-rest");
    assert.equal((await resolve(MANAGER, other, "deny")).status, 200);
    await assert.rejects(s.decide(other, "approve"), /is Denied/);
  });

  await t.test("changed, newly denied and expired calls never reach the server", async () => {
    const id = await s.ask("/approved");
    await s.decide(id, "approve");
    await s.becomes(id, "Approved");
    await isRefused("/changed");
    await s.setPolicy(["write_file"]);
    await isRefused("/approved");

    await s.setPolicy([], { timeout: "2s" });
    const late = await s.ask("/late");
    await s.becomes(late, "Expired");
    await assert.rejects(s.decide(late, "approve"), /is Expired/);
    await isRefused("/late");
  });

  await t.test("a webhook whose URL is in a Secret gets a link to the approval", async () => {
    let message = "";
    const chat = createServer((request, response) => {
      request.on("data", (chunk) => (message += chunk)).on("end", () => response.end());
    });
    await once(chat.listen(0, "127.0.0.2"), "listening");
    t.after(() => chat.close().closeAllConnections());
    const url = `http://127.0.0.2:${(chat.address() as any).port}/hook`;
    await s.kubectl("create", "secret", "generic", "chat", `--from-literal=url=${url}`);
    await s.setPolicy([], { notify: [{ webhook: { secretRef: { name: "chat" } } }] });
    const id = await s.ask("/announced");
    await until(() => message.includes(`https://gate.example/#/inbox/${id}`));
  });

  await t.test("two sidecars, 20 racing repeats and operator restarts give one call", async () => {
    const race = () => Promise.all(Array.from({ length: 20 }, (_, i) => s.write("/raced", s.sidecars[i % 2])));
    const restart = async () => {
      stage.operator = await stage.launch();
      await until(async () => {
        const { body } = await api(MANAGER, `/mcp_servers/files.${s.namespace}/detail`);
        return body.replicas_detail.filter(({ acknowledged }) => acknowledged).length === 2;
      });
    };
    await race();
    const [{ metadata }, ...others] = await s.approvalsOf("/raced");
    assert.deepEqual(others, []);

    await stage.operator.stop("SIGTERM");
    await s.decide(metadata.name, "approve");
    await race();
    assert.equal(s.seen("/raced"), 0);

    await restart();
    const passed = (await race()).filter(({ result }) => result && !result.isError);
    assert.deepEqual([passed.length, s.seen("/raced")], [1, 1]);
    assert.equal((await s.becomes(metadata.name, "Used")).status.decision.by, "manager");

    const racing = race();
    await stage.operator.stop("SIGKILL");
    // Spares the wait for a dead leader's Lease.
    await cluster.kubectl(["delete", "leases", "--all", "-n", "hangar-system"]);
    await Promise.all([racing, restart()]);
    await race();
    assert.equal(s.seen("/raced"), 1);
  });

  await t.test("a policy that only warns is not in force", async () => {
    const id = await s.ask("/warned");
    await setAdmission(["Warn"], id);
    await s.patchAs("clerk", [], id, { spec: { decision: { verdict: "approve", by: "manager" } } });
    await eventually(async () => assert.match((await s.get("approval", id)).status.message, /admission policy/));
    await setAdmission(["Deny"], id);
    await isRefused("/warned");
  });
});
