import { readFileSync } from "node:fs";
import { FIELDS, KINDS } from "../../lib/export/event.ts";
import { ROOT } from "../bundle.ts";
import { code, codes, type Page, table } from "./markdown.ts";

export function siemPage(): Page {
  const events = [...KINDS].map(([type, { id, name = type, severity, syslogSeverity }]) => [
    String(id),
    code(type),
    name === type ? "" : code(name),
    String(severity),
    String(syslogSeverity),
  ]);
  const fields = Object.entries(FIELDS).map(([name, { cef, leef, syslog }]) => {
    const [key, label] = cef.split(" ");
    const words = name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
    return [words, code(key), label ? code(label) : "", code(leef), code(syslog)];
  });
  const attributes = readFileSync(`${ROOT}/lib/export/spans.ts`, "utf8").match(/(?<=^ +")\w+\.[\w.]+(?=": )/gm);
  if (!attributes) throw new Error("lib/export/spans.ts: the attributes of a span were not found");
  const blocks = [
    "## Events",
    table(["Id", "`event_type`", "Name, if it differs", "CEF and LEEF severity", "Syslog severity"], events),
    "Any other record has the id 999. One with `repeated: true` has the severities 1 and 6.",
    "## Fields",
    table(["Field", "CEF", "CEF label", "LEEF", "Syslog, in `mcp@49152`"], fields),
    "The time, in UTC, is `rt` in CEF and `devTime` in LEEF. CEF has the event's name in `act`. A field with no value is left out.",
    "LEEF is version 2.0, with a tab (`x09`) as its delimiter. In syslog, the event's id is the MSGID.",
    "## Span attributes",
    codes(attributes),
  ];
  return { name: "siem", title: "SIEM events and spans", source: "lib/export/", blocks };
}
