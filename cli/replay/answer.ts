import type { Effect, Verdict } from "../../policy/call.ts";
import type { Origin } from "../../policy/snapshot.ts";

/** From the mildest. */
export const EFFECTS: readonly Effect[] = ["allow", "hold", "deny"];

/** All that a gate or a policy may say of a call, given what the log holds. One effect means that it is settled. */
export interface Answer {
  effects: readonly Effect[];
  rule?: Origin;
  /** What would settle it. */
  lacks?: string;
}

export const PASSES: Answer = { effects: ["allow"] };

export function settled(ruling: Pick<Verdict, "effect" | "rule"> | undefined): Answer {
  return ruling ? { effects: [ruling.effect], rule: ruling.rule } : PASSES;
}

export function mayDeny(rule: Origin, lacks: string): Answer {
  return { effects: ["allow", "deny"], rule, lacks };
}

/** As in the judge, the strictest answer wins, and among equals the first. */
export function strictestOf(answers: Answer[]): Answer {
  const floorOf = ({ effects }: Answer): number => EFFECTS.findIndex((effect) => effects.includes(effect));
  const floor = Math.max(0, ...answers.map(floorOf));
  const effects = EFFECTS.filter(
    (effect, rank) => rank === floor || (rank > floor && answers.some((answer) => answer.effects.includes(effect))),
  );
  const worst = effects.at(-1) ?? "deny";
  const cause = answers.find((answer) =>
    effects.length > 1 ? answer.effects.includes(worst) : floorOf(answer) === floor && answer.rule,
  );
  return { effects, rule: cause?.rule, lacks: effects.length > 1 ? cause?.lacks : undefined };
}
