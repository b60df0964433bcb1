import { type Entry, LeftOut } from "../entry.ts";
import { shownName } from "../sensitive.ts";
import { leadingOptions, programName, splitAt } from "./words.ts";

/** Every other option of `docker run` takes a value. */
const SWITCH =
  /^(-[ditPq]+|--(rm|init|interactive|tty|detach|privileged|read-only|quiet|publish-all|no-healthcheck|oom-kill-disable|sig-proxy|use-api-socket))$/;
const NEEDLESS = /^(-[itq]+|--(rm|init|interactive|tty|quiet|name|pull))$/;
const MOUNTS = ["-v", "--volume", "--mount", "--tmpfs"];
const IMAGE = /^[a-z0-9][\w.:/-]*(@sha256:[0-9a-f]{64})?$/;

export interface DockerRun {
  image: string;
  entrypoint?: string;
  args: string[];
}

/** The words after `docker run`, if the command is that. */
export function dockerRunWords([program, ...words]: string[]): string[] | undefined {
  if (!["docker", "podman", "nerdctl"].includes(programName(program))) return undefined;
  const rest = words[0] === "container" ? words.slice(1) : words;
  return rest[0] === "run" ? rest.slice(1) : undefined;
}

const optionsOf = (words: string[]): ReturnType<typeof leadingOptions> =>
  leadingOptions(words, (flag) => !SWITCH.test(flag));
const isVariable = (flag: string): boolean => flag === "-e" || flag === "--env";

/** `-e NAME` passes on a variable of the client's, which a command of hangar run does not inherit. */
export function addPassedVariables(entry: Entry, words: string[]): void {
  if (entry.envFile !== undefined) return;
  for (const { flag, value = "" } of optionsOf(words).options)
    if (isVariable(flag) && !value.includes("=")) entry.env[value] ??= `\${${value}}`;
}

/** Leaves the entry with the container's variables and folder, in place of those of the docker command. */
export function unwrapDocker(entry: Entry, words: string[]): DockerRun {
  const { options, rest } = optionsOf(words);
  const [image = "", ...args] = rest;
  if (!IMAGE.test(image)) throw new LeftOut("docker run names no image, or names it by a variable; write it out");
  const outer = { ...entry.env };
  Object.assign(entry, { env: {}, cwd: undefined });
  let entrypoint: string | undefined;
  const dropped = new Set<string>();
  for (const { flag, value = "" } of options) {
    if (isVariable(flag)) {
      const [name, given = outer[name]] = splitAt(value, "=");
      if (given !== undefined) entry.env[name] = given;
    } else if (flag === "--env-file" && entry.envFile === undefined) entry.envFile = value;
    else if (flag === "--entrypoint") entrypoint = value;
    else if (flag === "-w" || flag === "--workdir") entry.cwd = value;
    else if (!NEEDLESS.test(flag)) dropped.add(flag);
  }
  const advise = (flag: string): string =>
    MOUNTS.includes(flag)
      ? "a pod has no folders of this machine, so add volumes and volumeMounts"
      : "see the MCPServer's pod fields";
  for (const [advice, flags] of Map.groupBy(dropped, advise))
    entry.notes.push(`not carried over: docker's ${flags.map(shownName).join(", ")}; ${advice}`);
  return { image, entrypoint, args };
}
