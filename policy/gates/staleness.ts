import type { Check } from "../call.ts";
import { serverSource } from "../names.ts";

/** Denies everything once this replica has gone too long without knowing whether its snapshot is the newest. */
export const stalenessGate: Check = ({ server, settings }, _call, { now, disconnectedSince }) => {
  const limit = settings.maxStalenessMs;
  if (limit === undefined || disconnectedSince === undefined || now - disconnectedSince <= limit) return undefined;
  return {
    effect: "deny",
    gate: "snapshot",
    rule: {
      source: serverSource(server.id),
      field: "gateway.maxStaleness",
    },
    reasons: [
      `this replica has not heard from the operator in the last ${limit / 1000} s, so its policy may be out of date`,
    ],
  };
};
