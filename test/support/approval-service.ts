import { setImmediate as tick } from "node:timers/promises";
import assert from "node:assert/strict";
import { pino } from "pino";
import { Registry } from "prom-client";
import { ApprovalService } from "../../control/approvals/service.ts";
import { controlPlaneOver } from "./control-plane.ts";
import { SidecarChannel } from "../../control/sidecar-channel.ts";
import { isPush } from "../../lib/channel/messages.ts";
import { ArgumentsKey } from "../../lib/record/arguments-key.ts";
import { canonicalJson, sha256 } from "../../policy/hash.ts";
import { server } from "./manifests.ts";

/** A store whose cache can be frozen, and whose next write can fail before or after it is stored. */
class MemoryStore {
  fleetNamespace = "hangar-system";
  truth = new Map<string, any>();
  frozen: any[] | undefined;
  fault: "before" | "after" | undefined;

  list() {
    return this.frozen ?? [...this.truth.values()];
  }
  freeze() {
    this.frozen = [...this.truth.values()];
  }
  /** A write by someone else, such as kubectl. */
  edit(id, change) {
    const current = this.truth.get(id);
    this.truth.set(id, { ...current, ...change, version: `${current.version}+` });
  }
  async read(_namespace, id) {
    const found = this.truth.get(id);
    await tick();
    return found;
  }
  async create(approval) {
    await tick();
    return this.#write({ ...approval, version: "v" });
  }
  async replace(approval) {
    await tick();
    if (this.truth.get(approval.id)?.version !== approval.version) return "conflict";
    return this.#write({ ...approval, version: `${approval.version}+` });
  }
  async remove({ id }) {
    this.truth.delete(id);
  }
  #write(approval) {
    const { fault } = this;
    this.fault = undefined;
    if (fault !== "before") this.truth.set(approval.id, approval);
    if (fault) throw new Error("connection reset");
    return approval;
  }
}

export const HOUR = 3600_000;

export function heldCall(name = "one", changes = {}): any {
  return {
    key: sha256(name),
    tool: "refund",
    argumentsHash: sha256(`arguments ${name}`),
    copy: '{"amount":9007199254740993}',
    concealed: [],
    caller: { id: "agent", issuer: "https://id.example", tenant: "acme" },
    correlationId: `call-${name}`,
    rule: { source: "MCPEgressPolicy/team-a/money", field: "tools.requireApproval", pattern: "refund" },
    reasons: ["tool 'refund' matched a require-approval rule"],
    quorum: { approvers: [], allowSelf: false },
    timeoutMs: HOUR,
    sources: ["MCPEgressPolicy/team-a/money"],
    ...changes,
  };
}

/** A control plane with its approval service, asked as a sidecar asks it. */
export async function startApprovalService(t, { store = new MemoryStore(), resources = {}, ...options }: any = {}) {
  const all = { servers: [server("files"), server("mail")], policies: [], groups: [], namespaces: [], ...resources };
  const lines: string[] = [];
  const logger = pino({}, { write: (line) => void lines.push(line) });
  const control = controlPlaneOver(
    {
      namespaces: () => ["team-a"],
      resources: () => all,
      isCurrent: async () => true,
      published: async () => undefined,
      publish: async () => {},
    },
    logger,
  );
  await control.compiler.refresh();
  const clock = { now: Date.now() };
  const records: any[] = [];
  const log = {
    isBroken: false,
    // As the real log does, it keeps what it cannot write yet.
    appendState: (record) => void records.push(JSON.parse(canonicalJson(record))),
    whenWritten(written) {
      written(!this.isBroken);
    },
  };
  const registry = new Registry();
  const argumentsKeyOf = (uid: string) => ArgumentsKey.derivedFrom(Buffer.from(uid));
  /** By `namespace/name`, the key `url` of each Secret. */
  const webhookUrls = new Map<string, string>();
  const read = async (_kind, namespace: string, name: string) => {
    const url = webhookUrls.get(`${namespace}/${name}`);
    return url === undefined ? undefined : new Map([["url", url]]);
  };
  const settings = {
    references: { read },
    compiler: control.compiler,
    store,
    argumentsKeyOf,
    logger,
    log,
    registry,
    trustedNetworks: [],
    now: () => clock.now,
    ...options,
  };
  const service = new ApprovalService(settings);
  const sidecars = new SidecarChannel({ ...control, signer: { sign: () => undefined }, approvals: service });
  t.after(() => Promise.all([service.stop(), control.stop()]));

  const ask = async (query, name = "files"): Promise<any> => {
    const { promise, resolve } = Promise.withResolvers<any>();
    const identity = { namespace: "team-a", serverUid: server(name).metadata.uid, replica: "pod" };
    sidecars.attach(identity, resolve).receive({ type: "approvalQuery", queryId: 7, query });
    const answer = await promise;
    assert.ok(isPush(answer) && answer.type === "approvalAnswer" && answer.queryId === 7);
    return answer.standing;
  };
  const step =
    (name) =>
    (approvalId, { key } = heldCall(), on = "files") =>
      ask({ step: name, approvalId, key, correlationId: "repeat" }, on);
  return {
    control,
    service,
    store: store as MemoryStore,
    webhookUrls,
    clock,
    records,
    log,
    logger,
    lines,
    open: (call = heldCall(), on = "files") => ask({ step: "open", call }, on),
    check: step("check"),
    claim: step("claim"),
    decide: (id, verdict, reason?) => service.decide(service.find(id)!, { verdict, by: "manager", reason }),
    count: async (name, labels = {}) => {
      const { values } = await registry.getSingleMetric(`mcp_hangar_approval_${name}_total`)!.get();
      return values
        .filter((one) => Object.entries(labels).every(([label, value]) => one.labels[label] === value))
        .reduce((sum, { value }) => sum + value, 0);
    },
  };
}
