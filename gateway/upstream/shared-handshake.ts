import { CLIENT_INFO, ownRequest } from "../../lib/mcp/client/negotiate.ts";
import { setAt } from "../../lib/mcp/json-edit.ts";
import type { Request, Response } from "../../lib/mcp/message.ts";
import { SESSION_REVISION } from "../../lib/mcp/protocol.ts";

const EARLIER_REVISIONS = new Set<unknown>(["2024-11-05", "2025-03-26", "2025-06-18"]);

/** Initializes a process as this client would. With none, the server is told that it can ask its client nothing. */
export function initializeRequest(client: Request | undefined): Request {
  const own = { protocolVersion: SESSION_REVISION, capabilities: {}, clientInfo: CLIENT_INFO };
  const { protocolVersion, capabilities, clientInfo } = client?.params ?? own;
  return ownRequest("initialize", { protocolVersion, capabilities, clientInfo });
}

/** The server's one answer, for a client that joins. An older client keeps its revision, or it would disconnect. */
export function answerFor({ id, params }: Request, answer: Response): Response {
  const { result } = answer;
  const text = setAt(answer.text, ["id"], id);
  const { protocolVersion } = params;
  if (!result || !EARLIER_REVISIONS.has(protocolVersion) || String(protocolVersion) >= String(result.protocolVersion))
    return { ...answer, id, text };
  return {
    ...answer,
    id,
    result: { ...result, protocolVersion },
    text: setAt(text, ["result", "protocolVersion"], protocolVersion),
  };
}
