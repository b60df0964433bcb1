import { listApprovals } from "./inbox/approval.ts";
import { inboxView } from "./inbox/inbox.ts";
import { h, show } from "./kit/dom.ts";
import { live, staleNotice, succession } from "./kit/live.ts";
import { brand, icon } from "./kit/parts.ts";
import { currentRoute, hrefOf, type Page } from "./kit/route.ts";
import { refusalsView } from "./refusals/refusals.ts";
import { serversView } from "./servers/servers.ts";
import type { User } from "./session/session.ts";

const TITLES = { inbox: "Inbox", servers: "Servers", refusals: "Refusals" } as const;
type Section = keyof typeof TITLES;
const SECTIONS = Object.keys(TITLES) as Section[];
const COUNT_INTERVAL_MS = 10_000;

function account(user: User, signOut: () => void): HTMLElement {
  const leave = h("button", { type: "button", class: "quiet" }, "Sign out");
  leave.addEventListener("click", signOut);
  const tenant = user.tenant !== null && h("small", {}, "Tenant ", h("bdi", {}, user.tenant));
  return h("div", { class: "account" }, h("div", { class: "who" }, h("bdi", {}, user.id), tenant), leave);
}

/** Fills the page with the navigation and the section that the address names, until `signal` ends it. */
export function openShell(user: User, signal: AbortSignal, signOut: () => void): void {
  const nav = h("nav", { "aria-label": "Sections" });
  const main = h("main");
  const nextSection = succession(signal);
  let open: { section: Section; view: Page } | undefined;
  let waiting = 0;

  const drawNav = (count = waiting): void => {
    waiting = count;
    document.title = `${count > 0 ? `(${count}) ` : ""}${TITLES[open?.section ?? "inbox"]} · Hangar Gate`;
    const links = SECTIONS.map((section) =>
      h(
        "a",
        { href: hrefOf(section), "aria-current": section === open?.section && "page" },
        icon(section),
        TITLES[section],
        section === "inbox" && h("span", { class: "count" }, count > 0 && String(count)),
      ),
    );
    show(nav, links);
  };

  const viewOf = (section: Section): Page => {
    const lifetime = nextSection();
    if (section === "inbox") return inboxView(lifetime, drawNav);
    const counting = { load: () => listApprovals("pending"), fail: () => drawNav(0) };
    live(lifetime, { ...counting, render: ({ length }) => drawNav(length) }, COUNT_INTERVAL_MS);
    return section === "servers" ? serversView(lifetime) : refusalsView(lifetime);
  };

  const navigate = (): void => {
    const route = currentRoute();
    const section = SECTIONS.find((name) => name === route.section) ?? "inbox";
    const isNew = open?.section !== section;
    if (!open || isNew) {
      open = { section, view: viewOf(section) };
      main.replaceChildren(open.view.element);
      scrollTo(0, 0);
      drawNav();
    }
    open.view.go(section === route.section ? route : { ...route, id: undefined });
  };

  document.body.replaceChildren(h("header", { class: "top" }, brand(), nav, account(user, signOut)), main, staleNotice);
  addEventListener("hashchange", navigate, { signal });
  navigate();
}
