/** Loads the forms of card numbers and IBANs on the first call. */
export function loadFinancial(): typeof import("./financial.ts");
/** Loads RE2 on the first call. */
export function loadRegexMatcher(): typeof import("./regex-matcher.ts");
/** Loads the checks against a tool's schemas, with ajv and RE2, on the first call. */
export function loadSchemaChecks(): typeof import("./schema.ts");
/** Loads ajv on the first call. */
export function loadAjv(): typeof import("ajv");
