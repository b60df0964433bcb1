/** Text that is valid, and does not mean what it seems to. The API server runs these too, so they keep to RE2. */
export interface TextMistake {
  /** Over the field's place. */
  at: RegExp;
  /** Over a string, or a mapping's key. */
  text: RegExp;
  unless?: RegExp;
  advice: string;
  /** It matches the wrong names, rather than none, so it loosens an allow list too. */
  misleads?: true;
  /** Where it may be meant as it is written. The API server refuses a new one there, and a stored one stays in force. */
  keptAt?: RegExp;
}

export const PASTED = "has a curly quote or an unseen space as part of its text; type it again, with straight quotes";
const EXACT = "is an exact name here, not a glob";
const JOINED =
  "is one item; give each name its own item, at the same indent, or in a glob write [,] or [ ] if the name has that character";
const NOT_REGEX =
  "is read as a glob, not a regular expression; write * for any text, and give each choice its own item";

const TOOL_NAMES =
  /^(?!promptAccess|resourceAccess).+\.(allow|deny|requireApproval|tools|withdrawn|denyAnnotated)\[\]$/;
/** A URI, a prompt's name or a header's value may hold characters that a tool's name does not. */
const OTHER_NAMES = /^(prompt|resource)Access\..*(allow|deny)\[\]$|^upstreams.*\.values\[\]$|\.withdrawn\w+\[\]$/;
const KEYS = /\.(pins|tenants|tenantOverrides)\.\*$/;
const CALLERS = /^auth\..*\.(tenant|principal|groups\[\])$/;
const LABELS = /^(allowedServers\.)?\w*[sS]elector\.(matchLabels\.\*|matchExpressions\[\]\.(key|values\[\]))$/;

const anyOf = (...places: RegExp[]): RegExp => new RegExp(places.map(({ source }) => source).join("|"));

/** Web pages, chats and word processors put in characters that look like YAML's spaces and quotes, and are not. */
export const LOOKALIKE_SPACES = "\u00a0\u2000-\u200b\u202f\u2060\u3000\ufeff";

const WITHIN_CALL = String.raw`^[\s(]*(path|relativePath|host)Within\s*\(`;
const PLAIN = String.raw`'[^']*'|"[^"]*"|[^()'"]`;
const ARGUMENTS = String.raw`(${PLAIN}|\((${PLAIN}|\([^()]*\))*\))*`;

/** The first that fits is reported. A character in brackets passes, so that a glob can name anything. */
const TEXT_MISTAKES: readonly TextMistake[] = [
  {
    at: /^rules\[\]\.when$/,
    text: new RegExp(WITHIN_CALL),
    unless: new RegExp(String.raw`${WITHIN_CALL}${ARGUMENTS}\)[\s)]*[=!]=`),
    advice:
      "begins with a bare pathWithin or hostWithin, or relativePathWithin, which is what YAML leaves of a negation with an unquoted !; to allow only what is within, write require in place of when, and to stop what is within, put == true after that call",
  },
  {
    at: /^rules\[\]\.require$/,
    text: /^\s*!/,
    advice: "begins with !, which YAML drops unless it is quoted; write when with what must not hold, or use == false",
  },
  {
    at: anyOf(TOOL_NAMES, OTHER_NAMES, KEYS, CALLERS),
    text: new RegExp(`^[‘“„${LOOKALIKE_SPACES}]|[${LOOKALIKE_SPACES}]$`),
    advice: PASTED,
  },
  { at: TOOL_NAMES, text: /[, \n]([^\]]|$)/, advice: JOINED },
  { at: OTHER_NAMES, text: /, | - /, advice: JOINED },
  {
    at: anyOf(TOOL_NAMES, OTHER_NAMES),
    text: /\[\^[^\]]/,
    advice: "is read as a glob, not a regular expression; write [!a-z] for [^a-z]",
    misleads: true,
    // MCP Hangar reads it as this judge does.
    keptAt: /^upstreams\[\]\.tools\.allow\[\]$/,
  },
  // `github.*` is a fair glob, since tools' names may hold dots.
  { at: TOOL_NAMES, text: /(^|\/)(\^|\.\*)|\$$|[_-]\.\*|[.\]]\+/, advice: NOT_REGEX },
  { at: TOOL_NAMES, text: /[|\\(){}]([^\]]|$)/, advice: NOT_REGEX },
  { at: OTHER_NAMES, text: /^(\^|\.\*)|\$$|[_-]\.\*|\.\+|\\\.|\([^)]*\|/, advice: NOT_REGEX },
  { at: /\.withdrawn\[\]$/, text: /[*?[]/, advice: `${EXACT}; put a glob in toolAccess.deny` },
  { at: /\.withdrawnPrompts\[\]$/, text: /[*?]/, advice: `${EXACT}; put a glob in promptAccess.deny` },
  {
    at: /\.withdrawnResources\[\]$/,
    text: /\*([^,}]|$)/,
    advice: `${EXACT}; put a glob in resourceAccess.deny`,
    // A URI may hold a star.
    keptAt: /^toolProjection\.withdrawnResources\[\]$/,
  },
  { at: KEYS, text: /[*?]/, advice: `${EXACT}; write out each name` },
  {
    at: LABELS,
    text: /[^\w./-]/,
    advice: "is no label, and a selector takes no glob; write one exact label, or list several under matchExpressions",
  },
];

export const GLOB_PLACES = /(^|\.)(allow|deny|requireApproval|tools|denyAnnotated)\[\]$/;

/** An item of an allow list that matches nothing only closes something. */
export function isAllowList(place: string): boolean {
  return place.includes(".allow[]");
}

export function loosensAt({ misleads }: TextMistake, place: string): boolean {
  return misleads === true || !isAllowList(place);
}

export function textMistakesAt(place: string): TextMistake[] {
  return TEXT_MISTAKES.filter(({ at }) => at.test(place));
}
