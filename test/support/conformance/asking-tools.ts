import { randomBytes } from "node:crypto";
import {
  createRequestStateCodec,
  inputRequired,
  inputResponse,
  type McpServer,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { z } from "zod";
import { says, text } from "./content.ts";

export const requestState = createRequestStateCodec<{ round: number }>({ key: randomBytes(32) });

export const form = (message: string, properties: Record<string, any>, required = Object.keys(properties)) =>
  inputRequired.elicit({ message, requestedSchema: { type: "object", properties, required } });

const sample = (prompt: string) =>
  inputRequired.createMessage({ messages: [{ role: "user", content: text(prompt) }], maxTokens: 100 });

const string = { type: "string" };
const nameForm = form("What is your name?", { name: string });
const confirmation = { confirm: form("Please confirm", { ok: { type: "boolean" } }) };

const DEFAULTS = {
  name: { type: "string", default: "John Doe" },
  age: { type: "integer", default: 30 },
  score: { type: "number", default: 95.5 },
  status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
  verified: { type: "boolean", default: true },
};

const options = ["option1", "option2", "option3"];
const titled = ["value1", "value2", "value3"].map((value) => ({ const: value, title: value.toUpperCase() }));
const ENUMS = {
  untitledSingle: { type: "string", enum: options },
  titledSingle: { type: "string", oneOf: titled },
  legacyEnum: { type: "string", enum: ["opt1", "opt2", "opt3"], enumNames: ["One", "Two", "Three"] },
  untitledMulti: { type: "array", items: { type: "string", enum: options } },
  titledMulti: { type: "array", items: { anyOf: titled } },
};

export function isAnswered({ mcpReq }: ServerContext, inputRequests: object) {
  return Object.keys(inputRequests).every((key) => inputResponse(mcpReq.inputResponses, key).kind !== "missing");
}

/** With sessions the SDK turns the input requests into requests of the server's own. */
function ask(context: ServerContext, inputRequests: Record<string, any>) {
  if (!isAnswered(context, inputRequests)) return inputRequired({ inputRequests });
  return says(`Answers: ${JSON.stringify(context.mcpReq.inputResponses)}`);
}

/** Asks one set of input requests a round, and keeps its place in signed state. */
async function askInRounds(context: ServerContext, ...rounds: Record<string, any>[]) {
  const asked = context.mcpReq.requestState<{ round: number }>()?.round;
  const round = asked === undefined ? 0 : asked + Number(isAnswered(context, rounds[asked]));
  if (round === rounds.length) return says(`state-ok: ${JSON.stringify(context.mcpReq.inputResponses)}`);
  return inputRequired({ inputRequests: rounds[round], requestState: await requestState.mint({ round }) });
}

function askWhatTheClientCanAnswer(context: ServerContext) {
  const capabilities = (context.mcpReq.envelope as any)?.["io.modelcontextprotocol/clientCapabilities"];
  return ask(context, {
    ...(capabilities?.sampling && { greeting: sample("Generate a greeting") }),
    ...(capabilities?.elicitation && { user_name: nameForm }),
  });
}

const TOOLS: Record<string, (context: ServerContext) => any> = {
  elicitation_sep1034_defaults: (context) => ask(context, { details: form("Check these", DEFAULTS, []) }),
  elicitation_sep1330_enums: (context) => ask(context, { choices: form("Choose", ENUMS, []) }),
  missing_capability: (context) => ask(context, { greeting: sample("Generate a greeting") }),
  streaming_elicitation: (context) => ask(context, { user_name: nameForm }),
  input_required_result_elicitation: (context) => ask(context, { user_name: nameForm }),
  input_required_result_sampling: (context) =>
    ask(context, { capital_question: sample("What is the capital of France?") }),
  input_required_result_list_roots: (context) => ask(context, { client_roots: inputRequired.listRoots() }),
  input_required_result_request_state: (context) => askInRounds(context, confirmation),
  input_required_result_tampered_state: (context) => askInRounds(context, confirmation),
  input_required_result_multiple_inputs: (context) =>
    askInRounds(context, {
      user_name: nameForm,
      greeting: sample("Generate a greeting"),
      client_roots: inputRequired.listRoots(),
    }),
  input_required_result_multi_round: (context) =>
    askInRounds(context, { step1: nameForm }, { step2: form("What is your favorite color?", { color: string }) }),
  input_required_result_capabilities: askWhatTheClientCanAnswer,
};

/** The tools that need a sample, a form or the roots from the client. */
export function addAskingTools(server: McpServer) {
  for (const [name, handler] of Object.entries(TOOLS)) {
    server.registerTool(`test_${name}`, { description: `Exercises ${name}.` }, handler);
  }
  server.registerTool(
    "test_sampling",
    { description: "Asks the client's model.", inputSchema: z.object({ prompt: z.string() }) },
    ({ prompt }, context) => ask(context, { answer: sample(prompt) }),
  );
  server.registerTool(
    "test_elicitation",
    { description: "Asks the user.", inputSchema: z.object({ message: z.string() }) },
    ({ message }, context) => ask(context, { user: form(message, { username: string, email: string }) }),
  );
}
