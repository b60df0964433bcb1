import type { ListKind } from "../../lib/mcp/client/paginate.ts";
import { isObject, type JsonObject, stringOrEmpty } from "../../lib/mcp/json.ts";
import { type Body, exactBody, type Notification, notification, type Request } from "../../lib/mcp/message.ts";
import { ERROR, META, type NotificationMethod, type RequestMethod } from "../../lib/mcp/protocol.ts";
import { targetsOf } from "../../lib/mcp/targets.ts";
import type { Call } from "../../policy/call.ts";
import { parseTarget, targetOf } from "../../policy/flat-names.ts";
import { parseOuterUri, withOuter } from "./content-names.ts";
import { isBlockedUpdate } from "./blocked-credentials.ts";
import { forward } from "./forward.ts";
import { listServers, type ServerListing } from "./listings.ts";
import { errorReply, refuseUnknown, replyTo } from "./replies.ts";
import type { Router } from "./router.ts";
import { subscribe } from "./resource-subscription.ts";

// The servers' prompts and resources, as a front door serves them.

const SERVED_LISTS = ["tools", "prompts", "resources"];

const OUTER: Record<Exclude<ListKind, "tools">, (server: string, entry: JsonObject) => unknown> = {
  prompts: (server, prompt) => ({ ...prompt, name: targetOf(server, String(prompt.name)) }),
  resources: (server, resource) => withOuter(server, resource),
  resourceTemplates: (server, template) => withOuter(server, template, "uriTemplate"),
};

/** Clients refuse a whole list for one entry that lacks these, which would cost them every other server's. */
const NEEDED = { prompts: ["name"], resources: ["name", "uri"], resourceTemplates: ["name", "uriTemplate"] };

export function mergeLists(kind: keyof typeof OUTER, servers: readonly ServerListing[]): unknown[] {
  return servers.flatMap(({ member, listing }) =>
    listing.entries
      .filter((entry) => NEEDED[kind].every((field) => typeof entry[field] === "string"))
      .map((entry) => OUTER[kind](member.id, entry)),
  );
}

export async function listContent(router: Router, kind: keyof typeof OUTER): Promise<Body> {
  return { result: { [kind]: mergeLists(kind, await listServers(router, kind)) } };
}

/** Which server a request is for, and what it names there. */
function innerOf({ prompt, uris }: Call): { server: string; name?: string; uri?: string } | undefined {
  if (prompt === undefined) return parseOuterUri(uris?.[0]);
  const { server, tool: name } = parseTarget(prompt);
  return name === "" ? undefined : { server, name };
}

/** For `prompts/get`, `resources/read` and `completion/complete`. */
export async function fetchContent(router: Router, request: Request): Promise<Body> {
  const method = request.method as RequestMethod;
  const call = { method, ...targetsOf(method, request.params) };
  const inner = innerOf(call);
  if (!inner) return refuseUnknown(router, request, call);
  const { server, ...named } = inner;
  const ref = { type: named.name === undefined ? "ref/resource" : "ref/prompt", ...named };
  const params = { ...request.params, ...(method === "completion/complete" ? { ref } : named) };
  const passesInput = router.operation.isStateless;
  const destination = { server, call: { method, ...targetsOf(method, params) }, payloadText: JSON.stringify(params) };
  const result = await forward(router, destination, router.operation.signal, async ({ client }, options) =>
    exactBody(await client.request({ ...options, method, params, passesInput })),
  );
  return replyTo(request, call, result);
}

export async function subscribeTo(router: Router, request: Request, outer: string): Promise<Body> {
  const { subscriptions } = router.operation.session;
  const call = { method: request.method, uris: [outer] };
  const inner = parseOuterUri(outer);
  if (!inner) return refuseUnknown(router, request, call);
  const holders = router.holdersAt(router.idOf(inner.server));
  const why = subscriptions.whyNoRoom(outer, holders);
  if (why) {
    await router.recordInvalid(why);
    return errorReply(ERROR.refused, why);
  }
  const { server, uri } = inner;
  const destination = { server, call: { method: request.method, uris: [uri] }, payloadText: JSON.stringify({ uri }) };
  const result = await subscriptions.add(outer, holders, (subscription) =>
    forward(router, destination, router.operation.signal, ({ client, peer }, options) =>
      subscribe(client, uri, { ...options, peer }, subscription),
    ),
  );
  return replyTo(request, call, result);
}

export function unsubscribeFrom({ operation: { session } }: Router, outer: unknown): Body {
  session.subscriptions.end(stringOrEmpty(outer));
  return { result: {} };
}

/** Serves `subscriptions/listen` until the client hangs up. */
export async function listen(router: Router, request: Request): Promise<Body> {
  const { operation } = router;
  const { session, signal } = operation;
  const asked = isObject(request.params.notifications) ? request.params.notifications : {};
  const uris = [...new Set(targetsOf(request.method, request.params).uris)];
  const lists = SERVED_LISTS.filter((list) => asked[`${list}ListChanged`] === true);
  const send = ({ method, params }: Notification): void =>
    operation.send(
      notification(method as NotificationMethod, { ...params, _meta: { [META.subscriptionId]: request.id } }),
    );
  const isWanted = ({ method, params }: Notification): boolean =>
    lists.some((list) => method === `notifications/${list}/list_changed`) ||
    uris.some((uri) => stringOrEmpty(params.uri).startsWith(uri));

  let isAcknowledged = false;
  const stopListening = session.addListener(
    (message) =>
      isAcknowledged && isWanted(message) && !isBlockedUpdate(router.parts, message, router.caller) && send(message),
  );
  const ended = new Promise((resolve) => signal.addEventListener("abort", resolve)).then(() => {
    stopListening();
    // Another stream of the same caller may want the same resources.
    if (!session.hasListeners) session.subscriptions.endAll();
  });
  const refusal = (await Promise.all(uris.map((uri) => subscribeTo(router, request, uri)))).find(({ error }) => error);
  if (refusal) return refusal;

  const granted = {
    ...Object.fromEntries(lists.map((list) => [`${list}ListChanged`, true])),
    ...(uris.length > 0 && { resourceSubscriptions: uris }),
  };
  send(notification("notifications/subscriptions/acknowledged", { notifications: granted }));
  isAcknowledged = true;
  await ended;
  return { result: {} };
}
