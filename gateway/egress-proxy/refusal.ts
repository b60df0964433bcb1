import { STATUS_CODES } from "node:http";
import type { Verdict } from "../../policy/call.ts";
import { deniedByDefault } from "../../policy/gates/own-rule.ts";

/** A verdict that denies a connection, with the HTTP status that its client gets. */
export interface ProxyRefusal {
  status: number;
  verdict: Verdict;
  correlationId?: string;
}

export function refusal(status: number, name: string, reason: string): ProxyRefusal {
  return { status, verdict: deniedByDefault("network", name, reason) };
}

export function replyTo({ status, verdict, correlationId }: ProxyRefusal): {
  headers: Record<string, string>;
  body: string;
} {
  const body = `Hangar Gate's egress proxy: ${verdict.reasons.join("; ")}\n`;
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
export function rawReplyTo(refused: ProxyRefusal): string {
  const { headers, body } = replyTo(refused);
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
  return `HTTP/1.1 ${refused.status} ${STATUS_CODES[refused.status]}\r\n${lines.join("")}\r\n${body}`;
}
