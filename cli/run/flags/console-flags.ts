import { existsSync } from "node:fs";
import { shown } from "../../../crds/validate/suggest.ts";
import { UsageError } from "../../command.ts";
import type { ConsoleAccess } from "../listeners/admin.ts";
import { readApiAuth } from "./api-auth.ts";

export const CONSOLE_FLAGS = {
  "api-auth": { type: "string" },
  "console-client-id": { type: "string" },
  "console-url": { type: "string" },
} as const;

function consoleUrlOf(given: string): string {
  const url = URL.parse(given);
  if (!url || !/^https?:$/.test(url.protocol) || url.href !== url.origin + url.pathname) {
    const wanted = "a URL such as https://hangar.example, with no user, query or fragment";
    throw new UsageError(`--console-url takes ${wanted}, not ${shown(given)}`);
  }
  return url.href.replace(/\/$/, "");
}

export async function consoleAccessOf(
  flags: { [Name in keyof typeof CONSOLE_FLAGS]?: string },
  hasAdminPort: boolean,
): Promise<ConsoleAccess> {
  const { "api-auth": file, "console-client-id": clientId, "console-url": url } = flags;
  if (file && !hasAdminPort) throw new UsageError("with --stdio, --api-auth needs --admin-port");
  if (file && !existsSync(file)) throw new UsageError(`${file}: no such file`);
  const auth = file ? await readApiAuth(file) : undefined;
  if (clientId && !auth?.issuers?.length) throw new UsageError("--console-client-id needs an issuer in --api-auth");
  return { auth, clientId, url: url && consoleUrlOf(url) };
}
