import { isObject, type JsonObject, stringOrEmpty } from "../../lib/mcp/json.ts";
import { exactBody, type Notification, notification, type Request } from "../../lib/mcp/message.ts";
import { ERROR, META } from "../../lib/mcp/protocol.ts";
import { targetsOf } from "../../lib/mcp/targets.ts";
import type { Call } from "../../policy/call.ts";
import { parseTarget, targetOf } from "../../policy/flat-names.ts";
import { parseOuterUri, withOuter } from "./content-names.ts";
import type { Reply } from "./conversation.ts";
import type { ListKind } from "./cached-list.ts";
import { subscribe } from "./server-streams.ts";
import { errorReply, refuseUnknown, replyTo } from "./replies.ts";
import { flatServers } from "./tool-methods.ts";
import type { Visit } from "./router.ts";

// The servers' prompts and resources, as a front door serves them.

const MAX_SUBSCRIPTIONS = 256;
const SERVED_LISTS = ["tools", "prompts", "resources"];

const OUTER: Record<Exclude<ListKind, "tools">, (server: string, entry: JsonObject) => unknown> = {
  prompts: (server, prompt) => ({ ...prompt, name: targetOf(server, String(prompt.name)) }),
  resources: (server, resource) => withOuter(server, resource),
  resourceTemplates: (server, template) => withOuter(server, template, "uriTemplate"),
};

/** Clients refuse a whole list for one entry that lacks these, which would cost them every other server's. */
const NEEDED = { prompts: ["name"], resources: ["name", "uri"], resourceTemplates: ["name", "uriTemplate"] };

export async function listContent(visit: Visit, kind: keyof typeof OUTER): Promise<Reply> {
  const found = await visit.gather(kind, visit.reachable());
  const entries = found.flatMap(({ link, listing }) =>
    listing.entries
      .filter((entry) => NEEDED[kind].every((field) => typeof entry[field] === "string"))
      .map((entry) => OUTER[kind](link.member.id, entry)),
  );
  return { result: { [kind]: entries } };
}

/** Which server a request is for, and what it names there. */
function innerOf({ prompt, uris }: Call): { server: string; name?: string; uri?: string } | undefined {
  if (prompt === undefined) return parseOuterUri(uris?.[0]);
  const { server, tool: name } = parseTarget(prompt);
  return name === "" ? undefined : { server, name };
}

/** For `prompts/get`, `resources/read` and `completion/complete`. */
export async function fetchContent(visit: Visit, request: Request): Promise<Reply> {
  const { method } = request;
  const call = { method, ...targetsOf(method, request.params) };
  const inner = innerOf(call);
  if (!inner) return refuseUnknown(visit, request, call);
  const { server, ...named } = inner;
  const ref = { type: named.name === undefined ? "ref/resource" : "ref/prompt", ...named };
  const params = { ...request.params, ...(method === "completion/complete" ? { ref } : named) };
  const passesInput = visit.operation.isStateless;
  const outcome = await visit.pass(
    server,
    { method, prompt: named.name },
    JSON.stringify(params),
    visit.signal,
    async ({ conversation }, errand) =>
      exactBody(await conversation.request({ ...errand, method, params, passesInput })),
  );
  return replyTo(request, call, outcome);
}

export async function subscribeTo(visit: Visit, request: Request, outer: string): Promise<Reply> {
  const { subscriptions } = visit.operation.presence;
  const call = { method: request.method, uris: [outer] };
  const inner = parseOuterUri(outer);
  if (!inner) return refuseUnknown(visit, request, call);
  if (!subscriptions.hasRoomFor(outer, MAX_SUBSCRIPTIONS)) {
    const why = `the limit of ${MAX_SUBSCRIPTIONS} subscriptions is reached`;
    await visit.refuse(why);
    return errorReply(ERROR.refused, why);
  }
  const outcome = await subscriptions.add(outer, (claim) =>
    visit.pass(
      inner.server,
      { method: request.method },
      JSON.stringify({ uri: inner.uri }),
      visit.signal,
      ({ conversation, peer }, errand) => subscribe(conversation, inner.uri, { ...errand, peer }, claim),
    ),
  );
  return replyTo(request, call, outcome);
}

export function unsubscribeFrom({ operation: { presence } }: Visit, outer: unknown): Reply {
  presence.subscriptions.end(stringOrEmpty(outer));
  return { result: {} };
}

/** Serves `subscriptions/listen` until the client hangs up. */
export async function listen(visit: Visit, request: Request): Promise<Reply> {
  const { operation, signal } = visit;
  const { presence } = operation;
  const asked = isObject(request.params.notifications) ? request.params.notifications : {};
  const uris = [...new Set(targetsOf(request.method, request.params).uris)];
  const lists = SERVED_LISTS.filter((list) => asked[`${list}ListChanged`] === true);
  const send = ({ method, params }: Notification): void =>
    operation.send(notification(method, { ...params, _meta: { [META.subscriptionId]: request.id } }));
  const isWanted = ({ method, params }: Notification): boolean =>
    lists.some((list) => method === `notifications/${list}/list_changed`) ||
    uris.some((uri) => stringOrEmpty(params.uri).startsWith(uri));

  let isAcknowledged = false;
  const stopListening = presence.listen((message) => isAcknowledged && isWanted(message) && send(message));
  const ended = new Promise((resolve) => signal.addEventListener("abort", resolve)).then(() => {
    stopListening();
    // Another stream of the same caller may want the same resources.
    if (!presence.isListenedTo) presence.subscriptions.endAll();
  });
  const refusal = (await Promise.all(uris.map((uri) => subscribeTo(visit, request, uri)))).find(({ error }) => error);
  if (refusal) return refusal;
  const isToolsOnly = lists.every((list) => list === "tools");
  if (lists.length > 0)
    for (const link of visit.reachable(isToolsOnly ? flatServers(visit.snapshot) : undefined)) presence.with(link);

  const granted = {
    ...Object.fromEntries(lists.map((list) => [`${list}ListChanged`, true])),
    ...(uris.length > 0 && { resourceSubscriptions: uris }),
  };
  send(notification("notifications/subscriptions/acknowledged", { notifications: granted }));
  isAcknowledged = true;
  await ended;
  return { result: {} };
}
