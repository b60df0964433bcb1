import type { AccessRules } from "../crds/guards.ts";
import type { Call, Caller, Facts, Gate, Verdict } from "./call.ts";
import { namesTool, parseTarget, targetOf } from "./flat-names.ts";
import { namesCaller, judgeAccess } from "./gates/access.ts";
import { denyAllGate } from "./gates/deny-all.ts";
import { stalenessGate } from "./gates/staleness.ts";
import { forTenant } from "./gates/subjects.ts";
import { globList } from "./match/glob.ts";
import { MODES } from "./modes.ts";
import { quote } from "./quote.ts";
import { roleAllows, rolesOf } from "./roles.ts";
import type { GatewaySnapshot } from "./snapshot.ts";

// What an MCPGateway decides before it passes a call on. It gives only refusals: the server's sidecar gives the rest.

function refusal(gate: Gate, rule: string, reason: string): Verdict {
  return { effect: "deny", gate, rule: { source: `default:${rule}` }, reasons: [reason] };
}

/** A principal declared on stdio turns auth on, as an `auth` block does. */
export function isAuthOn({ auth }: GatewaySnapshot, caller: Caller | undefined): boolean {
  return auth !== undefined || caller !== undefined;
}

export function hasPermission({ auth }: GatewaySnapshot, caller: Caller | undefined, permission: string): boolean {
  const roles = caller ? [...(caller.roles ?? []), ...(auth ? rolesOf(auth, caller) : [])] : [];
  return roles.some((role) => roleAllows(role, permission));
}

export function unknownAtGateway(what: string): Verdict {
  return refusal("unknown", "unknown-target", `${what} is not served by this MCPGateway`);
}

function invokeGate(snapshot: GatewaySnapshot, { caller, tool = "" }: Call): Verdict | undefined {
  if (
    !MODES[snapshot.front.mode].needsInvokePermission ||
    !isAuthOn(snapshot, caller) ||
    hasPermission(snapshot, caller, "tool:invoke")
  )
    return undefined;
  const reason = caller
    ? `Not authorized to invoke tool ${quote(tool)}: tool:invoke permission required`
    : "Authentication required to invoke tools";
  return refusal("auth", "permission", reason);
}

function tenantGate({ front }: GatewaySnapshot, { caller }: Call): Verdict | undefined {
  if (MODES[front.mode].servesTenantless || caller?.tenant !== undefined) return undefined;
  return refusal("access", "no-tenant", "a front door serves no caller that has no tenant");
}

export function namesServer(patterns: readonly string[], server: string): boolean {
  return globList(patterns.map((pattern) => parseTarget(pattern).server))(server) !== undefined;
}

function closesServer(scope: Pick<AccessRules, "allow" | "deny"> | undefined, server: string): boolean {
  const whole = scope?.deny?.filter((pattern) => pattern === "*" || parseTarget(pattern).tool === "*") ?? [];
  return namesServer(whole, server) || (scope?.allow !== undefined && !namesServer(scope.allow, server));
}

/** Prompts and resources go with the tools: a caller whom tool access gives nothing of a server gets none of them. */
function serverGate({ guards }: GatewaySnapshot, server: string, caller: Caller | undefined): Verdict | undefined {
  const rules = guards?.toolAccess;
  const isGranted =
    rules?.grants?.some(
      ({ subjects, allow }) => caller && subjects.some((who) => namesCaller(who, caller)) && namesServer(allow, server),
    ) ?? true;
  if (isGranted && !closesServer(rules, server) && !closesServer(forTenant(rules?.tenants, caller), server))
    return undefined;
  return refusal("access", "server-not-granted", `tool access gives this caller nothing of server ${quote(server)}`);
}

/** An allow must match part by part. A deny is one glob, whose `*` can run on to a slash in the tool's name. */
function toolGate(snapshot: GatewaySnapshot, server: string, tool: string, call: Call): Verdict | undefined {
  return judgeAccess(snapshot, { ...call, tool: targetOf(server, tool) }, (allow) => namesTool(allow, server, tool));
}

/** The gates of a server name an MCPServer as their source. */
function attributedToGateway(verdict: Verdict | undefined): Verdict | undefined {
  return (
    verdict && {
      ...verdict,
      rule: { ...verdict.rule, source: verdict.rule.source.replace(/^MCPServer\//, "MCPGateway/") },
    }
  );
}

/** Whether the caller may see this of the server. With no tool, whether it may see the server at all. */
export function refusalToShow(
  snapshot: GatewaySnapshot,
  server: string,
  call: Call,
  facts: Facts,
): Verdict | undefined {
  const { tool, caller } = call;
  return attributedToGateway(
    denyAllGate(snapshot) ??
      stalenessGate(snapshot, call, facts, []) ??
      tenantGate(snapshot, call) ??
      (tool === undefined ? serverGate(snapshot, server, caller) : toolGate(snapshot, server, tool, call)),
  );
}

export function refusalToPass(
  snapshot: GatewaySnapshot,
  server: string,
  call: Call,
  facts: Facts,
): Verdict | undefined {
  return invokeGate(snapshot, call) ?? refusalToShow(snapshot, server, call, facts);
}
