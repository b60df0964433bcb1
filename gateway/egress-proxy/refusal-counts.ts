import { randomUUID } from "node:crypto";
import type { VerdictCount } from "../../lib/channel/messages.ts";
import type { ConnectionRefusals } from "../../lib/channel/routes.ts";
import { OTHER_SUBJECTS, VerdictCounts } from "../audit/verdict-counts.ts";
import { OTHER_HOSTS } from "./metrics.ts";

const SERVERS_PER_REPORT = 16;

/** Each server's refusals, until the operator has taken them. One server's flood hides nothing of another's. */
export class RefusalCounts {
  readonly #byServer = new Map<string, { stream: string; verdicts: VerdictCounts }>();

  add(server: string, refusal: Omit<VerdictCount, "count">): void {
    const counts = this.#byServer.get(server) ?? { stream: randomUUID(), verdicts: new VerdictCounts() };
    this.#byServer.set(server, counts);
    counts.verdicts.add(refusal);
  }

  /** The next few servers' batches, in turn. */
  due(): ConnectionRefusals[] {
    return [...this.#byServer].slice(0, SERVERS_PER_REPORT).flatMap(([server, counts]) => {
      const next = counts.verdicts.batch();
      this.#byServer.delete(server);
      if (!next) return [];
      this.#byServer.set(server, counts);
      const tallies = next.tallies.map((one) =>
        one.subject === OTHER_SUBJECTS ? { ...one, subject: OTHER_HOSTS } : one,
      );
      return { type: "connectionRefusals", server, stream: counts.stream, batch: next.batch, tallies };
    });
  }

  received(stream: string, batch: number): void {
    const counts = this.#byServer.values().find((each) => each.stream === stream);
    counts?.verdicts.acknowledge(batch);
  }
}
