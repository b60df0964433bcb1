const MAX_SENDERS = 100_000;

/** A batch of verdict counts is sent until it is acknowledged, so it may arrive twice. */
export class SeenBatches {
  readonly #lastBySender = new Map<string, number>();

  /** Notes the batch, and tells whether it is new. */
  add(sender: string, batch: number): boolean {
    if (batch <= (this.#lastBySender.get(sender) ?? -1)) return false;
    if (this.#lastBySender.size >= MAX_SENDERS) this.#lastBySender.clear();
    this.#lastBySender.set(sender, batch);
    return true;
  }
}
