import { type JsonObject, isObject, objectIn, stringOrEmpty } from "../json.ts";
import type { Body, Notification } from "../message.ts";
import { ERROR } from "../protocol.ts";
import { protocolError } from "./transport.ts";

export const NO_ANSWER: Body = { error: { code: ERROR.methodNotFound, message: "the client cannot be asked this" } };

/** Takes what a server sends besides its response. */
export interface Peer {
  /** For an elicitation or sampling request. At `until` it is withdrawn, and counts as declined. */
  ask(method: string, params: JsonObject, until: AbortSignal): Promise<Body>;
  notify(message: Notification): void;
}

/** The answers to what an `input_required` result asks. */
export async function answersTo(interim: JsonObject, peer: Peer | undefined, signal: AbortSignal): Promise<JsonObject> {
  const answers = Object.entries(objectIn(interim, "inputRequests")).map(async ([key, value]) => {
    const asked = isObject(value) ? value : {};
    const { result, error } =
      (await peer?.ask(stringOrEmpty(asked.method), objectIn(asked, "params"), signal)) ?? NO_ANSWER;
    if (result) return [key, result] as const;
    throw protocolError(`the server needs input that the client did not give: ${stringOrEmpty(error.message)}`);
  });
  return Object.fromEntries(await Promise.all(answers));
}
