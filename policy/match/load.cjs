// Most sidecars have no use for these, so each is loaded for the first rule that has. See ../cel/load.cjs.
exports.loadFinancial = () => require("./financial.ts");
exports.loadRegexMatcher = () => require("./regex-matcher.ts");
exports.loadSchemaChecks = () => require("./schema.ts");
exports.loadAjv = () => require("ajv");
