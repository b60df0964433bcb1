import { useEffect, useState } from "preact/hooks";

export interface Route {
  section: string;
  id?: string;
  query: URLSearchParams;
}

function currentRoute(): Route {
  const [, section = "", id, query] = /^#\/([a-z]+)(?:\/([\w.-]*\w)?)?(?:\?(.*))?$/.exec(location.hash) ?? [];
  return { section, id, query: new URLSearchParams(query) };
}

export function hrefOf(section: string, id?: string, query: Record<string, string | undefined> = {}): string {
  const search = new URLSearchParams(Object.entries(query).filter((pair): pair is [string, string] => !!pair[1]));
  return `#/${section}${id ? `/${encodeURIComponent(id)}` : ""}${search.size > 0 ? `?${search.toString()}` : ""}`;
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = (): void => setRoute(currentRoute());
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}

/** Changes the address with no new entry in the history, as for a filter. */
export function replaceRoute(href: string): void {
  history.replaceState(history.state, "", href);
  dispatchEvent(new HashChangeEvent("hashchange"));
}
