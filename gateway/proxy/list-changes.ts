import { isDeepStrictEqual } from "node:util";
import { isObject } from "../../lib/mcp/json.ts";
import { type Id, notification } from "../../lib/mcp/message.ts";
import { META } from "../../lib/mcp/protocol.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import type { Responder } from "../request/context.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { ListName, Session, Sessions } from "../sessions/sessions.ts";
import { showsTool } from "./filters/list-filter.ts";
import type { Reader } from "./filters/result-filter.ts";

interface Subscription extends Reader {
  id: Id;
  granted: unknown;
}

function tell(responder: Responder, list: ListName, subscriptionId?: Id): void {
  const params = subscriptionId === undefined ? {} : { _meta: { [META.subscriptionId]: subscriptionId } };
  responder.frame({ event: "message", data: notification(`notifications/${list}/list_changed`, params).text });
}

/** What decides which prompts, or which resources, are listed. */
function rulesOn(list: "prompts" | "resources", snapshot: Snapshot): unknown {
  const { closures, blocks = [], guards, defaultDenyContent } = snapshot;
  const withdrawn = list === "prompts" ? "withdrawnPrompts" : "withdrawnResources";
  const projection = guards?.toolProjection;
  return [
    closures.length > 0,
    defaultDenyContent,
    blocks.filter(({ tools }) => !tools),
    list === "prompts" ? guards?.promptAccess : guards?.resourceAccess,
    projection?.[withdrawn],
    Object.entries(projection?.tenantOverrides ?? {}).flatMap(
      ([tenant, lists]) => lists[withdrawn]?.map((name) => [tenant, name]) ?? [],
    ),
  ];
}

/** Tells live clients when a change of rules changes what they would be listed. The server cannot know that. */
export class ListChanges {
  readonly #sessions: Sessions;
  readonly #catalog: Catalog;
  readonly #subscriptions = new Map<Responder, Subscription>();

  constructor(sessions: Sessions, catalog: Catalog) {
    this.#sessions = sessions;
    this.#catalog = catalog;
  }

  /** For a `subscriptions/listen` stream, once the server has said what it grants. */
  subscribe(responder: Responder, subscription: Subscription): void {
    this.#subscriptions.set(responder, subscription);
  }

  unsubscribe(responder: Responder): void {
    this.#subscriptions.delete(responder);
  }

  /** Sends what the session missed while it had no stream. */
  catchUp(session: Session, responder: Responder): void {
    for (const list of session.untold) tell(responder, list);
    session.untold.clear();
  }

  announce(before: Snapshot, after: Snapshot): void {
    const forAll = (["prompts", "resources"] as const).filter(
      (list) => !isDeepStrictEqual(rulesOn(list, before), rulesOn(list, after)),
    );
    const changedFor = (reader: Reader): ListName[] =>
      this.#toolsDiffer(reader, before, after) ? ["tools", ...forAll] : forAll;
    for (const session of this.#sessions.all()) {
      for (const list of changedFor({ caller: session.caller, session })) session.untold.add(list);
      if (session.listener && !session.listener.isOver) this.catchUp(session, session.listener);
    }
    for (const [responder, subscription] of this.#subscriptions) {
      const { id, granted } = subscription;
      for (const list of changedFor(subscription))
        if (isObject(granted) && granted[`${list}ListChanged`] === true) tell(responder, list, id);
    }
  }

  #toolsDiffer(reader: Reader, before: Snapshot, after: Snapshot): boolean {
    const { caller } = reader;
    const facts = { now: Date.now(), ...this.#catalog.listFacts(reader) };
    const differs = (tool: { name: string }): boolean =>
      showsTool({ snapshot: before, caller, facts }, tool) !== showsTool({ snapshot: after, caller, facts }, tool);
    return facts.listing?.values().some(differs) ?? true;
  }
}
