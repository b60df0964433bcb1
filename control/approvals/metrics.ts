import { Counter, type Registry } from "prom-client";

/** MCP Hangar's name for approvals that wait in its API. Every approval here does; webhooks come on top. */
export const CHANNEL = "event_stream";

export interface ApprovalMetrics {
  requests: Counter<"channel">;
  deliveries: Counter<"channel" | "outcome">;
  decisions: Counter<"channel" | "decision">;
}

export function approvalMetrics(registry: Registry): ApprovalMetrics {
  const counter = <Label extends string>(name: string, help: string, labelNames: Label[]): Counter<Label> =>
    new Counter({ name: `mcp_hangar_approval_${name}_total`, help, labelNames, registers: [registry] });
  return {
    requests: counter("requests", "Approvals asked for. A repeat that joins one is not counted.", ["channel"]),
    deliveries: counter(
      "deliveries",
      "Announcements of approvals, by outcome: sent, failed, or not_notified if no webhook applies.",
      ["channel", "outcome"],
    ),
    decisions: counter("decisions", "Approvals that ended, by decision: granted, denied or expired.", [
      "channel",
      "decision",
    ]),
  };
}
