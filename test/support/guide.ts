import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { TestContext } from "node:test";
import { folderOf, HANGAR, ROOT } from "./cli/hangar.ts";
import { HANGAR_RUN, patternOf, type Step, stepsOf } from "./guide-steps.ts";
import { checkLogFile, checkOutput } from "./record-check.ts";
import { until } from "./wait.ts";

const DEADLINE = { timeoutMs: 90_000 };

export interface GuideOptions {
  /** What the guide takes the reader to have already. */
  files?: Record<string, string>;
  env?: Record<string, string>;
  /** Text that must differ here, such as a port, in commands, files and shown output. */
  replace?: Record<string, string>;
  /** For each step that is not run: some of its text, and the reason. */
  skip?: Record<string, string>;
}

export interface Done {
  /** Standard output and error together. It grows while the command runs. */
  readonly output: string;
  /** Waits for the output to match. */
  said(pattern: RegExp): Promise<RegExpExecArray>;
  /** As Ctrl-C does. Gives the exit status. */
  stop(): Promise<number | null>;
}

/** A reader who follows one page in a scratch folder, with a home folder of their own. */
export class Guide {
  readonly folder: string;
  readonly #own: string;
  readonly #env: NodeJS.ProcessEnv;
  readonly #steps: Step[];
  readonly #replacements: Map<string, string>;
  readonly #running: Done[] = [];
  #lastRun: Done | undefined;
  #status: number | null = 0;

