import { SECRET_GROUPS } from "../../crds/egress-policy.ts";
import type { Entry } from "./entry.ts";

const KNOWN_MODES = ["auto", "approve", "prompt", "writes"];

/** Codex's `prompt` asks before every call, and `writes` before each call of a tool that is not marked read-only. */
function approvalRules({ tools: { enabled, defaultMode, modes = {} }, notes }: Entry): object[] {
  if ([defaultMode ?? "auto", ...Object.values(modes)].some((mode) => !KNOWN_MODES.includes(mode)))
    notes.push("it has an approval mode that is not known, so those tools need an approval for every call");
  const strictness = (mode?: string): string | undefined => (mode && !KNOWN_MODES.includes(mode) ? "prompt" : mode);
  const conditions = { prompt: [], writes: ["tool.annotations.readOnlyHint"] };
  return Object.entries(conditions).flatMap(([mode, exempt]) => {
    const isDefault = strictness(defaultMode) === mode;
    const applies = (tool: string): boolean =>
      Object.hasOwn(modes, tool) ? strictness(modes[tool]) === mode : isDefault;
    // A rule that holds a call outranks the default of Deny, so it names only tools that are allowed.
    const tools = isDefault && !enabled ? ["*"] : (enabled ?? Object.keys(modes)).filter(applies);
    if (tools.length === 0) return [];
    const others = isDefault && !enabled ? Object.keys(modes).filter((tool) => !applies(tool)) : [];
    const free = [...exempt, ...(others.length > 0 ? [`tool.name in ${JSON.stringify(others)}`] : [])];
    const name = mode === "prompt" ? "ask-first" : "ask-before-writes";
    return [{ name, tools, require: free.join(" || ") || "false", action: "RequireApproval" }];
  });
}

/** Allows what the client allowed, and refuses any call that carries a credential. */
export function starterPolicy(name: string, entry: Entry): object {
  const { enabled, disabled } = entry.tools;
  const tools = { ...(enabled?.length && { allow: enabled }), ...(disabled?.length && { deny: disabled }) };
  const rules = approvalRules(entry);
  if (rules.length > 0) entry.notes.push("some of its calls wait for an approval, which you give in the console");
  return {
    mode: "Enforce",
    targetRef: { kind: "MCPServer", name },
    defaultAction: enabled ? "Deny" : "Allow",
    upstreams: [
      {
        name: "starter",
        tools: Object.keys(tools).length > 0 ? tools : undefined,
        arguments: { deny: { secretPatterns: [...SECRET_GROUPS] } },
      },
    ],
    rules: rules.length > 0 ? rules : undefined,
  };
}
