import { secretsIn } from "../../policy/match/secrets.ts";

const SECRET_WORD =
  /key|token|secret|passw|passphrase|pwd|credential|auth(?!or(?!iz))|bearer|cookie|header|signature|connection|(?<![a-z])(pass|pw|pat|dsn|sig|jwt|code|creds?|session)(?![a-z])/i;
/** As in `--key-file` and `--auth-mode`, whose values are no secrets. */
const ABOUT_A_SECRET = /[-_](file|path|dir|mode|type|method|timeout)$|^--no-/i;
/** These are too short to tell, so their values count as secrets unless they are a port or a transport. */
const SHORT_FLAG = /^-[pPkKtHua]$/;
const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/i;
const ASSIGNMENT = /^(-{0,2}[A-Za-z_][\w.-]{0,63})=/;
const ENV_NAME = /^[A-Z_][A-Z0-9_]*$/;

export function isSecretName(name: string): boolean {
  return SECRET_WORD.test(name) && !ABOUT_A_SECRET.test(name);
}

/** Whether the text holds a key of a known form, or a run of characters that looks random. */
export function holdsToken(text: string): boolean {
  const has = (runs: RegExp, ...kinds: RegExp[]): boolean =>
    (text.match(runs) ?? []).some((run) => kinds.every((kind) => kind.test(run)));
  return (
    secretsIn(text).length > 0 ||
    UUID.test(text) ||
    has(/[A-Za-z0-9]{16,}/g, /\d/, /[A-Za-z]/) ||
    has(/[\w+-]{20,}/g, /\d/, /[a-z]/, /[A-Z]/) ||
    has(/[A-Za-z]{32,}/g)
  );
}

/** A key or a flag from the file, if it can be shown. A secret may have been typed in its place. */
export function shownName(name: string): string {
  return /^-{0,2}[A-Za-z_$][\w.-]{0,63}$/.test(name) && !holdsToken(name) ? name : "(withheld)";
}

function takesSecret(flag: string, value: string): boolean {
  if (SHORT_FLAG.test(flag)) return !/^(\d{1,5}|stdio|-.*)$/.test(value);
  return flag.startsWith("-") && !flag.includes("=") && isSecretName(flag) && !/^--[a-z-]*(=|$)/.test(value);
}

/** Whether a secret is inside the text: in a URL, a connection string, JSON or a line of shell. */
function holdsSecret(text: string): boolean {
  const fields = [...text.matchAll(/(?<![\w.-])([\w.-]+)["']?\s?[=:]/g)].map(([, name = ""]) => name);
  const words = text.split(/\s+/);
  return (
    holdsToken(text.replace(/@sha256:[0-9a-f]{64}$/, "")) ||
    /^\s*\{/.test(text) ||
    // A password may hold any character, so this does not parse the URL.
    (text.includes(":") && text.lastIndexOf("@") > text.indexOf(":") && !/@sha256:|^[A-Z]:\\/.test(text)) ||
    fields.some(isSecretName) ||
    (words.length > 1 && words.some((word, index) => secretPart(word, words[index - 1]) !== undefined))
  );
}

/** Where the secret in a word of a command line starts, and what to call it. It runs to the word's end. */
export function secretPart(word: string, before = ""): { start: number; name: string } | undefined {
  const [assigned = "", name = ""] = ASSIGNMENT.exec(word) ?? [];
  if (takesSecret(before, word)) return { start: 0, name: before };
  if (assigned && assigned !== word && !holdsToken(name)) {
    const value = word.slice(assigned.length);
    const isVariable = ENV_NAME.test(name) || /^(-e|--env)$/.test(before) || /^(-e|--env$)/.test(name);
    if (isVariable || isSecretName(name) || takesSecret(name, value) || holdsSecret(value))
      return { start: assigned.length, name };
  }
  if (!holdsSecret(word)) return undefined;
  return { start: 0, name: /^--[\w-]+$/.test(before) ? before : word.includes("://") ? "url" : "secret" };
}
