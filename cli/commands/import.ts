import { existsSync } from "node:fs";
import { join } from "node:path";
import { shown } from "../../crds/validate/suggest.ts";
import { CommandError, STANDARD_INPUT, UsageError } from "../command.ts";
import { namespaceOf, parseFlags } from "../flags.ts";
import { convert } from "../import/convert.ts";
import { LOOKUP_SECONDS, Lookups } from "../import/lookup/lookups.ts";
import { FOLDER, folderFiles, refuseExisting, writeNew } from "../import/output/files.ts";
import { gatewayText, secretsText, serversText } from "../import/output/manifests.ts";
import { nextCommands, noteLines } from "../import/output/report.ts";
import { MAX_SERVERS, readEntries } from "../import/read/files.ts";
import { counted, printable, say } from "../terminal.ts";

export const usage = `Usage: hangar import FILE... [--out FOLDER | --secrets FILE] [OPTIONS]

Prints manifests for the servers in a config file of Claude Code, Claude Desktop, Cursor, VS Code or Codex, in a
README's snippet, or in a registry's server.json: each server, a starter policy for it, and one MCPGateway.
Variables and headers become references to Secrets, as does each argument that is not a flag, a path, a URL with no
credential, a number, a lower-case word or a host name. A password of such a form, with no flag that names it, is
printed, so read the result before you share it. Standard error says what was not carried over.
A FILE of - is standard input. A file may have 8 MiB, and all of them ${MAX_SERVERS} servers.

  --out FOLDER          write the manifests, their Secrets and a new API key there; overwrites nothing
  --secrets FILE        write the Secrets to this new file, with mode 0600; \${NAME} is filled from the environment
  -n, --namespace NAME  put this namespace in the manifests
  --docker FORM         what docker run becomes: image, for a cluster, or command, for hangar run
                        (default: command with --out, else image)
  --npm-registry URL    where to find a missing version, within ${LOOKUP_SECONDS} s (default: npm's own setting)
  --pypi-index URL      the same for PyPI (default: uv's own setting)

Exit status: 0 if a server was imported; 1 if none was, or a version was not found; 2 for a wrong call.`;

function registryOf(flag: string, url: string | undefined): string | undefined {
  if (url === undefined || /^https?:$/.test(URL.parse(url)?.protocol ?? "")) return url;
  throw new UsageError(`${flag} takes an http or https URL`);
}

export async function execute(args: string[]): Promise<number> {
  const { values, positionals: files } = parseFlags(args, {
    out: { type: "string" },
    secrets: { type: "string" },
    namespace: { type: "string", short: "n" },
    docker: { type: "string" },
    "npm-registry": { type: "string" },
    "pypi-index": { type: "string" },
  });
  const { out, secrets, docker = out ? "command" : "image" } = values;
  if (files.length === 0)
    throw new UsageError("name a client's config file, such as .cursor/mcp.json, or - for standard input");
  const absent = files.find((file) => file !== STANDARD_INPUT && !existsSync(file));
  if (absent !== undefined) throw new UsageError(`${absent}: no such file`);
  if (out && secrets) throw new UsageError("--out writes the Secrets too; leave out --secrets");
  if ([out, secrets].includes(STANDARD_INPUT)) throw new UsageError("secrets are never printed; name a place on disk");
  if (docker !== "image" && docker !== "command")
    throw new UsageError(`--docker takes image or command, not ${shown(docker)}`);
  const namespace = values.namespace && namespaceOf(values.namespace);
  const registries = {
    npm: registryOf("--npm-registry", values["npm-registry"]),
    pypi: registryOf("--pypi-index", values["pypi-index"]),
  };
  const secretsFile = out ? join(out, FOLDER.secrets) : secrets;
  refuseExisting(out ? Object.values(FOLDER).map((name) => join(out, name)) : secrets ? [secrets] : []);

  const lookups = new Lookups(registries);
  const environment = secretsFile ? process.env : {};
  const outcomes = await convert(await readEntries(files), {
    namespace,
    keepsDocker: docker === "command",
    environment,
    lookups,
  });
  const servers = outcomes.flatMap(({ imported }) => imported ?? []);
  if (lookups.hasFailed || servers.length === 0) {
    noteLines(outcomes.filter(({ imported }) => !imported)).forEach(say);
    throw new CommandError(
      `${lookups.hasFailed ? "a version was not found" : "no server could be imported"}, so nothing was written`,
    );
  }

  if (out) writeNew(folderFiles(out, servers, namespace));
  else if (secrets) writeNew([{ path: secrets, text: secretsText(servers, namespace), isPrivate: true }]);
  noteLines(outcomes, secretsFile).forEach(say);
  const count = `Imported ${servers.length} of ${counted(outcomes.length, "server")}`;
  if (out) {
    const commands = nextCommands(out, servers, { files, namespace, registries }).map((command) => `  ${command}`);
    console.log(
      [`${count} into ${out}. Serve them, and then connect your client:`, ...commands].map(printable).join("\n"),
    );
    return 0;
  }
  process.stdout.write(`${serversText(servers)}---\n${gatewayText(namespace)}`);
  say(
    `${count}. The MCPGateway asks for no credential; --out FOLDER makes one that takes a key and lists the tools by name.`,
  );
  if (!secrets && servers.some(({ references }) => references.values.size > 0))
    say("--secrets FILE writes the Secrets.");
  return 0;
}
