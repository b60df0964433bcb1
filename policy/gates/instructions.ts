import type { Caller, Finding } from "../call.ts";
import { NOT_TEXT } from "../match/instructions.ts";
import type { Snapshot } from "../snapshot.ts";
import { deniedBySpec } from "./own-rule.ts";

const REASON = "the server's instructions do not match their pinned digest";

/** Present if the server's instructions are pinned, and `observed` is another digest. */
export function instructionsMismatch(snapshot: Snapshot, observed: string, caller?: Caller): Finding | undefined {
  const expected = snapshot.guards?.toolProjection?.instructionsPin;
  if (expected === undefined || expected === observed) return undefined;
  return {
    ...deniedBySpec(snapshot, "pin", "toolProjection.instructionsPin", REASON),
    eventType: "DigestMismatchEvent",
    details: {
      expected,
      observed: observed === NOT_TEXT ? null : observed,
      enforcement: "block",
      tenant_id: caller?.tenant ?? null,
    },
  };
}
