import "../../lib/crash.ts";
import { USER_SECRETS_FLAG, type UserSecrets } from "../../lib/channel/stdio-host.ts";
import { createLogger, messageOf } from "../../lib/logger.ts";
import { install } from "./install.ts";
import { serve } from "./serve.ts";

const logger = createLogger("stdio-host");
const [verb, ...words] = process.argv.slice(2);
const flag = words[0]?.startsWith(USER_SECRETS_FLAG) ? words.shift()?.slice(USER_SECRETS_FLAG.length) : undefined;
const [path, ...command] = words;

try {
  if (verb === "install" && path && command.length <= 1) install(import.meta.filename, path, command[0]);
  else if (verb === "serve" && path && command.length > 0)
    await serve(path, command, logger, flag ? (JSON.parse(flag) as UserSecrets) : undefined);
  else throw new Error("usage: stdio-host install DIRECTORY [PACKAGE_INSTALLER] | serve SOCKET COMMAND...");
} catch (error) {
  logger.error(messageOf(error));
  process.exitCode = 1;
}
