import type { ApprovalQuery, HeldCallStatus } from "../../lib/channel/approvals.ts";

const ANSWER_TIMEOUT_MS = 10_000;
const OUT_OF_REACH: HeldCallStatus = { state: "refused", reason: "the control plane cannot be reached" };

/** Asks the control plane about approvals. Without its answer, every query is refused. */
export class ApprovalLink {
  readonly #awaited = new Map<number, (status: HeldCallStatus) => void>();
  #lastId = 0;
  #send: ((query: ApprovalQuery) => void) | undefined;

  /** Queries that were sent on an earlier connection will get no answer. */
  connect(send: ((query: ApprovalQuery) => void) | undefined): void {
    this.#send = send;
    for (const settle of this.#awaited.values()) settle(OUT_OF_REACH);
  }

  ask(query: ApprovalQuery["query"]): Promise<HeldCallStatus> {
    const send = this.#send;
    if (!send) return Promise.resolve(OUT_OF_REACH);
    const queryId = ++this.#lastId;
    return new Promise((resolve) => {
      const settle = (status: HeldCallStatus): void => {
        clearTimeout(timer);
        this.#awaited.delete(queryId);
        resolve(status);
      };
      const timer = setTimeout(settle, ANSWER_TIMEOUT_MS, OUT_OF_REACH).unref();
      this.#awaited.set(queryId, settle);
      send({ type: "approvalQuery", queryId, query });
    });
  }

  receive(queryId: number, status: HeldCallStatus): void {
    this.#awaited.get(queryId)?.(status);
  }
}
