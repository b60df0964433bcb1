import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { messageOf, RequestError } from "./api.ts";
import { Empty } from "./parts.tsx";

const INTERVAL_MS = 2000;
const STALE_CHANGED = "stale-changed";
/** Why each of the things on the page that could not be refreshed was not. */
const staleCauses = new Map<object, string>();

function setStale(source: object, cause?: string): void {
  if (cause === staleCauses.get(source)) return;
  if (cause) staleCauses.set(source, cause);
  else staleCauses.delete(source);
  dispatchEvent(new Event(STALE_CHANGED));
}

/** Floats over the page, so that trouble moves nothing. */
export function StaleNotice(): VNode {
  const [cause, setCause] = useState<string>();
  useEffect(() => {
    const follow = (): void => setCause(staleCauses.values().next().value);
    addEventListener(STALE_CHANGED, follow);
    return () => removeEventListener(STALE_CHANGED, follow);
  }, []);
  return (
    <p class="toast" role="status">
      {cause && `${cause} What you see may be out of date. Trying again…`}
    </p>
  );
}

export function Failure({ error }: { error: unknown }): VNode {
  const status = error instanceof RequestError ? error.status : 0;
  if (status === 403)
    return (
      <Empty icon="lock" title="You do not have access">
        {messageOf(error)}
      </Empty>
    );
  if (status === 404)
    return (
      <Empty icon="warning" title="Not found">
        {messageOf(error)}
      </Empty>
    );
  return (
    <Empty icon="warning" title="This could not be loaded">
      {messageOf(error)} Trying again…
    </Empty>
  );
}

export interface Polled<T> {
  /** Absent until it has loaded, and once the user may no longer see it. */
  data?: T;
  /** Set if there is nothing to show. */
  error?: unknown;
  refresh: () => void;
}

/** Loads again and again while the tab is visible. What was loaded under another `key` is never given. */
export function usePolled<T>(key: string, load: () => Promise<T>, intervalMs = INTERVAL_MS): Polled<T> {
  const [state, setState] = useState<{ key?: string; data?: T; error?: unknown }>({});
  const current = useRef({ load, refresh: (): void => {} }).current;
  current.load = load;
  useEffect(() => {
    const ended = new AbortController();
    let timer: number | undefined;
    let latest = 0;
    let isShown = false;
    const round = async (): Promise<void> => {
      clearTimeout(timer);
      const mine = ++latest;
      const outcome = await current.load().then(
        (data) => ({ data }),
        (error: unknown) => ({ error }),
      );
      if (mine !== latest || ended.signal.aborted) return;
      const isLost =
        "error" in outcome && outcome.error instanceof RequestError && [403, 404].includes(outcome.error.status);
      isShown = "data" in outcome || (isShown && !isLost);
      setStale(ended, "error" in outcome && isShown ? messageOf(outcome.error) : undefined);
      if ("data" in outcome || !isShown) setState({ key, ...outcome });
      if (!document.hidden) timer = setTimeout(refresh, intervalMs);
    };
    const refresh = (): void => void round();
    current.refresh = refresh;
    document.addEventListener("visibilitychange", () => document.hidden || refresh(), { signal: ended.signal });
    refresh();
    return () => {
      ended.abort();
      clearTimeout(timer);
      setStale(ended);
    };
  }, [key, intervalMs, current]);
  return { ...(state.key === key && { data: state.data, error: state.error }), refresh: () => current.refresh() };
}
