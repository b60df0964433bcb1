const WORD = "[a-z]+(?:[-_][a-z]+)*";
const VERSION = String.raw`(?:v?\d+(?:\.\d+){0,3}(?:-[a-z.\d]+)?|${WORD})`;
const HOST = String.raw`(?:localhost|(?:[a-z\d-]+\.)+[a-z]+|\d+(?:\.\d+){3})`;

/** Forms that settings have and passwords seldom do. */
const FORMS = [
  "|-|--",
  // Flags. Database clients take a password right after -p.
  String.raw`--[A-Za-z][\w.-]*|-[A-Za-z]|-[a-oq-z][a-z-]*`,
  // Words, regions and interpreters.
  String.raw`${WORD}|[a-z]+(?:-[a-z]+)+-\d|python[\d.]+`,
  // Ports and other short numbers, and versions.
  String.raw`\d{1,5}(?::\d{1,5})?|\d+(?:\.\d+){1,3}`,
  String.raw`${HOST}(?::\d{1,5})?`,
  // Paths and mounts, then file names and time zones.
  String.raw`(?:\.\.?|~|(?:\.{0,2}|~|[A-Za-z]:)[\\/][\p{L}\p{M}\p{N} _.@+~()'\\/:-]*)`,
  String.raw`(?:[\w.-]+[\\/])*[\w-]+(?:\.[\w-]+)*\.(?:[cm]?[jt]s|py|sh|jar|json|ya?ml|toml|db|sqlite3?)`,
  String.raw`UTC|[A-Z][a-z]+(?:/[A-Z][a-z_]+(?:[A-Z][a-z]+)?)+`,
  // Packages, repositories and images.
  String.raw`${WORD}(?:@|==)(?:\d+(?:\.\d+)+|latest)`,
  String.raw`(?:@[\w.-]+|[a-z\d.-]+(?::\d+)?)(?:/[a-z\d._-]+)+(?:[@:]${VERSION})?(?:@sha256:[a-f\d]{64})?`,
];
const PLAIN = new RegExp(`^(?:${FORMS.join("|")})$`, "u");
const URL_PARTS = /^[a-z][a-z\d+.:-]*:\/\/[\w.:/%~[\]-]*(?:\?(.*))?$/;
const SETTING = /^(?:--[A-Za-z][\w.-]*|[a-z]+(?:[-_.][a-z]+)*)=(.*)$/;
const LONG_FLAG = /^--[A-Za-z][\w.-]*$/;
const SHELL_OPERATOR = /^(&&|\|\||[|;])$/;
/** A longer word is nobody's to read, and would make the patterns slow. */
const MAX_LENGTH = 512;

function isPlain(text: string, isSetting: boolean): boolean {
  if (PLAIN.test(text)) return true;
  const url = URL_PARTS.exec(text);
  if (url) return (url[1] ?? "").split("&").every((pair) => isPlain(pair, false));
  if (text.includes(",")) return text.split(",").every((item) => isPlain(item, isSetting));
  const [, value] = SETTING.exec(text) ?? [];
  return value === undefined ? isSetting && /^\d+$/.test(text) : isPlain(value, true);
}

/** Whether a word of a command line has a form that may be printed. A password can be any other. */
export function isHarmless(word: string, before = ""): boolean {
  if (word.length > MAX_LENGTH) return false;
  if (/^(-e|--env)$/.test(before) && /^[A-Z][A-Z\d_]*$/.test(word)) return true;
  if (isPlain(word, LONG_FLAG.test(before))) return true;
  const script = /^-l?c$/.test(before) ? word.split(" ") : [];
  return script.length > 1 && script.every((one, at) => SHELL_OPERATOR.test(one) || isHarmless(one, script[at - 1]));
}
