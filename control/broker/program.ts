import { BROKER_NAME } from "../../lib/broker/protocol.ts";
import type { Logger } from "../../lib/logger.ts";
import type { OwnCallAnswer } from "../approvals/own-call.ts";
import type { ServiceProgram } from "../services/replica.ts";
import type { AdminQuery } from "./admin-query.ts";
import { Broker } from "./broker.ts";
import { BrokerKeys } from "./keys.ts";
import { BROKER_METRIC_PREFIX, countGrants } from "./metrics.ts";
import type { BrokerProgramOptions } from "./options.ts";
import { revocationReporter } from "./revocation-reports.ts";
import { BrokerSettings } from "./settings.ts";

/** The broker in a pod. */
export function brokerProgram({ database, trustedNetworks }: BrokerProgramOptions, logger: Logger): ServiceProgram {
  let known: BrokerSettings | undefined;
  let running: Broker | undefined;
  const settings = (): BrokerSettings => {
    if (!known) throw new Error("the operator has no keys for the broker");
    return known;
  };
  return {
    uid: BROKER_NAME,
    metricPrefix: BROKER_METRIC_PREFIX,
    apply({ secrets, entries, removed }) {
      if (secrets?.keys) {
        const keys = new BrokerKeys(secrets.keys);
        known ??= new BrokerSettings(keys);
        if (!running) known.keys = keys;
        else if (known.keys.text !== keys.text) void running.setKeys(keys);
      }
      const table = settings();
      for (const entry of entries) table.set(entry.uid, entry);
      for (const uid of removed) table.set(uid, undefined);
    },
    async open({ identity, registry, onDatabaseError, askOperator }) {
      const dialer = { trustedNetworks };
      const broker = await Broker.open({
        database,
        settings: settings(),
        identity,
        dialer,
        logger,
        onDatabaseError,
        askAboutOwnCall: (query) => askOperator(query) as Promise<OwnCallAnswer>,
        reportRevocation: revocationReporter(askOperator, logger),
      });
      running = broker;
      countGrants(registry, broker.parts.grants);
      return {
        server: broker.server,
        check: () => broker.parts.grants.check([""]),
        answer: (query) => broker.answer(query as AdminQuery),
        close: () => broker.close(),
      };
    },
  };
}
