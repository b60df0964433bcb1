/**
 * A client may have missed the last few events that were written to it.
 * @limit A request's latest event ids by which a resumed stream gets the sidecar's own error.
 */
const MAX_EVENT_IDS = 16;
/** A longer one is refused as a Last-Event-ID. */
const MAX_EVENT_ID_LENGTH = 1024;
/** @limit The sidecar's own errors that wait in a session for a resumed stream. */
const MAX_UNSENT_ERRORS = 16;

/** A GET on which a client waits for the response to an earlier request. */
export interface ResumedStream {
  /** Sends this response and ends. False if the client has left. */
  finish(response: string): boolean;
}

/** What ties a request to the streams that resume it: the ids of its latest events. */
export class Resumption {
  readonly eventIds: string[] = [];
  stream: ResumedStream | undefined;
  /** The sidecar's own error, if that came while the client was between two streams. */
  unsentError: string | undefined;
  /** Fails the request, as the server cannot resume it. Absent once it has ended. */
  onLost: ((why: string) => void) | undefined;

  noteEvent(id: string): void {
    if (id.length <= MAX_EVENT_ID_LENGTH && this.eventIds.push(id) > MAX_EVENT_IDS) this.eventIds.shift();
  }
}

/** The requests of one session whose clients may come back for a response. */
export class Resumptions {
  #all: Resumption[] = [];

  add(resumption: Resumption): void {
    this.#all.push(resumption);
  }

  find(lastEventId: string): Resumption | undefined {
    return this.#all.findLast(({ eventIds }) => eventIds.includes(lastEventId));
  }

  remove(resumption: Resumption): void {
    this.#all = this.#all.filter((other) => other !== resumption);
  }

  /** The server will never send this error, so it goes on the stream that is open, or else waits for the next. */
  sendError(resumption: Resumption, error: string): void {
    if (resumption.stream?.finish(error)) return;
    resumption.stream = undefined;
    resumption.unsentError = error;
    this.add(resumption);
    const [oldest, ...newer] = this.#all.filter(({ unsentError }) => unsentError !== undefined);
    if (oldest && newer.length >= MAX_UNSENT_ERRORS) this.remove(oldest);
  }
}
