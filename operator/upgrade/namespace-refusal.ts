import type { Problem } from "../../control/summarize/conditions.ts";

/** The API server gives these refusals no code of their own, so they are known by their words. */
const NAMESPACE_REFUSALS = [
  // A ResourceQuota.
  /\b(exceeded|failed|insufficient|status unknown for) quota\b/,
  // A LimitRange: its bounds, and a default limit that is below a request.
  /\b(usage|limit to request ratio) per (Container|Pod) is\b/,
  /\bresources\.requests: Invalid value: .*must be less than or equal to \S+ limit\b/,
  /\berror looking up service account\b/,
];
const REFUSED_CREATIONS = new Set(["QuotaExceeded", "PodCreateFailed", "ApplyFailed"]);

/**
 * Whether the namespace's own settings keep an object from being made. Pod Security and admission webhooks
 * do not count: they may object to the new sidecar in every namespace.
 */
export function isNamespaceRefusal({ reason, message }: Problem): boolean {
  return REFUSED_CREATIONS.has(reason) && NAMESPACE_REFUSALS.some((words) => words.test(message));
}
