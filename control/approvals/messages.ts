import { quote } from "../../policy/quote.ts";
import type { Approval } from "./approval.ts";

/** @limit Characters of a name in a Slack message. The rest is cut. */
const MAX_SHOWN = 120;

// Neither form holds the arguments: a chat's readers have not been checked for approval:read or for their tenant.

export function linkTo({ id }: Approval, consoleUrl: string | undefined): string | undefined {
  return consoleUrl ? `${consoleUrl.replace(/\/+$/, "")}/#/inbox/${id}` : undefined;
}

export function jsonMessage(approval: Approval, link: string | undefined): object {
  const { call } = approval;
  return {
    event_type: "ToolApprovalRequested",
    approval_id: approval.id,
    provider_id: `${approval.server}.${approval.namespace}`,
    tool_name: call.tool,
    requested_by: call.caller?.id ?? null,
    tenant_id: call.caller?.tenant ?? null,
    requested_at: approval.requestedAt,
    expires_at: approval.expiresAt,
    rule: call.rule,
    policy_id: call.policyId ?? null,
    correlation_id: call.correlationId,
    approvers: call.quorum.approvers,
    url: link ?? null,
  };
}

/** Slack reads mentions and links from these three. */
function escaped(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** Short enough that, at ten characters an escape, it fits a field's 2,000. */
function shown(text: string): string {
  return escaped(quote(text.slice(0, MAX_SHOWN))) + (text.length > MAX_SHOWN ? " (cut)" : "");
}

/** What others wrote goes only into `plain_text`, where Slack applies no markup. */
export function slackMessage(approval: Approval, link: string | undefined): object {
  const { caller, tool, rule } = approval.call;
  const title = `A call to ${approval.server} in ${approval.namespace} needs approval`;
  const fields = [
    `Tool: ${shown(tool)}`,
    `Caller: ${caller ? shown(caller.id) : "anonymous"}`,
    ...(caller?.tenant === undefined ? [] : [`Tenant: ${shown(caller.tenant)}`]),
    `Held by: ${shown(rule.source)}`,
    `Expires: ${approval.expiresAt}`,
  ];
  const plain = (text: string): object => ({ type: "plain_text", text, emoji: false });
  const action = link
    ? `<${escaped(link)}|Review the arguments and decide>`
    : `Review it with \`hangar approvals show ${approval.id}\``;
  return {
    text: title,
    blocks: [
      { type: "section", text: plain(title), fields: fields.map(plain) },
      { type: "section", text: { type: "mrkdwn", text: action, verbatim: true } },
    ],
  };
}
