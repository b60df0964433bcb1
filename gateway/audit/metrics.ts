import { Histogram } from "prom-client";
import type { UpstreamHealth } from "../../lib/channel/messages.ts";
import { metricFactory, registerDroppedLines } from "../../lib/metrics.ts";
import { type Labels, PrunedRegistry } from "../../lib/pruned-registry.ts";
import type { Finding, Verdict } from "../../policy/call.ts";
import type { Snapshot } from "../../policy/snapshot.ts";

const PREFIX = "mcp_hangar_";
const DURATION_BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];
const SERVER_STATE: Record<UpstreamHealth["state"], number> = { unknown: 1, up: 2, down: 3 };
/**
 * Long enough for the last counts of a replaced policy to be scraped.
 * @limit How long the series of an edited policy's earlier policy_id stay in the metrics.
 */
const RETIRED_POLICY_MS = 15 * 60_000;

/** A sidecar or an MCPGateway, and what it may have series of. */
interface Running {
  /** Two while it is being replaced. */
  instances: number;
  inForce: Labels[];
  /** Those in force, and their earlier rule sets for a while. */
  policies: Set<Labels>;
  members: Set<Labels[string]>;
}

/** The metrics of one process, which may run several sidecars and MCPGateways. */
export class GatewayMetrics {
  readonly registry = new PrunedRegistry();
  readonly #make = metricFactory(this.registry, PREFIX, "mcp_server");
  readonly toolCalls = this.#make.counter(
    "tool_calls_total",
    "Tool calls that were dispatched, by status: success or error.",
    ["tool", "status"],
  );
  readonly toolErrors = this.#make.counter("tool_call_errors_total", "Dispatched tool calls that failed.", [
    "tool",
    "error_type",
  ]);
  readonly enforced = this.#make.counter("egress_policy_enforced_total", "Calls that a policy refused.", [
    "action",
    "rule_kind",
    "policy_id",
  ]);
  readonly observed = this.#make.counter(
    "egress_policy_violations_observed_total",
    "Calls that a policy in Audit mode would have refused.",
    ["would_be_action", "policy_id"],
  );
  readonly refused = this.#make.counter("tool_calls_refused_total", "Requests that another gate refused.", ["gate"]);
  readonly omittedRefusals = this.#make.counter(
    "refusals_omitted_total",
    "Refusals of unauthenticated requests that were left out of the log for their rate.",
  );
  readonly capabilityViolations = this.#make.counter(
    "capability_violations_total",
    "Times that drift appeared or changed.",
    ["violation_type"],
  );
  readonly projectionWithdrawals = this.#make.counter(
    "projection_withdrawals_total",
    "Tool definitions that broke a rule, each counted once, by reason: invalid_x_mcp_header, duplicate_name, header_exposure_warn, header_exposure_withdraw or header_exposure_refuse.",
    ["reason"],
  );
  readonly paramValidationSkipped = this.#make.counter(
    "param_header_validation_skipped_total",
    "Calls with an Mcp-Param-* header, sent or due, that was not compared with the body, by reason: listing_failed, tool_not_listed, invalid_annotation, undeclared_header or legacy_protocol.",
    ["reason"],
  );
  readonly #accessDenied = this.#make.counter(
    "tool_access_denied_total",
    "Requests that an access rule refused, with the reason tool_not_in_access_policy.",
    ["tool", "reason"],
  );
  readonly #digestMismatches = this.#make.counter(
    "digest_mismatches_total",
    "Calls of a tool that did not match its pin, or had none.",
    ["tool", "enforcement"],
  );
  readonly #schemaViolations = this.#make.counter(
    "schema_violations_observed_total",
    "Arguments and results that broke their schema and were let through.",
    ["tool"],
  );
  readonly #resultsFiltered = this.#make.counter("tool_results_filtered_total", "Findings of the rules on results.", [
    "tool",
  ]);
  readonly forwardedCalls = this.#make.counter(
    "gateway_calls_total",
    "Calls of listed tools that an MCPGateway forwarded to a sidecar, by how they ended.",
    ["gateway", "tool", "status"],
  );
  readonly emptyProjections = this.#make.counter(
    "empty_projection_total",
    "Times that a front door had no upstream tool for a caller, by reason: no_identity, nothing_discovered, server_down, server_full or filtered.",
    ["reason"],
  );
  readonly toolDuration = new Histogram({
    name: `${PREFIX}tool_call_duration_seconds`,
    help: "Time from a tool call's verdict to its reply.",
    labelNames: ["mcp_server", "tool"],
    buckets: DURATION_BUCKETS,
    registers: [this.registry],
  });
  readonly #policies = this.#make.gauge("egress_policy_info", "1 for each policy in force.", [
    "policy",
    "mode",
    "policy_id",
  ]);
  readonly unavailable = this.#make.gauge("server_unavailable", "1 while a server is full or down.", [
    "gateway",
    "reason",
  ]);
  readonly stale = this.#make.gauge("snapshot_stale", "1 while it is cut off from the operator.");
  readonly #up = this.#make.gauge("mcp_server_up", "1 if the server answered the last listing of its tools.");
  readonly #state = this.#make.gauge("mcp_server_state", "1 initializing, 2 ready, 3 degraded.");
  readonly #running = new Map<Labels[string], Running>();

  constructor() {
    this.registry.pruneWhere((labels) => this.#isRemoved(labels));
    registerDroppedLines(this.registry);
  }

  /** `tool` must be from `ToolLabels`, never a caller's text. */
  countFinding(server: string, { eventType, details }: Finding, tool: string): void {
    const labels = { mcp_server: server, tool };
    if (eventType === "DigestMismatchEvent")
      this.#digestMismatches.inc({ ...labels, enforcement: String(details?.enforcement) });
    else if (eventType === "SchemaViolationObserved") this.#schemaViolations.inc(labels);
    else if (eventType === "ToolResultFiltered") this.#resultsFiltered.inc(labels);
  }

  countAccessDenial(server: string, { gate }: Verdict, tool: string): void {
    if (gate === "access") this.#accessDenied.inc({ mcp_server: server, tool, reason: "tool_not_in_access_policy" });
  }

  setHealth(server: string, { state }: UpstreamHealth): void {
    this.#up.set({ mcp_server: server }, state === "up" ? 1 : 0);
    this.#state.set({ mcp_server: server }, SERVER_STATE[state]);
  }

  addServer(server: string): void {
    const running = this.#running.get(server) ?? { instances: 0, inForce: [], policies: new Set(), members: new Set() };
    running.instances++;
    this.#running.set(server, running);
  }

  setSnapshot(server: string, snapshot: Snapshot | undefined): void {
    const running = this.#running.get(server);
    if (!running) return;
    for (const labels of running.inForce) this.#policies.remove(labels);
    // With no snapshot nothing is in force, but nothing has been removed either.
    if (!snapshot) return;
    const current = snapshot.policies.map(({ source, ruleSet, policyId }) => ({
      mcp_server: server,
      policy: source,
      mode: ruleSet.mode,
      policy_id: policyId,
    }));
    for (const labels of current) this.#policies.set(labels, 1);
    for (const labels of running.policies) {
      const successor = current.find(({ policy }) => policy === labels.policy);
      if (!successor || successor.policy_id === labels.policy_id) running.policies.delete(labels);
      else if (running.inForce.includes(labels))
        setTimeout(() => running.policies.delete(labels) && void this.registry.prune(), RETIRED_POLICY_MS).unref();
    }
    for (const labels of current) running.policies.add(labels);
    running.inForce = current;
    running.members = new Set(snapshot.front?.members.map(({ id }) => id));
  }

  forgetServer(server: string): void {
    const running = this.#running.get(server);
    if (running && --running.instances === 0) this.#running.delete(server);
  }

  #isRemoved({ mcp_server, gateway, policy_id }: Labels): boolean {
    const running = this.#running.get(gateway || mcp_server);
    if (!running) return true;
    if (gateway) return !running.members.has(mcp_server);
    return Boolean(policy_id) && !running.policies.values().some((labels) => labels.policy_id === policy_id);
  }
}
