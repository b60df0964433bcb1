import type { Duplex } from "node:stream";
import type { ChainKeeper } from "../record/chain-keeper.ts";
import { answerProbes } from "./canary-probe.ts";
import { type CheckpointRequest, isCheckpointPush } from "./messages.ts";
import type { ProbeAnswer, ProbeOffer } from "./probes.ts";
import { openWire } from "./wire.ts";

export interface PodChannelOptions<Sent> {
  chain: ChainKeeper;
  /** With this, the pod offers to answer containment probes. */
  isOperator?: (address: string) => Promise<boolean>;
  serverPort?: number;
  onOpen(send: (message: Sent) => void): void;
  onPush(push: unknown, send: (message: Sent) => void): void;
}

/** A pod's end of the channel, with the checkpoints and probes that every pod has. Gives why it ended. */
export function runPodChannel<Sent>(socket: Duplex, options: PodChannelOptions<Sent>): Promise<Error> {
  const { chain, isOperator, serverPort } = options;
  return new Promise((ended) => {
    const onProbe = isOperator && answerProbes(isOperator, (answer) => send(answer));
    const onMessage = (push: unknown): void => {
      onProbe?.(push);
      if (isCheckpointPush(push)) chain.addCheckpoint(push.checkpoint);
      else options.onPush(push, send);
    };
    const { send } = openWire<Sent | CheckpointRequest | ProbeOffer | ProbeAnswer>(socket, onMessage, (cause) => {
      chain.connect(undefined);
      ended(cause ?? new Error("the operator closed the connection"));
    });
    options.onOpen(send);
    chain.connect((head) => send({ type: "chainHead", head }));
    if (onProbe) send({ type: "probeOffer", serverPort });
  });
}
