/** Loads the forms of card numbers and IBANs on the first call. */
export function loadFinancial(): typeof import("./financial.ts");
/** Loads RE2 on the first call. */
export function loadRegexMatcher(): typeof import("./regex-matcher.ts");