  constructor(t: TestContext, page: string, { files = {}, env, replace = {}, skip = {} }: GuideOptions) {
    const steps = stepsOf(page, readFileSync(resolve(ROOT, page), "utf8"));
    for (const [text, reason] of Object.entries(skip))
      assert.ok(reason && steps.some((step) => step.text.includes(text)), `skip needs a step and a reason: ${text}`);
    this.#steps = steps.filter((step) => !Object.keys(skip).some((text) => step.text.includes(text)));
    const unmarked = this.#steps.find(({ kind }) => kind === "unmarked");
    assert.ok(!unmarked, `${unmarked?.where}: mark this block with file=PATH, or give a reason to skip it`);
    this.#replacements = new Map();
    for (const [text, actual] of Object.entries(replace)) this.replace(text, actual);
    this.folder = folderOf(files);
    this.#own = folderOf({ "bin/hangar": `#!/bin/sh\nexec "${process.execPath}" "${HANGAR}" "$@"\n`, shell: "" });
    chmodSync(join(this.#own, "bin/hangar"), 0o755);
    const HOME = folderOf({});
    const PATH = [join(this.#own, "bin"), join(ROOT, "node_modules/.bin"), env?.PATH ?? process.env.PATH].join(":");
    this.#env = { ...process.env, HOME, XDG_STATE_HOME: undefined, KUBECONFIG: undefined, ...env, PATH };
    t.after(() => this.#stopAll());
  }

  /** From here on. It serves for a value that only an earlier step can give, such as an id. */
  replace(text: string, actual: string): void {
    const isUsed = this.#steps.some((step) => `${step.text}\n${step.shown ?? ""}`.includes(text));
    assert.ok(isUsed, `no step that is left has the text to replace: ${text}`);
    this.#replacements.set(text, actual);
  }

  /** Takes the steps up to and including the next one whose command, content or file name has this text. */
  async through(text: string): Promise<Done> {
    const at = this.#steps.findIndex((step) => step.text.includes(text) || step.file === text);
    assert.ok(at >= 0, `no step that is left has: ${text}`);
    for (let taken = 0; taken < at; taken++) await this.#takeNext();
    return this.#takeNext();
  }

  async finish(): Promise<void> {
    while (this.#steps.length > 0) await this.#takeNext();
    await this.#stopAll();
  }

  async #stopAll(): Promise<void> {
    await Promise.all(this.#running.splice(0).map((command) => command.stop()));
  }

  #replaced(text: string): string {
    if (this.#replacements.size === 0) return text;
    const longestFirst = [...this.#replacements.keys()].sort((a, b) => b.length - a.length);
    const any = new RegExp(longestFirst.map(RegExp.escape).join("|"), "g");
    return text.replace(any, (found) => this.#replacements.get(found)!);
  }

  async #takeNext(): Promise<Done> {
    const step = this.#steps.shift()!;
    const text = this.#replaced(step.text);
    if (step.file) {
      const path = step.file.startsWith("~/")
        ? join(this.#env.HOME!, step.file.slice(2))
        : join(this.folder, step.file);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text);
      return { output: "", said: () => assert.fail("a file has no output"), stop: () => Promise.resolve(0) };
    }
    const pattern = step.shown === undefined ? undefined : patternOf(this.#replaced(step.shown));
    if (step.keepsRunning) return this.#keepRunning(step, text, pattern);
    const { done, ended } = this.#start(step, text);
    this.#status = await ended;
    const context = `${step.where}: ${text}\nended with ${this.#status} and printed:\n${done.output}`;
    if (this.#steps[0]?.text !== "echo $?") assert.equal(this.#status !== 0, step.fails, context);
    if (pattern !== undefined)
      assert.match(done.output.replace(/(?<=[^\n])$/, "\n"), new RegExp(`^${pattern}$`), context);
    return done;
  }

  async #keepRunning(step: Step, text: string, pattern = ""): Promise<Done> {
    const isRun = HANGAR_RUN.test(step.text);
    // The reader has one terminal for it, and its ports are the same.
    if (isRun) await this.#lastRun?.stop();
    const { done } = this.#start(step, text);
    await done.said(new RegExp(pattern));
    if (!isRun) return done;
    this.#lastRun = done;
    const [, admin] = await done.said(/(http:\S+)\/\?token=/);
    await until(async () => (await fetch(`${admin}/health/ready`)).ok, DEADLINE);
    return done;
  }

  /** Each command has its own shell, which starts from the variables and the folder that the last one left. */
  #start({ where, text: written, keepsRunning }: Step, text: string) {
    const saved = join(this.#own, "shell");
    const save = keepsRunning ? "" : `trap '{ export -p; printf "cd %q\\n" "$PWD"; } > "${saved}"' EXIT`;
    const before = written === "echo $?" ? `(exit ${this.#status})` : "set -ae -o pipefail";
    const child = spawn("bash", ["-c", [`exec 2>&1; . "${saved}"`, save, before, text].join("\n")], {
      cwd: this.folder,
      env: this.#env,
      stdio: ["ignore", "pipe", "ignore"],
      detached: true,
    });
    let output = "";
    let hasEnded = false;
    child.stdout.setEncoding("utf8").on("data", (chunk) => (output += chunk));
    const ended = once(child, "close").then(([status]): number | null => {
      hasEnded = true;
      if (!HANGAR_RUN.test(written) || status !== 0) return status;
      checkOutput(output);
      const log = /--audit-log (\S+)/.exec(text)?.[1];
      if (log) checkLogFile(resolve(this.folder, log));
      return status;
    });
    const done: Done = {
      get output() {
        return output;
      },
      async said(pattern) {
        await until(() => hasEnded || pattern.test(output), DEADLINE).catch(() => {});
        return pattern.exec(output) ?? assert.fail(`${where}: ${text}\ndid not print ${pattern}, but:\n${output}`);
      },
      stop() {
        try {
          if (!hasEnded) process.kill(-child.pid!, "SIGINT");
        } catch {
          // It has just ended.
        }
        return ended;
      },
    };
    this.#running.push(done);
    return { done, ended };
  }
}

/** Runs all of a page's fenced blocks, in order. `between` can pause after any of them to act or to assert. */
export async function runGuide(
  t: TestContext,
  page: string,
  options: GuideOptions = {},
  between?: (guide: Guide) => Promise<void>,
): Promise<void> {
  const guide = new Guide(t, page, options);
  await between?.(guide);
  await guide.finish();
}
