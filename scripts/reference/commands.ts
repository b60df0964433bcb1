import { COMMANDS, USAGE } from "../../cli/main.ts";
import { USAGE as OPERATOR_USAGE } from "../../operator/options.ts";
import { escaped, fenced, type Page } from "./markdown.ts";

export async function commandPages(): Promise<Page[]> {
  const sections = [...COMMANDS].map(async ([name, command]) => {
    const { usage } = await command.load();
    return [`## hangar ${name}`, `${escaped(command.summary)}.`, fenced(usage)];
  });
  const blocks = [fenced(USAGE), ...(await Promise.all(sections)).flat()];
  return [
    { name: "commands", title: "Commands", source: "cli/commands/", blocks },
    {
      name: "operator-flags",
      title: "Operator flags",
      source: "operator/options.ts",
      blocks: [fenced(OPERATOR_USAGE)],
    },
  ];
}
