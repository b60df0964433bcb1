export interface Page {
  /** The file's name in docs/reference, less `.md`. */
  name: string;
  title: string;
  /** Where to make a change. */
  source: string;
  blocks: string[];
}

/** Leaves code spans as they are, since a backslash in one is shown. */
export function escaped(text = ""): string {
  return text
    .replace(/\s+/g, " ")
    .trim()
    .replace(/`[^`]+`|[\\<*[$~`]|(?<![a-zA-Z0-9])_|(?<=https?):(?=\/\/)/g, (found) =>
      found.length > 1 ? found : `\\${found}`,
    );
}

export function code(value: unknown): string {
  const text = typeof value === "string" && value !== "" ? value : JSON.stringify(value);
  return text.includes("`") ? `\`\` ${text} \`\`` : `\`${text}\``;
}

export function codes(values: readonly unknown[]): string {
  return values.map(code).join(", ");
}

/** The heading is on the same page, unless `page` names another. */
export function link(text: string, heading: string, page?: string): string {
  const anchor = heading.toLowerCase().replace(/[^\w -]/g, "");
  return `[${text}](${page ? `${page}.md` : ""}#${anchor.replaceAll(" ", "-")})`;
}

/** Columns with no content are left out, and so is a table with no rows. */
export function table(headings: string[], rows: string[][]): string {
  if (rows.length === 0) return "";
  const line = (cells: string[]): string => {
    const used = cells.filter((_, at) => rows.some((row) => row[at]));
    return `| ${used.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  };
  return [headings, headings.map(() => "---"), ...rows].map(line).join("\n");
}

export function fenced(text: string, language = "text"): string {
  return `\`\`\`${language}\n${text.trim()}\n\`\`\``;
}

export function folded(summary: string, blocks: string[]): string[] {
  return [`<details><summary>${summary}</summary>`, ...blocks, "</details>"];
}

export function textOf({ title, source, blocks }: Page): string {
  const notice = `<!-- generated from ${source} by \`npm run generate\`; do not edit -->`;
  return `${[notice, `# ${title}`, ...blocks].filter(Boolean).join("\n\n")}\n`;
}
