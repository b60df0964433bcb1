import { McpServer } from "@modelcontextprotocol/server";
import { addAskingTools, requestState } from "./asking-tools.ts";
import { addPlainTools, type ChangeNotifier } from "./plain-tools.ts";
import { addPrompts } from "./prompts.ts";
import { addResources } from "./resources.ts";

/** All that the conformance suite asks of a server. With no `notifier`, changes go out on its own connection. */
export function conformanceServer(notifier?: ChangeNotifier, instructions?: string): McpServer {
  const server = new McpServer(
    { name: "conformance-server", version: "1.0.0" },
    {
      capabilities: { logging: {}, resources: { subscribe: true } },
      instructions,
      requestState: { verify: requestState.verify },
    },
  );
  addPlainTools(
    server,
    notifier ?? {
      toolsChanged: () => server.sendToolListChanged(),
      promptsChanged: () => server.sendPromptListChanged(),
    },
  );
  addAskingTools(server);
  addPrompts(server);
  addResources(server);
  return server;
}
