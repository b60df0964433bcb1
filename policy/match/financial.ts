import type { FinancialGroup } from "../../crds/egress-policy.ts";
import { spend } from "../cost.ts";
import type { Matcher, Span } from "./patterns.ts";

// Each expression here reads a bounded stretch from each place, so a search is linear.

const CHARACTERS_PER_STEP = 4;
const STEPS_PER_CANDIDATE = 60;

/** Not within a word. An escaped line break or tab, as in JSON that a string holds, ends a word. */
const START = String.raw`(?<!(?<!\\)\w|\\[^nrt\W])`;

/** Between groups: a dash or a space, which typeset text makes thin or unbreakable. */
const GAP = String.raw`[ \u00a0\u2007\u2009\u202f-]`;

/** Unbroken, or grouped as on a card. A fraction, or a part of an id with dashes, is no card. */
const CARD = new RegExp(
  String.raw`(?=[2-68]\d{3})${START}(?<!\d[.-])\d{4}(?:\d{10,15}|(${GAP})(?:\d{6}\1\d{4,5}|\d{4}\1\d{4}\1\d{4}))(?!\w|-\d{4}|\.(?!0\b)\d)`,
  "g",
);
const FIFTH_GROUP = new RegExp(String.raw`^${GAP}\d{3}\b`);

/** The issuers' first digits and lengths, as far as Braintree's credit-card-type or Active Merchant confirms them. */
const ISSUERS: [RegExp, number[]][] = [
  // Visa. Its old numbers of 13 digits are left out, since a tenth of the barcodes that begin with 4 would pass for one.
  [/^4/, [16, 19]],
  // Mastercard.
  [/^(?:5[1-5]|222[1-9]|22[3-9]|2[3-6]|27[01]|2720)/, [16]],
  // American Express.
  [/^3[47]/, [15]],
  // Diners Club.
  [/^3(?:0[0-5]|[689])/, [14, 16, 19]],
  // Discover and JCB.
  [/^(?:6011|64[4-9]|65|352[89]|35[3-8])/, [16, 19]],
  // Mir and UnionPay.
  [/^(?:220[0-4]|62|81[0-6]|817[01])/, [16, 17, 18, 19]],
  // Maestro's main ranges. The rest, and its shorter numbers, would take in too many ids.
  [/^(?:5018|5020|5038|5893|6304|6390|67)/, [16, 17, 18, 19]],
];

function isCard(written: string): boolean {
  const digits = written.replace(/\D/g, "");
  let luhnSum = 0;
  for (let at = 0; at < digits.length; at++) {
    const digit = Number(digits[at]) * ((digits.length - at) % 2 === 0 ? 2 : 1);
    luhnSum += digit > 9 ? digit - 9 : digit;
  }
  return (
    luhnSum % 10 === 0 && ISSUERS.some(([start, lengths]) => lengths.includes(digits.length) && start.test(digits))
  );
}

/** Three more digits are either the end of a long number or a security code. */
function cardLength({ 0: written, 1: separator, index, input }: RegExpExecArray): number | undefined {
  const end = index + written.length;
  const fifth = separator && FIFTH_GROUP.exec(input.slice(end, end + 5))?.[0];
  return (fifth ? [written + fifth, written] : [written]).find(isCard)?.length;
}

/** The countries of the IBAN registry (ISO 13616), by the length of their numbers. */
const COUNTRIES = {
  15: "NO",
  16: "BE",
  18: "DK FI FK FO GL NL SD",
  19: "MK SI",
  20: "AT BA EE KZ LT LU MN XK",
  21: "CH HR LI LV",
  22: "BG BH CR DE GB GE IE ME RS VA",
  23: "AE GI IL IQ OM SO TL",
  24: "AD CZ ES MD PK RO SA SE SK TN VG",
  25: "LY PT ST",
  26: "IS TR",
  27: "BI DJ FR GR IT MC MR SM",
  28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
  29: "BR EG PS QA UA",
  30: "JO KW MU YE",
  31: "MT SC",
  32: "LC",
  33: "RU",
};

/** Unbroken, or in groups of four. */
function ibanForm([length, countries]: [string, string]): string {
  const rest = Number(length) - 4;
  const groups = `(?:${GAP}[a-z\\d]{4}){${Math.floor(rest / 4)}}${rest % 4 > 0 ? `${GAP}[a-z\\d]{${rest % 4}}` : ""}`;
  return String.raw`(?:${countries.replaceAll(" ", "|")})\d\d(?:[a-z\d]{${rest}}|${groups})`;
}

const IBAN_FORMS = Object.entries(COUNTRIES).map(ibanForm).join("|");
const ANY_COUNTRY = Object.values(COUNTRIES).join(" ").replaceAll(" ", "|");
/** A country that the wrong form follows is a candidate too, so that reading it is paid for. */
const IBAN = new RegExp(String.raw`(?=[a-z]{2}\d\d)${START}(?:(${IBAN_FORMS})(?!\w)|${ANY_COUNTRY})`, "gi");

function ibanLength({ 1: written }: RegExpExecArray): number | undefined {
  if (written === undefined) return undefined;
  // Random text mixes the cases, and a hash has letters where these countries have digits.
  if ((/[a-z]/.test(written) && /[A-Z]/.test(written)) || /^(?:ae|ba|be|de|ee).*[a-z]/i.test(written)) return undefined;
  const plain = written.replace(/\W/g, "");
  let remainder = 0;
  for (const character of plain.slice(4) + plain.slice(0, 4)) {
    const value = Number.parseInt(character, 36);
    remainder = (remainder * (value > 9 ? 100 : 10) + value) % 97;
  }
  return remainder === 1 ? written.length : undefined;
}

function matcherOf(
  form: RegExp,
  minLength: number,
  lengthOf: (candidate: RegExpExecArray) => number | undefined,
): Matcher {
  function* spans(text: string): Generator<Span> {
    spend(text.length / CHARACTERS_PER_STEP);
    for (let from = 0; ; ) {
      form.lastIndex = from;
      const candidate = form.exec(text);
      if (!candidate) return;
      spend(STEPS_PER_CANDIDATE);
      const length = lengthOf(candidate);
      from = candidate.index + (length ?? 1);
      if (length !== undefined) yield { start: candidate.index, end: from };
    }
  }
  return { minLength, spans, test: (text) => !spans(text).next().done };
}

export const FINANCIAL_MATCHERS: Record<FinancialGroup, Matcher> = {
  "card-numbers": matcherOf(CARD, 14, cardLength),
  ibans: matcherOf(IBAN, 15, ibanLength),
};
