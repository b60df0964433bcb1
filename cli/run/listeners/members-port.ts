import type { Server } from "node:http";
import { createMcpServer, type Endpoint } from "../../../gateway/transport/http-server.ts";
import { Rejection } from "../../../gateway/request/rejection.ts";
import type { Gateway } from "../../../gateway/sidecar/gateway.ts";
import { isAssertion } from "../../../lib/auth/assertion.ts";
import { errorResponse } from "../../../lib/mcp/message.ts";
import { ERROR } from "../../../lib/mcp/protocol.ts";

const WHY = "this port serves only the gateway that hangar run --stdio has started";

/** The member verifies the assertion. It would also take the callers of its own `auth`, anonymous ones too. */
function forAssertionsOnly(member: Gateway): Endpoint {
  return {
    handle(request, response) {
      if (isAssertion(request.headers.authorization ?? "")) return member.http.handle(request, response);
      member.transport.errors.record(new Rejection("gateway-only", WHY), false, () => {
        response
          .writeHead(403, { "content-type": "application/json" })
          .end(errorResponse(undefined, ERROR.refused, WHY).text);
      });
    },
    handleMetadata: (_request, response) => void response.writeHead(404).end(),
  };
}

/** Where an MCPGateway on stdio reaches its members. Nobody asked for this port, so it opens nothing to anybody else. */
export function createMembersServer(memberAt: (path: string) => Gateway | undefined): Server {
  return createMcpServer((path) => {
    const member = memberAt(path);
    return member && forAssertionsOnly(member);
  });
}
