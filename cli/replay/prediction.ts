import type { Effect, Verdict } from "../../policy/call.ts";
import type { Origin } from "../../policy/snapshot.ts";

/** From the mildest. */
export const EFFECTS: readonly Effect[] = ["allow", "hold", "deny"];

/** All that a gate or a policy may say of a call, given what the log holds. One effect means that it is settled. */
export interface Prediction {
  effects: readonly Effect[];
  rule?: Origin;
  /** What would settle it. */
  lacks?: string;
}

export const ALLOWED: Prediction = { effects: ["allow"] };

export function certain(predicted: Pick<Verdict, "effect" | "rule"> | undefined): Prediction {
  return predicted ? { effects: [predicted.effect], rule: predicted.rule } : ALLOWED;
}

export function mayDeny(rule: Origin, lacks: string): Prediction {
  return { effects: ["allow", "deny"], rule, lacks };
}

/** As in the judge, the strictest effect wins, and among equals the first. */
export function strictestOf(predictions: Prediction[]): Prediction {
  const floorOf = ({ effects }: Prediction): number => EFFECTS.findIndex((effect) => effects.includes(effect));
  const floor = Math.max(0, ...predictions.map(floorOf));
  const effects = EFFECTS.filter(
    (effect, rank) =>
      rank === floor || (rank > floor && predictions.some((prediction) => prediction.effects.includes(effect))),
  );
  const worst = effects.at(-1) ?? "deny";
  const cause = predictions.find((prediction) =>
    effects.length > 1 ? prediction.effects.includes(worst) : floorOf(prediction) === floor && prediction.rule,
  );
  return { effects, rule: cause?.rule, lacks: effects.length > 1 ? cause?.lacks : undefined };
}
