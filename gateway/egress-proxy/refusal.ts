import { STATUS_CODES } from "node:http";
import type { Verdict } from "../../policy/call.ts";

/** A ruling against a connection, and what its client is told. */
export interface Refusal {
  status: number;
  ruling: Verdict;
  correlationId?: string;
}

export function builtInVerdict(name: string, reason: string): Verdict {
  return { effect: "deny", gate: "network", rule: { source: `default:${name}` }, reasons: [reason] };
}

export function refusal(status: number, name: string, reason: string): Refusal {
  return { status, ruling: builtInVerdict(name, reason) };
}

export function replyTo({ status, ruling, correlationId }: Refusal): { headers: Record<string, string>; body: string } {
  const body = `Hangar Gate's egress proxy: ${ruling.reasons.join("; ")}\n`;
  const headers = {
    "content-type": "text/plain; charset=utf-8",
    "content-length": String(Buffer.byteLength(body)),
    connection: "close",
    ...(correlationId && { "x-correlation-id": correlationId }),
    ...(status === 407 && { "proxy-authenticate": 'Basic realm="hangar-gate"' }),
  };
  return { headers, body };
}

/** For a socket that the HTTP server has let go of. */
export function rawReplyTo(refused: Refusal): string {
  const { headers, body } = replyTo(refused);
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
  return `HTTP/1.1 ${refused.status} ${STATUS_CODES[refused.status]}\r\n${lines.join("")}\r\n${body}`;
}
