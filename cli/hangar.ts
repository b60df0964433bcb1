#!/usr/bin/env node
import "../lib/crash.ts";

// An old Node must get as far as the message, so the command itself is loaded only after the check.
const NEEDED_NODE = 24;

if (Number.parseInt(process.versions.node, 10) < NEEDED_NODE) {
  console.error(`hangar needs Node ${NEEDED_NODE} or later, and this is Node ${process.versions.node}.`);
  console.error(`Upgrade Node, or let npm fetch it: npx --yes --package=node@${NEEDED_NODE} -- hangar COMMAND`);
  process.exitCode = 2;
} else {
  const { main } = await import("./main.ts");
  process.exitCode = await main(process.argv.slice(2));
}
