import { answersPage, apiPage } from "./api.ts";
import { alertsPage, valuesPage } from "./chart.ts";
import { commandPages } from "./commands.ts";
import { conditionsPage } from "./conditions.ts";
import { gatewayToolsPage } from "./gateway-tools.ts";
import { kindPages } from "./kinds.ts";
import { limitsPage } from "./limits.ts";
import { type Page, textOf } from "./markdown.ts";
import { metricsPage } from "./metrics.ts";
import { recordsPage } from "./records.ts";
import { rejectionsPage } from "./rejections.ts";
import { siemPage } from "./siem.ts";

export const REFERENCE_FOLDER = new URL("../../docs/reference/", import.meta.url);

/** The text of each file in that folder, by its name. */
export async function referenceFiles(): Promise<Map<string, string>> {
  const pages = [
    ...kindPages(),
    ...(await commandPages()),
    valuesPage(),
    conditionsPage(),
    limitsPage(),
    metricsPage(),
    alertsPage(),
    recordsPage(),
    siemPage(),
    gatewayToolsPage(),
    apiPage(),
    answersPage(),
    rejectionsPage(),
  ];
  const list = pages.map(({ name, title }) => `- [${title}](${name}.md)`).join("\n");
  const index: Page = { name: "README", title: "Reference", source: "scripts/reference/", blocks: [list] };
  return new Map([index, ...pages].map((page) => [`${page.name}.md`, textOf(page)]));
}
