import { isObject, type JsonObject } from "../../lib/mcp/json.ts";

// A front door serves the resources of many servers, so each URI names its server. The server's own URI follows
// unchanged, which keeps a template's variables working.

export function outerUri(server: string, uri: string): string {
  return `hangar://${server}/${uri}`;
}

export function parseOuterUri(outer: unknown): { server: string; uri: string } | undefined {
  const [, server, uri] = (typeof outer === "string" && /^hangar:\/\/([^/]+)\/(.*)$/s.exec(outer)) || [];
  return server === undefined || uri === undefined ? undefined : { server, uri };
}

export function withOuter(server: string, holder: unknown, field = "uri"): unknown {
  return isObject(holder) && typeof holder[field] === "string"
    ? { ...holder, [field]: outerUri(server, holder[field]) }
    : holder;
}

function inBlock(server: string, block: unknown): unknown {
  if (!isObject(block)) return block;
  if (block.type === "resource") return { ...block, resource: withOuter(server, block.resource) };
  return block.type === "resource_link" ? withOuter(server, block) : block;
}

/** The result of a tool call, a prompt or a read, with the URIs that MCP defines in it made readable from outside. */
export function withOuterUris(server: string, result: JsonObject): JsonObject {
  const { content, contents, messages } = result;
  const inMessage = (message: unknown): unknown =>
    isObject(message) ? { ...message, content: inBlock(server, message.content) } : message;
  return {
    ...result,
    ...(Array.isArray(content) && { content: content.map((block) => inBlock(server, block)) }),
    ...(Array.isArray(contents) && { contents: contents.map((each) => withOuter(server, each)) }),
    ...(Array.isArray(messages) && { messages: messages.map(inMessage) }),
  };
}
