import type { Duplex } from "node:stream";
import type { CheckpointRequest } from "../../lib/channel/messages.ts";
import type { ProbeAnswer, ProbeOffer } from "../../lib/channel/probes.ts";
import { isProxyPush, type ProxyReport } from "../../lib/channel/routes.ts";
import { openWire } from "../../lib/channel/wire.ts";
import type { ChainKeeper } from "../../lib/record/chain-keeper.ts";
import { answerProbes } from "../../lib/channel/canary-probe.ts";
import type { EgressProxy } from "./proxy.ts";

export const REPORT_MS = 250;

/**
 * Speaks to the operator until the channel ends, and gives why it did. The proxy keeps its rules after that.
 * With `isOperator` it also answers probes: nothing contains it, so it shows that the canary can be reached.
 */
export function runChannel(
  socket: Duplex,
  { accounts, recorder }: EgressProxy,
  chain: ChainKeeper,
  isOperator?: (address: string) => Promise<boolean>,
): Promise<Error> {
  return new Promise((resolve) => {
    const onProbe = isOperator && answerProbes(isOperator, (answer) => wire.send(answer));
    const onMessage = (push: unknown): void => {
      onProbe?.(push);
      if (!isProxyPush(push)) {
        // Skipping it would leave old rules in force, unmarked.
        if ((push as { type?: unknown } | null)?.type === "routes") throw new Error("the routes are not understood");
      } else if (push.type === "checkpoint") chain.addCheckpoint(push.checkpoint);
      else if (push.type === "received") recorder.counts.received(push.stream, push.batch);
      else {
        accounts.apply(push);
        wire.send({ type: "routesApplied" });
      }
    };
    const reports = setInterval(() => {
      for (const refusals of recorder.counts.due()) wire.send(refusals);
    }, REPORT_MS).unref();
    const wire = openWire<ProxyReport | CheckpointRequest | ProbeOffer | ProbeAnswer>(socket, onMessage, (cause) => {
      clearInterval(reports);
      accounts.markDisconnected();
      chain.connect(undefined);
      resolve(cause ?? new Error("the operator closed the connection"));
    });
    chain.connect((head) => wire.send({ type: "chainHead", head }));
    if (onProbe) wire.send({ type: "probeOffer" });
  });
}
